//go:build integration

package testutil

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"time"
)

// Process is a child that ends with this process at the latest.
type Process struct {
	cmd  *exec.Cmd
	log  string
	done chan struct{}
}

// Start starts cmd, with its output added to the file log. It gets the signal orphaned if this process dies.
func Start(cmd *exec.Cmd, log string, orphaned syscall.Signal) (*Process, error) {
	out, err := os.OpenFile(log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer out.Close()
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr.Pdeathsig = out, out, orphaned
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{cmd, log, make(chan struct{})}
	go func() {
		_ = cmd.Wait()
		close(p.done)
	}()
	return p, nil
}

// Signal sends a signal, if the process is still there.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// Stop sends a signal, waits for the process to end, and returns its exit code.
func (p *Process) Stop(signal syscall.Signal) int {
	p.Signal(signal)
	<-p.done
	return p.cmd.ProcessState.ExitCode()
}

// Log returns all that the process has written.
func (p *Process) Log() string {
	log, _ := os.ReadFile(p.log)
	return string(log)
}

// Await waits until ready returns nil.
func (p *Process) Await(ready func() error) error {
	for deadline := time.After(time.Minute); ; {
		err := ready()
		if err == nil {
			return nil
		}
		select {
		case <-time.After(50 * time.Millisecond):
			continue
		case <-deadline:
		case <-p.done:
		}
		return fmt.Errorf("%s did not become ready: %w\n%s", p.cmd.Path, err, p.Log())
	}
}

// FreePort returns a loopback port that nothing listens on. It lies below those that the
// system gives to outgoing connections, one of which could take it before its server starts.
func FreePort() (port string, err error) {
	for range 20 {
		var listener net.Listener
		port = strconv.Itoa(15000 + rand.N(15000))
		if listener, err = net.Listen("tcp", "127.0.0.1:"+port); err == nil {
			return port, listener.Close()
		}
	}
	return "", err
}
