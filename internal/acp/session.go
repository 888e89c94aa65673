package acp

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay/belay"
	"github.com/belay/belay/agent/mcp"
	"github.com/belay/belay/internal/app"
)

// session is a session that the client has open. It is the writer only while it works on a prompt,
// so that the command line can rewind it in between.
type session struct {
	*belay.Session
	server *server
	id     sdk.SessionId
	// sessionCtx ends when the session is closed.
	sessionCtx    context.Context
	cancelSession context.CancelFunc
	servers       *mcp.Set
	// plan is a selected mode that has not yet been saved with the session.
	plan atomic.Pointer[bool]
	// busy is held for the length of a prompt.
	busy sync.Mutex

	mu sync.Mutex
	// queuedMessages are sent during the next turn, and shown holds the calls that the client knows to be unfinished.
	queuedMessages []string
	shown          map[string]belay.Call
}

// attachSession opens a session for the request whose context is ctx, and closes an earlier one with the same id.
func (s *server) attachSession(ctx context.Context, stored *belay.Session, servers []sdk.McpServer) (*session, *sdk.SessionModeState, error) {
	open := &session{Session: stored, server: s, id: formatSessionID(stored.Name(), stored.Workspace().Dir()), shown: map[string]belay.Call{}}
	open.plan.Store(s.RunOptions.Plan)
	runner, err := open.newRunner(ctx, s.RunOptions.Plan)
	if err != nil {
		return nil, nil, err
	}
	clientServers, err := parseServers(servers, stored.Workspace().Dir(), runner.GetServerEnv())
	if err != nil {
		return nil, nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.connectionCtx.Err(); err != nil {
		return nil, nil, err
	}
	if earlier := s.open[open.id]; earlier != nil {
		earlier.close()
	}
	open.sessionCtx, open.cancelSession = context.WithCancel(s.connectionCtx)
	open.servers = mcp.Connect(open.sessionCtx, clientServers, func(name string, err error) {
		open.queueMessage("MCP server " + name + " is left out: " + err.Error())
	})
	s.open[open.id] = open
	// Clients drop updates for a session that they have not heard of, and ctx ends once the response is written.
	context.AfterFunc(ctx, func() { open.sendUpdate(offerCommands()) })
	return open, newModeState(runner.Plan), nil
}

func (s *server) findOpenSession(id sdk.SessionId) (*session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if open := s.open[id]; open != nil {
		return open, nil
	}
	return nil, fmt.Errorf("session %s: %w among the open ones; load or resume it first", id, belay.ErrNotFound)
}

func (s *server) CloseSession(_ context.Context, req sdk.CloseSessionRequest) (res sdk.CloseSessionResponse, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if open := s.open[req.SessionId]; open != nil {
		open.close()
		delete(s.open, req.SessionId)
	}
	return res, nil
}

// close interrupts the session's work, and waits until that is recorded.
func (s *session) close() {
	s.cancelSession()
	s.busy.Lock()
	defer s.busy.Unlock()
	s.servers.Close()
}

// newRunner reads the settings anew. With plan nil, the mode is the one saved with the session.
func (s *session) newRunner(ctx context.Context, plan *bool) (*app.Runner, error) {
	opts := app.RunnerOptions{RunOptions: s.server.RunOptions, Limits: s.server.Limits, Holder: "belay acp"}
	opts.Plan = plan
	return s.server.host.NewRunner(ctx, s.Workspace(), s.Session, opts)
}

// sendUpdate drops its error: a client that cannot be written to has gone, and that ends the connection.
func (s *session) sendUpdate(update sdk.SessionUpdate) {
	_ = s.server.conn.SessionUpdate(s.sessionCtx, sdk.SessionNotification{SessionId: s.id, Update: update})
}

// sendMessage sends text from belay, as a paragraph separate from the model's.
func (s *session) sendMessage(text string) {
	s.sendUpdate(sdk.UpdateAgentMessageText("\n\n" + text + "\n\n"))
}

// queueMessage buffers text until a turn is running.
func (s *session) queueMessage(text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.queuedMessages = append(s.queuedMessages, text)
}

func (s *session) flushMessages() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, text := range s.queuedMessages {
		s.sendMessage(text)
	}
	s.queuedMessages = nil
}
