// Package ipc lets one user's belay processes talk to each other over Unix sockets. It works on Linux alone.
package ipc

import (
	"errors"
	"io"
	"os"
	"sync"
	"time"
)

// Address returns the path of the socket of that name.
func Address(stateDir, name string) string { return stateDir + "/watchers/" + name }

// Listener is a socket that only this process's user can reach.
type Listener struct {
	socket *os.File
	path   string
	info   os.FileInfo
}

// Serve calls handle concurrently for each connection of this user's. It returns when the
// listener has been closed and every call has ended. It closes the connections.
func (l *Listener) Serve(handle func(*Conn)) {
	var handlers sync.WaitGroup
	defer handlers.Wait()
	for {
		conn, err := l.accept()
		if errors.Is(err, errStranger) {
			continue
		} else if err != nil {
			return
		}
		handlers.Go(func() {
			defer conn.Close()
			handle(conn)
		})
	}
}

var errStranger = errors.New("the other process is another user's")

// Reachable reports whether the socket is still at its path.
func (l *Listener) Reachable() bool {
	now, err := os.Lstat(l.path)
	return err == nil && os.SameFile(now, l.info)
}

// Close removes the socket, unless another has taken its place.
func (l *Listener) Close() {
	if l.Reachable() {
		_ = os.Remove(l.path)
	}
	_ = l.socket.Close()
}

// Conn carries messages, each of one byte that gives its kind, and a body.
type Conn struct {
	*os.File
	Peer Peer
	// IdleTimeout, if not zero, is how long Send and Receive wait for the peer to take or send a byte.
	IdleTimeout time.Duration

	sending sync.Mutex
}

// Read is the file's Read within IdleTimeout.
func (c *Conn) Read(buffer []byte) (int, error) {
	return c.transferWithTimeout(c.File.Read, c.SetReadDeadline, buffer)
}

// transferWithTimeout splits IdleTimeout into two attempts, so that time during which this process was suspended cannot use it up.
func (c *Conn) transferWithTimeout(transfer func([]byte) (int, error), setDeadline func(time.Time) error, buffer []byte) (size int, err error) {
	const attemptCount = 2
	if c.IdleTimeout == 0 {
		return transfer(buffer)
	}
	for range attemptCount {
		if err := setDeadline(time.Now().Add(c.IdleTimeout / attemptCount)); err != nil {
			return 0, err
		}
		size, err = transfer(buffer)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return size, err
		}
		if size > 0 {
			return size, nil
		}
	}
	return 0, err
}

const maxBody = 1 << 30

var errTooLong = errors.New("the message is too long")

// Send writes a message. It is safe for concurrent use.
func (c *Conn) Send(kind byte, body []byte) error {
	size := len(body)
	if size > maxBody {
		return errTooLong
	}
	message := append([]byte{kind, byte(size), byte(size >> 8), byte(size >> 16), byte(size >> 24)}, body...)
	c.sending.Lock()
	defer c.sending.Unlock()
	for len(message) > 0 {
		sentSize, err := c.transferWithTimeout(c.Write, c.SetWriteDeadline, message)
		if err != nil {
			return err
		}
		message = message[sentSize:]
	}
	return nil
}

// Receive reads a message.
func (c *Conn) Receive() (kind byte, body []byte, err error) {
	var header [5]byte
	if _, err := io.ReadFull(c, header[:]); err != nil {
		return 0, nil, err
	}
	size := uint32(header[1]) | uint32(header[2])<<8 | uint32(header[3])<<16 | uint32(header[4])<<24
	if size > maxBody {
		return 0, nil, errTooLong
	}
	body = make([]byte, size)
	_, err = io.ReadFull(c, body)
	return header[0], body, err
}
