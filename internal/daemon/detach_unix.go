//go:build unix

package daemon

import (
	"os/exec"
	"syscall"
)

// detach lets a command outlive this process and its terminal.
func detach(command *exec.Cmd) { command.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }
