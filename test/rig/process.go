package rig

import (
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
)

// Process is a child that has only the environment it was given, and that dies with its parent.
type Process struct {
	cmd     *exec.Cmd
	logFile string
	exited  chan struct{}
}

func command(ctx context.Context, home, program string, env, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env = append([]string{"HOME=" + home}, env...)
	return cmd
}

// launch starts a command. Its result comes on the channel.
func launch(cmd *exec.Cmd) (<-chan error, error) {
	started, ended := make(chan error), make(chan error, 1)
	go func() {
		// Linux ties a child to the thread that started it.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		untie, err := startTied(cmd)
		started <- err
		if err == nil {
			defer untie()
			ended <- cmd.Wait()
		}
	}()
	return ended, <-started
}

func spawn(home, program string, env, args []string) (*Process, error) {
	log, err := os.CreateTemp(home, filepath.Base(program)+"-*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p := &Process{cmd: command(context.Background(), home, program, env, args), logFile: log.Name(), exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = log, log
	ended, err := launch(p.cmd)
	if err != nil {
		return nil, err
	}
	go func() {
		<-ended
		close(p.exited)
	}()
	return p, nil
}

// Spawn runs a program in the background until the test ends.
func Spawn(t T, program string, env []string, args ...string) *Process {
	t.Helper()
	p, err := spawn(TempDir(t), program, env, args)
	Must(t, err)
	t.Cleanup(p.Kill)
	return p
}

// Signal sends the process a signal, if it is still there.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Kill ends the process as a crash would, and waits until it is gone.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

// Terminate sends SIGTERM and does not wait.
func (p *Process) Terminate() { p.Signal(syscall.SIGTERM) }

// Freeze suspends the process until Thaw.
func (p *Process) Freeze() { p.Signal(syscall.SIGSTOP) }

// Thaw lets a frozen process go on.
func (p *Process) Thaw() { p.Signal(syscall.SIGCONT) }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// ExitCode waits for the process to end. It is -1 if a signal ended it.
func (p *Process) ExitCode() int {
	<-p.exited
	return p.cmd.ProcessState.ExitCode()
}

// Log is all that the process has printed, on both streams.
func (p *Process) Log() string {
	log, _ := os.ReadFile(p.logFile)
	return string(log)
}

// Logged is the condition that the process has printed a text.
func (p *Process) Logged(text string) func() bool {
	return func() bool { return strings.Contains(p.Log(), text) }
}

func (p *Process) tail() string {
	lines := strings.SplitAfter(p.Log(), "\n")
	return strings.Join(lines[max(0, len(lines)-40):], "")
}

// Result is what a command left behind.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Exec runs a program to its end. An exit code other than zero does not fail the test.
func Exec(t T, program string, env []string, args ...string) Result {
	t.Helper()
	result, err := execute(t.Context(), TempDir(t), program, env, args)
	Must(t, err)
	return result
}

func execute(ctx context.Context, home, program string, env, args []string) (Result, error) {
	var stdout, stderr bytes.Buffer
	cmd := command(ctx, home, program, env, args)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	ended, err := launch(cmd)
	if err != nil {
		return Result{}, err
	}
	if err = <-ended; errors.As(err, new(*exec.ExitError)) {
		err = ctx.Err()
	}
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}, err
}

// runTool returns a tool's output, or its complaint as an error.
func runTool(ctx context.Context, home, name string, env []string, args ...string) (string, error) {
	program, err := findTool(name)
	if err != nil {
		return "", err
	}
	result, err := execute(ctx, home, program, env, args)
	if err == nil && result.Code != 0 {
		err = errors.New(name + " " + strings.Join(args, " ") + ": " + result.Stderr)
	}
	return result.Stdout, err
}
