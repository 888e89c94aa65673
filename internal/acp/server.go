// Package acp serves belay's agent to editors, over version 1 of the Agent Client Protocol.
// It only translates: requests to calls of app, and events to session updates.
package acp

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"sync"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay/belay/agent"
	"github.com/belay/belay/internal/app"
)

// Options hold for every session of a connection.
type Options struct {
	// Version is belay's, for the client to show.
	Version    string
	RunOptions app.RunOptions
	// Limits bound the work on each prompt.
	Limits agent.Limits
}

// server is the agent's side of one connection.
type server struct {
	Options
	host *app.Host
	conn *sdk.AgentSideConnection
	// connectionCtx ends with the connection. Runs use it, because a request's context also ends when the user cancels.
	connectionCtx context.Context

	mu   sync.Mutex
	open map[sdk.SessionId]*session
}

// Serve answers one client until it closes in, or ctx ends. A turn that is running then is left ready to resume.
func Serve(ctx context.Context, h *app.Host, opts Options, in io.Reader, out io.Writer) error {
	connectionCtx, cancel := context.WithCancel(ctx)
	s := &server{Options: opts, host: h, connectionCtx: connectionCtx, open: map[sdk.SessionId]*session{}}
	s.mu.Lock() // Requests arrive at once, and none may reach a session before conn is set.
	s.conn = sdk.NewAgentSideConnection(s, out, in)
	s.conn.SetLogger(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})))
	s.mu.Unlock()
	select {
	case <-s.conn.Done():
	case <-ctx.Done():
	}
	cancel()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, open := range s.open {
		open.close()
	}
	return ctx.Err()
}

func (s *server) Initialize(context.Context, sdk.InitializeRequest) (sdk.InitializeResponse, error) {
	return sdk.InitializeResponse{
		ProtocolVersion: sdk.ProtocolVersionNumber,
		AgentInfo:       &sdk.Implementation{Name: "belay", Version: s.Version},
		AgentCapabilities: sdk.AgentCapabilities{
			LoadSession:        true,
			McpCapabilities:    sdk.McpCapabilities{Http: true},
			PromptCapabilities: sdk.PromptCapabilities{Image: true, EmbeddedContext: true},
			SessionCapabilities: sdk.SessionCapabilities{
				List: &sdk.SessionListCapabilities{}, Resume: &sdk.SessionResumeCapabilities{},
				Fork: &sdk.SessionForkCapabilities{}, Close: &sdk.SessionCloseCapabilities{},
			},
		},
	}, nil
}

// The SDK's interface demands these four methods, which Initialize does not offer.

func (*server) Authenticate(context.Context, sdk.AuthenticateRequest) (none sdk.AuthenticateResponse, err error) {
	return none, sdk.NewMethodNotFound(sdk.AgentMethodAuthenticate)
}

func (*server) Logout(context.Context, sdk.LogoutRequest) (none sdk.LogoutResponse, err error) {
	return none, sdk.NewMethodNotFound(sdk.AgentMethodLogout)
}

func (*server) DeleteSession(context.Context, sdk.DeleteSessionRequest) (none sdk.DeleteSessionResponse, err error) {
	return none, sdk.NewMethodNotFound(sdk.AgentMethodSessionDelete)
}

func (*server) SetSessionConfigOption(context.Context, sdk.SetSessionConfigOptionRequest) (none sdk.SetSessionConfigOptionResponse, err error) {
	return none, sdk.NewMethodNotFound(sdk.AgentMethodSessionSetConfigOption)
}

// The protocol's error codes.
const (
	codeInvalid  = -32602
	codeInternal = -32603
	codeNotFound = -32002
)

// toRPCError maps the class of err to a code, and puts its text in the message, which is the part that clients show.
func toRPCError(err error) error {
	if err == nil || errors.Is(err, context.Canceled) {
		return err
	}
	code := codeInternal
	switch app.ClassifyError(err) {
	case app.ClassInvalid:
		code = codeInvalid
	case app.ClassNotFound:
		code = codeNotFound
	}
	return &sdk.RequestError{Code: code, Message: app.DescribeError(err)}
}
