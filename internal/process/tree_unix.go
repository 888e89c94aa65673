//go:build unix

package process

import (
	"os/exec"
	"syscall"
	"time"
)

func isChildOf(child, parent Info) bool { return child.ParentPID == parent.PID }

// Isolate makes cmd start in a new session, so that KillTree reaches its orphans and it cannot prompt on the terminal.
func Isolate(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }

// KillTree ends the process rootPID, which was started with Isolate, with its process group and its descendants.
// They get SIGTERM first, on which git removes its lock files, and SIGKILL once the root has exited or half a second has passed.
func KillTree(rootPID int) {
	const gracePeriod = 500 * time.Millisecond
	tree := ListTree(rootPID)
	signalTree := func(signal syscall.Signal) {
		_ = syscall.Kill(-rootPID, signal) // ESRCH means that they have exited.
		for _, info := range tree {
			_ = syscall.Kill(info.PID, signal)
		}
	}
	signalTree(syscall.SIGTERM)
	signalTree(syscall.SIGCONT)
	for deadline := time.Now().Add(gracePeriod); Exists(rootPID) && time.Now().Before(deadline); {
		time.Sleep(2 * time.Millisecond)
	}
	signalTree(syscall.SIGKILL)
}
