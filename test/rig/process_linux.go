package rig

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// startTied starts a child that dies with its parent. Its own process group keeps Ctrl-C from reaching it first.
func startTied(cmd *exec.Cmd) (untie func(), err error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	return func() {}, cmd.Start()
}

// PeakMiB is the most memory that the running process has had resident.
func (p *Process) PeakMiB() (float64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	if err != nil {
		return 0, err
	}
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	var kib float64
	_, err = fmt.Sscan(peak, &kib)
	return kib / 1024, err
}
