package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/belay/belay/internal/ipc"
)

// ErrNotRun means that the server has not started the command, so the caller may run it.
var ErrNotRun = errors.New("the watcher did not run the command")

// LostError means that the server exited or timed out after it was sent a request. The command may have run in whole or in part.
type LostError struct {
	SentAt time.Time
	// HasOutput reports whether the command has written to standard output.
	HasOutput bool
}

func (*LostError) Error() string {
	return "the workspace's watcher died or stopped responding while it was running this command, which may have completed; belay status shows the current state"
}

// Client is a connection to a server that is ready for one request.
type Client struct{ conn *ipc.Conn }

// Connect connects to the server of the workspace that contains dir. It fails if there is none, or if that
// is busy or has other privileges. A server that is another build of belay exits instead of answering.
func Connect(stateDir, dir string) (*Client, error) {
	const readyTimeout = 250 * time.Millisecond
	conn, err := dialNearest(stateDir, dir)
	if err != nil {
		return nil, err
	}
	conn.IdleTimeout = readyTimeout
	if _, _, err := conn.Receive(); err != nil {
		_ = conn.Close()
		return nil, fmt.Errorf("wait for the watcher of %s: %w", dir, err)
	}
	conn.IdleTimeout = serverTimeout
	return &Client{conn}, nil
}

// dialNearest tries dir and then its ancestors, up to the root of a repository.
func dialNearest(stateDir, dir string) (*ipc.Conn, error) {
	for ; ; dir += "/.." {
		conn, err := ipc.Dial(getSocketPath(stateDir, dir))
		if err == nil {
			return conn, nil
		}
		if _, statErr := os.Lstat(dir + "/.git"); statErr == nil || getDirectoryID(dir) == getDirectoryID(dir+"/..") {
			return nil, err
		}
	}
}

// Close closes the connection.
func (c *Client) Close() { _ = c.conn.Close() }

// Run sends request, copies the command's output to stdout and stderr, and returns its exit code. Cancelling ctx
// interrupts the command. The error is ErrNotRun, a *LostError, or that of a write to stdout.
func (c *Client) Run(ctx context.Context, request Request, stdout, stderr io.Writer) (exitCode int, err error) {
	lost := &LostError{SentAt: time.Now()}
	if c.conn.Send(messageRequest, request.encode()) != nil { // The server runs only a complete request.
		return 0, ErrNotRun
	}
	defer context.AfterFunc(ctx, func() { _ = c.conn.Send(messageInterrupt, nil) })()
	for {
		messageType, body, err := c.conn.Receive()
		if errors.Is(err, os.ErrDeadlineExceeded) {
			c.killServer()
		}
		if err != nil {
			return 0, lost
		}
		switch messageType {
		case messageDeclined:
			return 0, ErrNotRun
		case messageExit:
			return int(body[0]), nil
		case messageStdout:
			lost.HasOutput = true
			if _, err := stdout.Write(body); err != nil {
				return 0, err
			}
		case messageStderr:
			_, _ = stderr.Write(body)
		}
	}
}

// killServer releases the command's locks, and prevents a stopped server from finishing the command later.
func (c *Client) killServer() {
	if c.conn.Peer <= 0 {
		return
	}
	if server, err := os.FindProcess(int(c.conn.Peer)); err == nil && server.Kill() == nil {
		_, _ = io.Copy(io.Discard, c.conn) // The connection ends when the server exits.
	}
}
