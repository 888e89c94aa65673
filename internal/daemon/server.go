package daemon

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/ipc"
	"github.com/belay/belay/internal/process"
	"github.com/belay/belay/internal/watch"
)

// Handler runs a forwarded command and returns its exit code. It must resolve relative paths against request.Dir.
type Handler func(ctx context.Context, request Request, stdout, stderr io.Writer) (exitCode int)

// Server watches a workspace, and runs commands for processes that have the same executable and privileges.
//
// Git's settings, the user's settings and the shell classifier read the environment of the process. The server
// therefore installs the caller's environment for each command and runs one at a time; it rejects other callers meanwhile.
type Server struct {
	stateDir, rootDir string
	databaseInfo      os.FileInfo
	env               []string
	timeZone          string

	handler    Handler
	running    sync.Mutex
	gcTimer    *time.Timer
	retireOnce sync.Once
}

const databaseName = "belay.db"

// NewServer returns a server for the store in stateDir. It must be called before the process opens any
// file, since it closes the inherited descriptors. It fails if the store has been deleted, so as not to recreate it.
func NewServer(stateDir string) (*Server, error) {
	process.CloseInherited()
	stateDir, err := filepath.Abs(stateDir)
	if err != nil {
		return nil, err
	}
	databaseInfo, err := os.Stat(filepath.Join(stateDir, databaseName))
	if err != nil {
		return nil, err
	}
	_ = time.Local.String() // Go reads TZ once, which must happen before a caller's environment is installed.
	return &Server{stateDir: stateDir, databaseInfo: databaseInfo, env: os.Environ(), timeZone: getTimeZone()}, nil
}

// Serve watches workspace and passes requests to handler until the watcher stops. It waits for a running command.
func (s *Server) Serve(ctx context.Context, workspace *belay.Workspace, handler Handler) error {
	s.rootDir, s.handler, s.gcTimer = workspace.Dir(), handler, time.AfterFunc(2*time.Second, collectGarbage)
	var serving sync.WaitGroup
	defer serving.Wait()
	var listener *ipc.Listener
	err := workspace.Watch(ctx, func() {
		listener, _ = ipc.Listen(getSocketPath(s.stateDir, s.rootDir)) // Without a socket, clients run their own commands.
		if listener != nil {
			serving.Go(func() { listener.Serve(s.serveConnection) })
		}
	})
	if listener != nil {
		listener.Close()
	}
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// Retire makes Serve return. Only the first call acts, since the watcher's socket may later belong to a successor.
func (s *Server) Retire() { s.retireOnce.Do(func() { watch.Dismiss(s.stateDir, s.rootDir) }) }

func (s *Server) serveConnection(conn *ipc.Conn) {
	isSameExecutable, err := conn.Peer.Compare("exe")
	if err != nil || !hasSamePrivileges(conn.Peer) {
		return
	}
	if !isSameExecutable || !s.isDatabaseIntact() {
		s.Retire()
		return
	}
	if !s.running.TryLock() {
		return
	}
	exitCode, hasRun := s.serveRequest(conn)
	setEnvironment(s.env)
	s.running.Unlock() // This precedes the reply, so that the caller's next command finds the server idle.
	if hasRun {
		_ = conn.Send(messageExit, []byte{byte(exitCode)})
	}
}

// isDatabaseIntact reports whether the database is still the file that the server opened, with its header and its WAL.
// The server's cached pages would otherwise hide the damage, and new points would be lost when it exits.
func (s *Server) isDatabaseIntact() bool {
	const signature = "SQLite format 3\x00"
	path := filepath.Join(s.stateDir, databaseName)
	if _, err := os.Stat(path + "-wal"); err != nil {
		return false
	}
	file, err := os.Open(path) // SQLite's locks belong to its own open file description, so closing this one keeps them.
	if err != nil {
		return false
	}
	defer file.Close()
	info, _ := file.Stat() // SameFile is false for nil.
	header := make([]byte, len(signature))
	_, _ = file.ReadAt(header, 0)
	return os.SameFile(info, s.databaseInfo) && string(header) == signature
}

func (s *Server) serveRequest(conn *ipc.Conn) (exitCode int, hasRun bool) {
	const requestTimeout, gcDelay = time.Minute, 5 * time.Millisecond
	_ = conn.SetReadDeadline(time.Now().Add(requestTimeout))
	if conn.Send(messageReady, nil) != nil {
		return 0, false
	}
	_, body, err := conn.Receive()
	if err != nil || conn.SetReadDeadline(time.Time{}) != nil {
		return 0, false
	}
	request, isValid := decodeRequest(body)
	setEnvironment(append(request.Env, "BELAY_HOME="+s.stateDir)) // The caller's value may be a relative path.
	if !isValid || getTimeZone() != s.timeZone {
		_ = conn.Send(messageDeclined, nil)
		return 0, false
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() { // messageInterrupt or the caller's exit cancels the command, as a signal would.
		_, _, _ = conn.Receive()
		cancel()
	}()
	defer startHeartbeat(conn)()
	s.gcTimer.Stop()
	defer s.gcTimer.Reset(gcDelay)
	return s.handler(ctx, request, messageWriter{conn, messageStdout}, messageWriter{conn, messageStderr}), true
}

// startHeartbeat sends messageHeartbeat every heartbeatInterval until stop is called.
func startHeartbeat(conn *ipc.Conn) (stop func()) {
	stopped := make(chan struct{})
	timer := time.AfterFunc(heartbeatInterval, func() {
		for conn.Send(messageHeartbeat, nil) == nil {
			select {
			case <-stopped:
				return
			case <-time.After(heartbeatInterval):
			}
		}
	})
	return func() {
		timer.Stop()
		close(stopped)
	}
}

func getTimeZone() string {
	if name, isSet := os.LookupEnv("TZ"); isSet {
		return name
	}
	return "/etc/localtime"
}

func setEnvironment(env []string) {
	os.Clearenv()
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		_ = os.Setenv(name, value) // It fails only for an empty name.
	}
}

// collectGarbage runs between commands, so that no command has to wait for a collection.
func collectGarbage() {
	const maxSpareBytes, bytesPerCommand = 12 << 20, 6 << 20 // Reusing spare memory avoids page faults.
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(samples)
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	if liveBytes := samples[0].Value.Uint64(); stats.HeapSys-stats.HeapReleased > liveBytes+2*maxSpareBytes {
		debug.FreeOSMemory()
	} else if stats.HeapAlloc+bytesPerCommand > min(stats.NextGC, liveBytes+maxSpareBytes) {
		runtime.GC()
	}
}

// messageWriter sends each write as one message.
type messageWriter struct {
	conn        *ipc.Conn
	messageType byte
}

func (w messageWriter) Write(data []byte) (int, error) {
	if err := w.conn.Send(w.messageType, data); err != nil {
		return 0, err
	}
	return len(data), nil
}
