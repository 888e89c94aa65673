package workspace

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/timeline"
)

// Session is one conversation in one workspace.
type Session struct {
	Workspace *Workspace
	ID        int64
	Name      string
}

// OpenSession returns the session of that name in the namespace, and creates it if there is none.
func (w *Workspace) OpenSession(ctx context.Context, name string) (*Session, error) {
	if err := timeline.CheckName(name); err != nil {
		return nil, WrapInvalid(err)
	}
	session, err := w.FindSession(ctx, name)
	if !errors.Is(err, ErrNotFound) {
		return session, err
	}
	return w.addSession(ctx, func(tx store.Tx) (timeline.Session, error) {
		row, err := Optional(tx.SessionNamed(w.Namespace, name))
		if row.ID == 0 {
			row.Name = name
		}
		return row, err
	})
}

// CreateSession creates a session whose name is stem, with a numeric suffix if that name is in use.
func (w *Workspace) CreateSession(ctx context.Context, stem string) (*Session, error) {
	if err := timeline.CheckName(stem); err != nil {
		return nil, WrapInvalid(err)
	}
	return w.addSession(ctx, func(tx store.Tx) (timeline.Session, error) {
		return w.findNumberedSession(tx, stem, func(timeline.Session) bool { return false })
	})
}

// OpenManualSession returns the workspace's session for checkpoints that name none: manual, with a numeric suffix if another workspace has that name.
func (w *Workspace) OpenManualSession(ctx context.Context) (*Session, error) {
	find := func(tx store.Tx) (timeline.Session, error) {
		return w.findNumberedSession(tx, "manual", func(existing timeline.Session) bool { return existing.Workspace == w.ID() })
	}
	if row, err := find(w.Autocommit(ctx)); err != nil || row.ID != 0 {
		return &Session{w, row.ID, row.Name}, err
	}
	return w.addSession(ctx, find)
}

// FindSession returns the session of that name in the workspace, one of its linked worktrees, or a fork.
func (w *Workspace) FindSession(ctx context.Context, name string) (*Session, error) {
	row, err := w.Autocommit(ctx).SessionNamed(w.Namespace, name)
	if err != nil {
		return nil, CauseSessionNotFound.For(name).DescribeNotFound(err, "there is no session named %q here", name)
	}
	return w.LoadSession(ctx, row)
}

// findNumberedSession tries the names stem, stem-2 and so on. It returns the first session that isMatch accepts, or a row with only the first unused name.
func (w *Workspace) findNumberedSession(tx store.Tx, stem string, isMatch func(timeline.Session) bool) (timeline.Session, error) {
	for name, n := stem, 2; ; name, n = fmt.Sprintf("%.*s-%d", timeline.MaxNameLength-8, stem, n), n+1 {
		existing, err := Optional(tx.SessionNamed(w.Namespace, name))
		if existing.ID == 0 {
			return timeline.Session{Name: name}, err
		}
		if isMatch(existing) {
			return existing, nil
		}
	}
}

// addSession inserts the session that choose names, unless choose returns one that exists.
func (w *Workspace) addSession(ctx context.Context, choose func(store.Tx) (timeline.Session, error)) (*Session, error) {
	if err := w.ensureRegistered(ctx); err != nil {
		return nil, err
	}
	var row timeline.Session
	err := w.Store.DB.UpdateNoSync(ctx, func(tx store.Tx) (err error) {
		row, err = choose(tx)
		if err != nil || row.ID != 0 {
			return err
		}
		row.Workspace, row.Namespace, row.Created, row.Active = w.ID(), w.Namespace, time.Now(), time.Now()
		return tx.AddSession(&row)
	})
	if err != nil {
		return nil, err
	}
	return w.LoadSession(ctx, row)
}

// LoadSessionByID returns the session with that id, in whichever workspace it is.
func (w *Workspace) LoadSessionByID(ctx context.Context, id int64) (*Session, error) {
	row, err := w.Autocommit(ctx).Session(id)
	if err != nil {
		return nil, err
	}
	return w.LoadSession(ctx, row)
}

// LoadSession returns the session of row, with its own workspace, which need not be w.
func (w *Workspace) LoadSession(ctx context.Context, row timeline.Session) (*Session, error) {
	home, err := w.LoadRelative(ctx, row.Workspace)
	if err != nil {
		return nil, err
	}
	return &Session{home, row.ID, row.Name}, nil
}

// LoadPosition returns the session's row and its head, which is zero before its first turn.
func (s *Session) LoadPosition(tx store.Tx) (row timeline.Session, head timeline.Point, err error) {
	row, err = tx.Session(s.ID)
	if err != nil {
		return row, head, DescribeNotFound(err, "session %s has been forgotten", s.Name)
	}
	if row.Head != 0 {
		head, err = tx.Point(row.Head)
	}
	return row, head, err
}

// Autocommit returns a store.Tx on which each statement sees the latest commit.
func (s *Session) Autocommit(ctx context.Context) store.Tx { return s.Workspace.Autocommit(ctx) }

// CheckNameFree refuses a session name that is in use in namespace.
func CheckNameFree(tx store.Tx, namespace, name string) error {
	existing, err := Optional(tx.SessionNamed(namespace, name))
	if existing.ID != 0 {
		return Errorf(ErrRefused, "there is already a session named %s; choose another name", existing.Name)
	}
	return err
}

// CheckNotMoved refuses a session that has moved to another store, or whose move is undecided.
func (s *Session) CheckNotMoved(tx store.Tx) error {
	switch move, err := Optional(tx.LatestMove(s.ID)); move.State {
	case store.Leaving:
		return CauseSessionMoving.For(s.Name).Errorf(ErrRefused, "session %s is being moved", s.Name)
	case store.Gone:
		return CauseSessionMoved.For(s.Name).Errorf(ErrRefused, "session %s has moved to another machine", s.Name)
	default:
		return err
	}
}

// HasWriter reports whether a process is the session's writer.
func (s *Session) HasWriter(ctx context.Context) (bool, error) {
	row, _, err := s.LoadPosition(s.Autocommit(ctx))
	if err != nil {
		return false, err
	}
	return s.Workspace.HasWriter(s.Autocommit(ctx), row)
}
