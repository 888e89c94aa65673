package watch

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/belay/belay/internal/ipc"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/scan"
	"github.com/belay/belay/internal/wire"
)

// A connection carries one question and its answer, which is of the same kind unless it is a refusal.
const (
	askProcess byte = iota
	askStop
	askSince
	askCover
	refused
)

// timeout is how long a watcher may take to answer before it is given up.
const timeout = time.Second

// socketEnding changes with the protocol.
const socketEnding = ".watch1"

// address returns the path of a workspace's socket.
func address(stateDir, root string) string {
	return ipc.Address(stateDir, fmt.Sprintf("%.20s", object.Sum([]byte(root)))+socketEnding)
}

// ErrNoWatcher means that no process answers for the workspace.
var ErrNoWatcher = errors.New("no watcher is running")

// Client is a scan.ChangeSource that asks the workspace's watcher in another process. Without an answer, it vouches for nothing.
type Client struct {
	address string
	// Missed says that a question found no watcher.
	Missed bool
}

// Find returns a client for the workspace's watcher, whether or not there is one.
func Find(stateDir, root string) *Client { return &Client{address: address(stateDir, root)} }

func (c *Client) ask(kind byte, body []byte) (answer []byte, peer ipc.Peer, err error) {
	if c.Missed {
		return nil, 0, ErrNoWatcher
	}
	var answered byte
	conn, err := ipc.Dial(c.address)
	if err == nil {
		defer conn.Close()
		peer = conn.Peer
		err = errors.Join(conn.SetDeadline(time.Now().Add(timeout)), conn.Send(kind, body))
	}
	if err == nil {
		answered, answer, err = conn.Receive()
	}
	if err == nil && kind == askStop {
		_, _, _ = conn.Receive()
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		_ = os.Remove(c.address) // Nobody else need wait for it. If it wakes, it finds its socket gone and ends.
	}
	if c.Missed = err != nil; c.Missed {
		return nil, 0, ErrNoWatcher
	} else if answered != kind {
		return nil, 0, errors.New("the watcher cannot answer for this process")
	}
	return answer, peer, nil
}

// Process returns the id of the watcher's process, and whether that has finished starting.
func (c *Client) Process() (pid int, ready bool, err error) {
	answer, peer, err := c.ask(askProcess, nil)
	return int(peer), len(answer) > 0, err
}

// Stop ends the watcher, and returns the id of its process. It gives a dedicated one a moment to exit.
func (c *Client) Stop() (int, error) {
	_, peer, err := c.ask(askStop, nil)
	return int(peer), err
}

// Dismiss takes the workspace's socket from its watcher. That one then ends, and another may start at once.
func Dismiss(stateDir, root string) { _ = os.Remove(address(stateDir, root)) }

// Since implements scan.ChangeSource.
func (c *Client) Since(cursor scan.Cursor) (scan.Cursor, []string) {
	answer, _, err := c.ask(askSince, encode(cursor, nil))
	if err != nil {
		return scan.Cursor{}, allPaths
	}
	return decode(answer)
}

// Cover implements scan.ChangeSource.
func (c *Client) Cover(directories []string) error {
	_, _, err := c.ask(askCover, encode(scan.Cursor{}, directories))
	return err
}

func encode(cursor scan.Cursor, paths []string) []byte {
	buf := binary.AppendUvarint(binary.AppendUvarint(nil, cursor.ChangeSource), cursor.Position)
	for _, path := range paths {
		buf = wire.AppendBytes(buf, path)
	}
	return buf
}

func decode(data []byte) (cursor scan.Cursor, paths []string) {
	r := wire.NewReader(data)
	for cursor = (scan.Cursor{ChangeSource: r.Uvarint(), Position: r.Uvarint()}); r.More(); {
		paths = append(paths, string(r.Bytes()))
	}
	if r.Err() != nil {
		return scan.Cursor{}, allPaths
	}
	return cursor, paths
}
