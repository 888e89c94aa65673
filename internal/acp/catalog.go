package acp

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
	"github.com/belay/belay/internal/app"
)

// formatSessionID adds a hash of the directory to a session's name, since clients keep the ids of all projects together.
func formatSessionID(name, dir string) sdk.SessionId {
	sum := sha256.Sum256([]byte(dir))
	return sdk.SessionId(fmt.Sprintf("%s@%x", name, sum[:6]))
}

func checkCwd(cwd string) error {
	if !filepath.IsAbs(cwd) {
		return fmt.Errorf("%w: cwd must be an absolute path, and %q is not", belay.ErrInvalid, cwd)
	}
	return nil
}

func (s *server) openWorkspace(ctx context.Context, cwd string) (*belay.Workspace, error) {
	if err := checkCwd(cwd); err != nil {
		return nil, err
	}
	return s.host.Workspace(ctx, cwd)
}

// findStoredSession finds a session that works in the workspace around cwd.
func (s *server) findStoredSession(ctx context.Context, id sdk.SessionId, cwd string) (*belay.Session, error) {
	workspace, err := s.openWorkspace(ctx, cwd)
	if err != nil {
		return nil, err
	}
	name, _, _ := strings.Cut(string(id), "@")
	found, err := workspace.Session(ctx, name)
	if err == nil && (id != formatSessionID(name, workspace.Dir()) || found.Workspace().Dir() != workspace.Dir()) {
		return nil, fmt.Errorf("session %s: %w in %s", id, belay.ErrNotFound, workspace.Dir())
	}
	return found, err
}

func (s *server) NewSession(ctx context.Context, req sdk.NewSessionRequest) (res sdk.NewSessionResponse, err error) {
	workspace, err := s.openWorkspace(ctx, req.Cwd)
	if err == nil { // Without a model, no session is left behind.
		_, err = s.host.NewRunner(ctx, workspace, nil, app.RunnerOptions{RunOptions: s.RunOptions})
	}
	if err != nil {
		return res, toRPCError(err)
	}
	created, err := workspace.NewSession(ctx, "editor")
	if err != nil {
		return res, toRPCError(err)
	}
	open, modes, err := s.attachSession(ctx, created, req.McpServers)
	if err != nil {
		return res, toRPCError(err)
	}
	return sdk.NewSessionResponse{SessionId: open.id, Modes: modes}, nil
}

func (s *server) ResumeSession(ctx context.Context, req sdk.ResumeSessionRequest) (res sdk.ResumeSessionResponse, err error) {
	found, err := s.findStoredSession(ctx, req.SessionId, req.Cwd)
	if err == nil {
		_, res.Modes, err = s.attachSession(ctx, found, req.McpServers)
	}
	return res, toRPCError(err)
}

func (s *server) LoadSession(ctx context.Context, req sdk.LoadSessionRequest) (res sdk.LoadSessionResponse, err error) {
	found, err := s.findStoredSession(ctx, req.SessionId, req.Cwd)
	if err != nil {
		return res, toRPCError(err)
	}
	open, modes, err := s.attachSession(ctx, found, req.McpServers)
	if err == nil {
		err = open.replayConversation(ctx)
	}
	return sdk.LoadSessionResponse{Modes: modes}, toRPCError(err)
}

// ListSessions lists the sessions that can be loaded in one workspace, by default that of the process.
func (s *server) ListSessions(ctx context.Context, req sdk.ListSessionsRequest) (res sdk.ListSessionsResponse, err error) {
	var cwd string
	if req.Cwd != nil {
		cwd = *req.Cwd
	} else if cwd, err = filepath.Abs("."); err != nil {
		return res, toRPCError(err)
	}
	workspace, err := s.openWorkspace(ctx, cwd)
	if err != nil {
		return res, toRPCError(err)
	}
	infos, err := workspace.Sessions(ctx)
	res.Sessions = []sdk.SessionInfo{}
	for _, info := range infos {
		if info.Dir != workspace.Dir() || info.Agent != agent.Name && (info.Agent != "" || info.Head != "") {
			continue
		}
		title := info.Name
		if info.Prompt != "" {
			title += ": " + truncateToFirstLine(info.Prompt)
		}
		res.Sessions = append(res.Sessions, sdk.SessionInfo{
			SessionId: formatSessionID(info.Name, info.Dir), Cwd: cwd, Title: &title, UpdatedAt: new(info.Active.UTC().Format(time.RFC3339)),
		})
	}
	return res, toRPCError(err)
}

func (s *server) UnstableForkSession(ctx context.Context, req sdk.UnstableForkSessionRequest) (res sdk.UnstableForkSessionResponse, err error) {
	fork, err := s.forkSession(ctx, req.SessionId, req.Cwd)
	if err != nil {
		return res, toRPCError(err)
	}
	open, modes, err := s.attachSession(ctx, fork.Session, req.McpServers)
	if err != nil {
		return res, toRPCError(err)
	}
	for _, warning := range fork.Warnings {
		open.queueMessage(warning)
	}
	for _, missing := range fork.Missing {
		open.queueMessage(fmt.Sprintf("Not copied into this fork: %s (%s)", missing.Path, missing.Reason))
	}
	return sdk.UnstableForkSessionResponse{SessionId: open.id, Modes: modes}, nil
}

// forkSession copies a session at its head to work in cwd. In the session's own workspace, the two share the files.
func (s *server) forkSession(ctx context.Context, id sdk.SessionId, cwd string) (none app.ForkResult, err error) {
	if err := checkCwd(cwd); err != nil {
		return none, err
	}
	origin, err := s.findStoredSession(ctx, id, cwd)
	opts := belay.ForkOptions{ChatOnly: err == nil}
	if !opts.ChatOnly {
		open, notOpen := s.findOpenSession(id)
		if notOpen != nil {
			return none, errors.Join(err, notOpen)
		}
		origin, opts.Dir = open.Session, cwd
	}
	for n := 1; ; n++ {
		opts.Name = fmt.Sprintf("%.28s-fork-%d", origin.Name(), n)
		if _, err := origin.Workspace().Session(ctx, opts.Name); errors.Is(err, belay.ErrNotFound) {
			return s.host.Fork(ctx, origin, nil, opts)
		} else if err != nil {
			return none, err
		}
	}
}
