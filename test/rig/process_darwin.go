package rig

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"syscall"
)

// startTied starts a child that dies with its parent: a shell kills it when a pipe from the parent closes.
// Their own process groups keep Ctrl-C from reaching them first.
func startTied(cmd *exec.Cmd) (untie func(), err error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	guard := exec.CommandContext(context.Background(), "/bin/sh", "-c", `read _ || kill -9 "$0"`, strconv.Itoa(cmd.Process.Pid))
	guard.SysProcAttr = cmd.SysProcAttr
	pipe, err := guard.StdinPipe()
	if err == nil {
		err = guard.Start()
	}
	if err != nil {
		return nil, errors.Join(err, cmd.Process.Kill())
	}
	return func() {
		_, _ = fmt.Fprintln(pipe)
		_ = guard.Wait()
	}, nil
}

// PeakMiB is the memory that the running process has resident now, since macOS does not tell its peak.
func (p *Process) PeakMiB() (float64, error) {
	out, err := exec.CommandContext(context.Background(), "ps", "-o", "rss=", "-p", strconv.Itoa(p.cmd.Process.Pid)).Output()
	if err != nil {
		return 0, err
	}
	var kib float64
	_, err = fmt.Sscan(string(out), &kib)
	return kib / 1024, err
}
