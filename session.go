package belay

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

// Session is one conversation in one workspace. Its points form a tree, and it has a head.
type Session struct {
	workspace *Workspace
	engine    *workspace.Session
}

// wrapSession wraps a session of w's namespace.
func (w *Workspace) wrapSession(engine *workspace.Session, err error) (*Session, error) {
	if err != nil {
		return nil, err
	}
	if engine.Workspace != w.engine {
		w = &Workspace{w.store, engine.Workspace}
	}
	return &Session{w, engine}, nil
}

// OpenSession returns the session of that name, and creates it if there is none.
//
// A name starts with a letter and has at most 40 ASCII letters, digits, - and _. It is unique among
// a workspace, its linked worktrees and its forks.
func (w *Workspace) OpenSession(ctx context.Context, name string) (*Session, error) {
	return w.wrapSession(w.engine.OpenSession(ctx, name))
}

// NewSession creates a session whose name is prefix, with a numeric suffix if that is taken.
func (w *Workspace) NewSession(ctx context.Context, prefix string) (*Session, error) {
	return w.wrapSession(w.engine.CreateSession(ctx, prefix))
}

// ManualSession returns the session for checkpoints that name none. It is called manual; where a
// linked worktree or a fork has that name, this workspace's has a numeric suffix.
func (w *Workspace) ManualSession(ctx context.Context) (*Session, error) {
	return w.wrapSession(w.engine.OpenManualSession(ctx))
}

// Session returns the session of that name in the workspace, one of its linked worktrees, or a fork.
func (w *Workspace) Session(ctx context.Context, name string) (*Session, error) {
	return w.wrapSession(w.engine.FindSession(ctx, name))
}

// Name returns the session's name.
func (s *Session) Name() string { return s.engine.Name }

// Workspace returns the workspace that the session works in.
func (s *Session) Workspace() *Workspace { return s.workspace }

// Conversation returns the session's current messages, including those recorded since its head. Any process may call it.
func (s *Session) Conversation(ctx context.Context) ([][]byte, error) {
	tx := s.engine.Autocommit(ctx)
	row, _, err := s.engine.LoadPosition(tx)
	if err != nil {
		return nil, err
	}
	return tx.Messages(row.Tail)
}

// updateAsNonWriter runs fn in one durable transaction that needs no recorder. It then saves
// the row, stores the event that fn returns, and wakes a roaming session.
func (s *Session) updateAsNonWriter(ctx context.Context, fn func(tx store.Tx, row *timeline.Session, head timeline.Point) (Event, error)) error {
	return s.workspace.store.engine.DB.Update(ctx, func(tx store.Tx) error {
		row, head, err := s.engine.LoadPosition(tx)
		if err != nil {
			return err
		}
		if err := s.engine.CheckNotMoved(tx); err != nil {
			return err
		}
		event, err := fn(tx, &row, head)
		if err != nil {
			return err
		}
		row.Active = time.Now()
		if err := tx.SaveSession(row); err != nil {
			return fmt.Errorf("store session %s: %w", s.Name(), err)
		}
		if err := workspace.AddEvent(tx, row, new(event.convert())); err != nil {
			return fmt.Errorf("store the event %s: %w", event.Type, err)
		}
		return s.workspace.engine.Wake(tx, store.Wakeup{Session: s.engine.ID, Abort: event.Type == AbortRequested})
	})
}

// Activity is a session's run state.
type Activity string

// The run states.
const (
	Idle    Activity = "idle"
	Running Activity = "running"
	// Unfinished means that a turn has not ended and no process is running it.
	Unfinished Activity = "unfinished"
	// Parked means that no process is running the session, and that it needs an approval or an answer.
	Parked Activity = "parked"
	// Moved means that a push or a pull has taken the session to another store, or may have.
	Moved Activity = "moved"
)

// SessionInfo describes a session at one moment.
type SessionInfo struct {
	Name string `json:"name"`
	// Agent names the harness that wrote the conversation. It is empty if there is none.
	Agent string `json:"agent"`
	Dir   string `json:"dir"`
	// Head is the head's full name, and empty before the first turn.
	Head string `json:"head"`
	// ForkOf is the full name of the point that the session was forked from.
	ForkOf   string   `json:"fork_of,omitempty"`
	Activity Activity `json:"state"`
	// Holder describes the process that is running the session.
	Holder string `json:"holder,omitempty"`
	// Prompt is that of the head's turn.
	Prompt string `json:"prompt,omitempty"`
	// Waiting is what the session needs from its user.
	Waiting *Request  `json:"waiting,omitempty"`
	Queued  int       `json:"queued"`
	Paused  bool      `json:"paused"`
	Active  time.Time `json:"active"`
	// Settings is what the harness last saved with the session.
	Settings []byte `json:"-"`
}

// Info describes the session.
func (s *Session) Info(ctx context.Context) (SessionInfo, error) {
	tx := s.engine.Autocommit(ctx)
	row, _, err := s.engine.LoadPosition(tx)
	if err != nil {
		return SessionInfo{}, err
	}
	return s.workspace.describeSession(tx, row)
}

// Sessions describes the sessions of the workspace, its linked worktrees and its forks, the most recently active first.
func (w *Workspace) Sessions(ctx context.Context) ([]SessionInfo, error) {
	return w.describeSessions(ctx, store.Tx.Sessions)
}

// Running is Sessions for those that a process is running.
func (w *Workspace) Running(ctx context.Context) ([]SessionInfo, error) {
	infos, err := w.describeSessions(ctx, store.Tx.HeldSessions)
	return slices.DeleteFunc(infos, func(info SessionInfo) bool { return info.Activity != Running }), err
}

func (w *Workspace) describeSessions(ctx context.Context, query func(tx store.Tx, namespace string) ([]timeline.Session, error)) ([]SessionInfo, error) {
	tx := w.engine.Autocommit(ctx)
	rows, err := query(tx, w.engine.Namespace)
	if err != nil {
		return nil, fmt.Errorf("list the sessions: %w", err)
	}
	infos := make([]SessionInfo, len(rows))
	for i, row := range rows {
		infos[i], err = w.describeSession(tx, row)
		if err != nil {
			return nil, err
		}
	}
	return infos, nil
}

func (w *Workspace) describeSession(tx store.Tx, row timeline.Session) (SessionInfo, error) {
	workspaceRow, workspaceErr := tx.Workspace(row.Workspace)
	head, headErr := workspace.Optional(tx.Point(row.Head))
	start, startErr := workspace.Optional(tx.TurnStart(row.ID, head.Turn))
	prompts, promptsErr := tx.Prompts(row.ID)
	hasWriter, writerErr := w.engine.HasWriter(tx, row)
	origin, originErr := workspace.Optional(loadPoint(tx, row.Origin))
	move, moveErr := workspace.Optional(tx.LatestMove(row.ID))
	if err := cmp.Or(workspaceErr, headErr, startErr, promptsErr, writerErr, originErr, moveErr); err != nil {
		return SessionInfo{}, fmt.Errorf("read session %s: %w", row.Name, err)
	}
	info := SessionInfo{
		Name: row.Name, Agent: row.Agent, Dir: workspaceRow.Path, ForkOf: origin.ID, Activity: Idle, Prompt: start.Prompt,
		Queued: len(prompts), Paused: row.Paused, Active: row.Active, Settings: row.Settings,
	}
	if head.ID != 0 {
		info.Head = head.Name(row.Name)
	}
	if wait := workspace.GetWait(row); wait != nil && wait.Decision == nil {
		info.Waiting = new(newRequest(wait.Request))
	}
	switch {
	case move.Away():
		info.Activity, info.Waiting = Moved, nil
	case hasWriter:
		info.Activity, info.Holder = Running, row.Holder
	case info.Waiting != nil:
		info.Activity = Parked
	case row.IsTurnOpen(head) && !row.IsAborting(head):
		info.Activity = Unfinished
	}
	return info, nil
}

// Latest returns the workspace's most recently active session. A caller that is about to change something
// sets requireUnique, and is then refused if a second session was also active in the last ten minutes.
func (w *Workspace) Latest(ctx context.Context, requireUnique bool) (*Session, error) {
	const ambiguityWindow = 10 * time.Minute
	rows, err := w.engine.Autocommit(ctx).RecentSessions(w.engine.ID(), 10)
	if err != nil {
		return nil, fmt.Errorf("list the recent sessions: %w", err)
	}
	if len(rows) == 0 {
		return nil, workspace.CauseNoSessions.For(w.Dir()).Errorf(ErrNotFound, "nothing has been recorded in %s yet", w.Dir())
	}
	var activeNames []string
	for _, row := range rows {
		if time.Since(row.Active) < ambiguityWindow {
			activeNames = append(activeNames, row.Name)
		}
	}
	if requireUnique && len(activeNames) > 1 {
		return nil, workspace.CauseAmbiguousSession.For(w.Dir()).Errorf(ErrRefused, "several sessions were active in the last ten minutes (%s)", workspace.FormatList(activeNames))
	}
	return w.wrapSession(w.engine.LoadSession(ctx, rows[0]))
}
