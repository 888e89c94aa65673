package mcp

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay/agent/internal/group"
)

const stderrKept = 2 << 10

// A process is a server that speaks over stdio.
type process struct {
	group  *group.Group
	stdin  io.WriteCloser
	stdout *os.File
	exited chan struct{} // closed once status is set and stderr is no longer written
	status error
	stderr tail
}

func startProcess(server Server) (carrier, error) {
	p := &process{exited: make(chan struct{})}
	if err := p.start(server); err != nil {
		return nil, fmt.Errorf("start %s: %w", server.Command[0], err)
	}
	return p, nil
}

func (p *process) start(server Server) error {
	cmd := exec.Command(server.Command[0], server.Command[1:]...)
	// StdoutPipe would close at exit, which could lose the last reply.
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	defer w.Close()
	cmd.Dir, cmd.Env = server.Dir, append([]string{}, server.Env...)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = w, &p.stderr, grace
	if p.stdin, err = cmd.StdinPipe(); err == nil {
		p.group, err = group.Start(cmd, "/bin/sh")
	}
	if err != nil {
		r.Close()
		return err
	}
	p.stdout = r
	go func() {
		p.status = cmd.Wait()
		close(p.exited)
		// A child that it left behind may hold the pipe open, and calls would wait for ever.
		time.AfterFunc(grace, func() { r.Close() })
	}()
	return nil
}

func (p *process) transport() sdk.Transport {
	// Closing stdin alone asks the server to go, and spares it a broken pipe while it does.
	return &sdk.IOTransport{Reader: io.NopCloser(p.stdout), Writer: p.stdin}
}

func (p *process) stop() string {
	var said []string
	p.stdin.Close()
	if !p.waitForExit() {
		p.group.Interrupt()
		p.waitForExit()
	} else if p.status != nil {
		said = append(said, p.status.Error())
	}
	p.group.Kill()
	if p.waitForExit() && len(p.stderr) > 0 {
		said = append(said, "its stderr ends:\n"+strings.TrimSpace(strings.ToValidUTF8(string(p.stderr), "")))
	}
	return strings.Join(said, "; ")
}

func (p *process) waitForExit() bool {
	select {
	case <-p.exited:
		return true
	case <-time.After(grace):
		return false
	}
}

// A tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = (*t)[max(len(*t)-stderrKept, 0):]
	return len(p), nil
}
