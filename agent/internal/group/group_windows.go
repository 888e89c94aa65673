package group

import (
	"errors"
	"os"
	"os/exec"
	"unsafe"

	"golang.org/x/sys/windows"
)

// A Group is a command and its descendants. Exactly one of Release and Kill must be called.
// It is a job that the system ends when its handle closes, as it does when this process dies.
type Group struct {
	job windows.Handle
}

// Start starts cmd in a group of its own. It needs no shell here.
func Start(cmd *exec.Cmd, _ string) (*Group, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	g := &Group{job: job}
	if err = g.setLimits(windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE); err == nil {
		err = g.start(cmd)
	}
	if err != nil {
		g.Kill()
		return nil, err
	}
	return g, nil
}

func (g *Group) start(cmd *exec.Cmd) error {
	if err := cmd.Start(); err != nil {
		return err
	}
	var assignErr error
	err := cmd.Process.WithHandle(func(process uintptr) {
		assignErr = windows.AssignProcessToJobObject(g.job, windows.Handle(process))
	})
	if err = errors.Join(err, assignErr); err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	return err
}

func (g *Group) setLimits(flags uint32) error {
	var info windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	info.BasicLimitInformation.LimitFlags = flags
	_, err := windows.SetInformationJobObject(g.job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&info)), uint32(unsafe.Sizeof(info)))
	return err
}

// Interrupt ends the job outright: Windows has no signal that asks.
func (g *Group) Interrupt() {
	_ = windows.TerminateJobObject(g.job, 1)
}

// Kill ends the group at once.
func (g *Group) Kill() {
	_ = windows.CloseHandle(g.job)
}

// Release lets the group outlive this process.
func (g *Group) Release() {
	_ = g.setLimits(0)
	_ = windows.CloseHandle(g.job)
}

// DiscardRest closes the output pipe once the background processes have let go of it.
func DiscardRest(pipe *os.File, drained <-chan struct{}) {
	go func() {
		<-drained
		pipe.Close()
	}()
}
