// Package daemon manages the background process that hosts a workspace's watcher, and forwards commands to it.
// That process has the store open and its caches loaded, so it runs a short command faster than a new process does.
//
// A client sends its request only after the server has sent messageReady. Until then it may run
// the command itself. After that, only messageDeclined shows that the command has not run.
package daemon

import (
	"bytes"
	"os"
	"strings"
	"time"

	"github.com/belay/belay/internal/ipc"
)

// The message types. Both peers are the same executable, so the protocol needs no version.
const (
	// From the server.
	messageReady byte = iota
	messageStdout
	messageStderr
	messageExit
	messageDeclined
	messageHeartbeat
	// From the client.
	messageRequest
	messageInterrupt
)

// A server sends a heartbeat every heartbeatInterval while a command runs. One that sends nothing for serverTimeout is stopped or hung.
const heartbeatInterval, serverTimeout = 500 * time.Millisecond, 6 * time.Second

// Request is a command with the context of its caller.
type Request struct {
	// Dir is the absolute working directory.
	Dir string
	// Command is the parsed command, in an encoding of the caller's choice. It must not be empty or contain a NUL.
	Command []byte
	Env     []string
	// Input is the command's standard input.
	Input []byte
}

// encode terminates Dir, Command and each variable with a NUL. One more NUL precedes Input.
func (r Request) encode() []byte {
	var data []byte
	for _, field := range append([]string{r.Dir, string(r.Command)}, r.Env...) {
		if field != "" {
			data = append(append(data, field...), 0)
		}
	}
	return append(append(data, 0), r.Input...)
}

func decodeRequest(data []byte) (request Request, ok bool) {
	header, input, ok := bytes.Cut(data, []byte{0, 0})
	fields := strings.Split(string(header), "\x00")
	if !ok || len(fields) < 2 {
		return request, false
	}
	return Request{Dir: fields[0], Command: []byte(fields[1]), Env: fields[2:], Input: input}, true
}

// IsDisabled reports whether the user has disabled the watcher, and with it the daemon.
func IsDisabled() bool { return os.Getenv("BELAY_WATCH") == "0" }

// getSocketPath returns the socket of the server for the workspace at rootDir.
func getSocketPath(stateDir, rootDir string) string {
	return ipc.Address(stateDir, getDirectoryID(rootDir)+".relay")
}
