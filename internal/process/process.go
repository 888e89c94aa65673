// Package process asks after other processes on this machine.
package process

import (
	"errors"
	"os"
	"syscall"
)

// Exists reports whether a process with that id is there.
func Exists(pid int) bool {
	found, err := os.FindProcess(pid)
	if err != nil {
		return false
	}
	defer func() { _ = found.Release() }()
	return !errors.Is(found.Signal(syscall.Signal(0)), os.ErrProcessDone)
}
