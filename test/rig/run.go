package rig

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"syscall"
	"testing"
)

// T is what the rig needs of a test. [Run] gives one to a program.
type T interface {
	Context() context.Context
	Cleanup(func())
	Helper()
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	FailNow()
	Failed() bool
}

// parallelTests exceeds the cores of a small machine, since a test spends most of its time waiting.
const parallelTests = "6"

// Main runs a package's tests, and then stops the control planes that they shared.
func Main(m *testing.M) {
	if err := flag.Set("test.parallel", parallelTests); err != nil {
		panic(err)
	}
	defer Close()
	m.Run()
}

// Close stops the pool's control planes and removes the binary, if it was built here.
func Close() {
	pool.close()
	if builtIn != "" {
		_ = os.RemoveAll(builtIn)
	}
}

// Interruptible is a context that ends on Ctrl-C or a closed terminal, so that a program can clean up.
func Interruptible() (context.Context, context.CancelFunc) {
	signal.Ignore(syscall.SIGPIPE) // a reader that leaves early must not stop the clean-up
	return signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
}

// Run is a test outside go test. It calls do, then the clean-ups, and returns what failed.
func Run(ctx context.Context, do func(T)) error {
	ctx, cancel := context.WithCancel(ctx)
	r := &run{ctx: ctx}
	// FailNow ends its goroutine, so each step has one of its own.
	var step sync.WaitGroup
	step.Go(func() { do(r) })
	step.Wait()
	cancel()
	for len(r.cleanups) > 0 {
		last := len(r.cleanups) - 1
		cleanup := r.cleanups[last]
		r.cleanups = r.cleanups[:last]
		step.Go(cleanup)
		step.Wait()
	}
	return errors.Join(r.failures...)
}

type run struct {
	ctx context.Context

	mu       sync.Mutex
	cleanups []func()
	failures []error
}

func (r *run) Context() context.Context { return r.ctx }
func (*run) Helper()                    {}
func (*run) FailNow()                   { runtime.Goexit() }

func (r *run) Cleanup(cleanup func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cleanups = append(r.cleanups, cleanup)
}

// Logf, as in a test, shows its text only after a failure.
func (r *run) Logf(format string, args ...any) {
	if r.Failed() {
		r.Errorf(format, args...)
	}
}

func (r *run) Errorf(format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failures = append(r.failures, fmt.Errorf(format, args...))
}

func (r *run) Fatalf(format string, args ...any) {
	r.Errorf(format, args...)
	r.FailNow()
}

func (r *run) Failed() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.failures) > 0
}

// Must ends the test on an error.
func Must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// TempDir makes a folder that lasts until the test ends.
func TempDir(t T) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "lifeboat-rig-")
	Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}
