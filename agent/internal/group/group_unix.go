//go:build unix

package group

import (
	"os"
	"os/exec"
	"syscall"
)

// watchScript leaves a watcher in the process group and then becomes the command. The watcher kills the group if
// descriptor 3 closes without a line being sent, which is what happens when this process dies, however it dies.
// It is a grandchild so that the command cannot wait for it.
const watchScript = `(trap '' HUP INT TERM; (read -r line <&3 || kill -s KILL 0) &) >/dev/null 2>&1; exec "$@" 3<&-`

// A Group is a command and its descendants. Exactly one of Release and Kill must be called.
type Group struct {
	id       int // cannot be reused while the watcher lives
	lifeline *os.File
}

// Start starts cmd in a group of its own, by way of the POSIX shell at the given path.
func Start(cmd *exec.Cmd, shell string) (*Group, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	cmd.Path, cmd.Args = shell, append([]string{shell, "-c", watchScript, shell, cmd.Path}, cmd.Args[1:]...)
	cmd.ExtraFiles = []*os.File{r}
	// A session of its own has no terminal, so a password prompt fails at once instead of waiting.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		w.Close()
		return nil, err
	}
	return &Group{id: cmd.Process.Pid, lifeline: w}, nil
}

// The errors of Interrupt, Kill and Release can only mean that the group has already gone.

// Interrupt asks the group to end.
func (g *Group) Interrupt() {
	_ = syscall.Kill(-g.id, syscall.SIGTERM)
}

// Kill ends the group at once.
func (g *Group) Kill() {
	_ = syscall.Kill(-g.id, syscall.SIGKILL)
	g.lifeline.Close()
}

// Release lets the group outlive this process.
func (g *Group) Release() {
	_, _ = g.lifeline.WriteString("\n")
	g.lifeline.Close()
}

// DiscardRest hands the output pipe to a reader that can outlive this process, and closes it.
// With no reader, a background server would die of SIGPIPE at its next line of output.
func DiscardRest(pipe *os.File, drained <-chan struct{}) {
	cat := exec.Command("cat")
	cat.Dir, cat.Stdin, cat.Env = "/", pipe, []string{}
	cat.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	started := cat.Start() == nil
	go func() {
		if started {
			pipe.Close()
			_ = cat.Wait()
		} else {
			<-drained
			pipe.Close()
		}
	}()
}
