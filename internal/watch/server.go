// Package watch tells a scan which paths may have changed, so that its cost follows the change and not the tree.
//
// A workspace has at most one watcher. It lives in whichever process started it, and answers the others on a socket.
package watch

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/ipc"
	"github.com/belay/belay/internal/scan"
)

var (
	// ErrUnwatchable means that no watcher could be trusted with the workspace.
	ErrUnwatchable = errors.New("belay scans it instead of watching")
	// ErrWatched means that another process has the workspace's watcher.
	ErrWatched = errors.New("the workspace has a watcher already")
)

// Options describe a watcher.
type Options struct {
	StateDir, Root string
	// Budget, if not zero, is the most files and directories to watch. The budget that all of the user's watchers share applies too.
	Budget int
	// ReleaseAfter is the idle time after which it releases its watches to a watcher that lacks some. Zero means one minute.
	ReleaseAfter time.Duration
	// Idle is how long it lasts without a question.
	Idle time.Duration
	// Dedicated says that the process exists for the watcher's sake, which then ends if the program's file is replaced.
	Dedicated bool
	// Signals holds, for files outside the snapshots, what to call when one is made, replaced or deleted.
	Signals map[string]func()
}

// Server is a watcher in this process.
type Server struct {
	*watcher
	opts      Options
	listener  *ipc.Listener
	idle      *time.Timer
	announced atomic.Bool
	// used is when the socket was last marked, in Unix seconds.
	used atomic.Int64
	// stop asks it to end, and done is closed once it has.
	stop func()
	done chan struct{}
}

// Start starts the workspace's watcher, which as yet vouches for nothing.
func Start(ctx context.Context, opts Options) (*Server, error) {
	if err := Supports(opts.Root); err != nil {
		return nil, err
	}
	listener, err := claim(ctx, opts)
	if err != nil {
		return nil, err
	}
	running, stop := context.WithCancel(context.Background())
	s := &Server{opts: opts, listener: listener, stop: stop, done: make(chan struct{})}
	opts.Signals = map[string]func(){address(opts.StateDir, opts.Root): func() {
		if !listener.Reachable() {
			stop()
		}
	}}
	maps.Copy(opts.Signals, s.opts.Signals)
	opts.ReleaseAfter = cmp.Or(opts.ReleaseAfter, time.Minute)
	if s.watcher, err = newWatcher(opts, stop); err != nil {
		listener.Close()
		return nil, err
	}
	s.idle = time.AfterFunc(opts.Idle, stop)
	context.AfterFunc(running, listener.Close)
	go func() {
		listener.Serve(s.serve)
		stop()
		s.idle.Stop()
		s.close()
		close(s.done)
	}()
	return s, nil
}

// claim takes the workspace's socket, unless a living watcher has it.
func claim(ctx context.Context, opts Options) (*ipc.Listener, error) {
	path := address(opts.StateDir, opts.Root)
	lock := disk.NewLock(filepath.Join(opts.StateDir, "locks", "watchers"))
	if err := lock.Acquire(ctx); err != nil {
		return nil, err
	}
	defer lock.Release()
	if _, _, err := Find(opts.StateDir, opts.Root).Process(); err == nil {
		return nil, ErrWatched
	}
	_ = os.Remove(path) // A killed watcher's socket must not count.
	evictWatchers(opts.StateDir)
	return ipc.Listen(path)
}

// Since implements scan.ChangeSource.
func (s *Server) Since(cursor scan.Cursor) (scan.Cursor, []string) {
	s.idle.Reset(s.opts.Idle)
	s.recordUse()
	return s.watcher.Since(cursor)
}

// Announce tells those who ask that a dedicated watcher has finished starting.
func (s *Server) Announce() { s.announced.Store(true) }

// Done is closed once the watcher has ended.
func (s *Server) Done() <-chan struct{} { return s.done }

// Close ends the watcher and waits for that.
func (s *Server) Close() {
	s.stop()
	<-s.done
}

func (s *Server) serve(conn *ipc.Conn) {
	_ = conn.SetDeadline(time.Now().Add(10 * timeout))
	kind, body, err := conn.Receive()
	if s.opts.Dedicated && programReplaced() {
		s.listener.Close()
		return
	}
	var answer []byte
	switch {
	case err != nil:
		return
	case kind == askProcess:
		if !s.opts.Dedicated || s.announced.Load() {
			answer = []byte("ready")
		}
	case kind == askStop:
		if s.listener.Close(); s.opts.Dedicated {
			conn.HoldOpen()
		}
	case !conn.Peer.SeesSameFiles():
		kind = refused
	case kind == askSince:
		cursor, _ := decode(body)
		answer = encode(s.Since(cursor))
	case kind == askCover:
		if _, directories := decode(body); s.Cover(directories) != nil {
			kind = refused
		}
	}
	_ = conn.Send(kind, answer)
}

func programReplaced() bool {
	program, _ := os.Readlink("/proc/self/exe")
	return strings.HasSuffix(program, " (deleted)")
}
