package app

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/belay/belay"
)

// Access is what a command does with a session. With ForWrite, an ambiguous default session is an error.
type Access bool

// The kinds of access.
const (
	ForRead  Access = false
	ForWrite Access = true
)

// Selector chooses the session and the workspace that a command acts on. It is not safe for concurrent use.
type Selector struct {
	// Workspace contains the working directory.
	Workspace *belay.Workspace
	// Name is the session that the user named, or "".
	Name string
	Warn func(message string)

	// named caches the session called Name.
	named *belay.Session
}

// GetSession returns the named session, or else the most recently active one. It warns once if the session has another workspace.
func (s *Selector) GetSession(ctx context.Context, access Access) (*belay.Session, error) {
	if s.Name == "" {
		return s.Workspace.Latest(ctx, bool(access))
	}
	if s.named == nil {
		session, err := s.Workspace.Session(ctx, s.Name)
		if err != nil {
			return nil, err
		}
		s.named = session
		if dir := session.Workspace().Dir(); dir != s.Workspace.Dir() {
			s.Warn("session " + session.Name() + " works in " + dir)
		}
	}
	return s.named, nil
}

// GetTargetWorkspace returns the workspace of the named session, or else s.Workspace.
func (s *Selector) GetTargetWorkspace(ctx context.Context) (*belay.Workspace, error) {
	if s.Name == "" {
		return s.Workspace, nil
	}
	session, err := s.GetSession(ctx, ForRead)
	if err != nil {
		return nil, err
	}
	return session.Workspace(), nil
}

// NewResolver returns a Resolver for workspace whose relative names refer to the selected session.
func (s *Selector) NewResolver(ctx context.Context, workspace *belay.Workspace, access Access) Resolver {
	return Resolver{Workspace: workspace, GetSession: func() (*belay.Session, error) { return s.GetSession(ctx, access) }}
}

// ResolveSessionPoint returns the point called name and the session that it belongs to, for a command that changes that session.
func (s *Selector) ResolveSessionPoint(ctx context.Context, name string) (*belay.Session, *belay.Point, error) {
	point, err := s.NewResolver(ctx, s.Workspace, ForWrite).ResolvePoint(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	if point.Session == "" {
		return nil, nil, Errorf(belay.ErrInvalid, "%s belongs to no session; belay restore or belay undo returns to it", point.ID)
	}
	session, err := s.Workspace.Session(ctx, point.Session)
	return session, &point, err
}

// OpenManualSession returns the session for checkpoint and exec, and creates it if necessary.
// A session of another workspace is accepted only if it is a fork: any other name may be a collision with a linked worktree's.
func (s *Selector) OpenManualSession(ctx context.Context) (*belay.Session, error) {
	if s.Name == "" {
		return s.Workspace.ManualSession(ctx)
	}
	session, err := s.Workspace.OpenSession(ctx, s.Name)
	if err != nil || session.Workspace().Dir() == s.Workspace.Dir() {
		return session, err
	}
	s.named = session
	info, err := session.Info(ctx)
	if err == nil && info.ForkOf == "" {
		err = Errorf(belay.ErrRefused, "session %s works in %s; choose another name for this directory, or give that one with -C", info.Name, info.Dir)
	}
	return session, err
}

// OpenQueueSession returns the session in which to queue prompt. It creates one if Name is new or the workspace has none.
func (s *Selector) OpenQueueSession(ctx context.Context, prompt string) (*belay.Session, error) {
	if s.Name == "" {
		if session, err := s.GetSession(ctx, ForWrite); !errors.Is(err, belay.ErrNotFound) {
			return session, err
		}
	}
	return StartSession(ctx, s.Workspace, s.Name, prompt)
}

// FindSessionToContinue returns the existing session for a new prompt, or nil if the prompt starts one.
// With mustExist, a missing session is an error and the default is the most recently active.
func (s *Selector) FindSessionToContinue(ctx context.Context, mustExist bool) (*belay.Session, error) {
	if !mustExist && s.Name == "" {
		return nil, nil
	}
	session, err := s.GetSession(ctx, ForWrite)
	if !mustExist && errors.Is(err, belay.ErrNotFound) {
		return nil, nil
	}
	return session, err
}

// ExplainError replaces err if its cause is that the directory of the named session has been deleted.
func (s *Selector) ExplainError(err error) error {
	if s.named == nil || !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	dir := s.named.Workspace().Dir()
	if _, statErr := os.Lstat(dir); dir == s.Workspace.Dir() || !errors.Is(statErr, fs.ErrNotExist) {
		return err
	}
	return fmt.Errorf("the directory of session %s, %s, is gone\nTo restore its files as they were last recorded: belay restore %[1]s --session %[1]s\n"+
		"To delete the session: belay forget %[1]s", s.named.Name(), dir)
}

// CheckResumable returns an error if session has neither a conversation nor a queued prompt.
func CheckResumable(ctx context.Context, session *belay.Session) error {
	info, err := session.Info(ctx)
	if err == nil && info.Agent == "" && info.Queued == 0 {
		return fmt.Errorf("session %s has no conversation to resume; start one with belay run --session %[1]s PROMPT", info.Name)
	}
	return err
}
