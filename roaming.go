package belay

import (
	"cmp"
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/workspace"
)

// Roaming returns the workspace through which roaming sessions are found and listed.
//
// A roaming session belongs to no machine. It has a workspace of its own, whose files are in the store, and in a
// directory only where a writer has taken it over. Diffs, forks, picks and rewinds work without that directory.
func (s *Store) Roaming() *Workspace {
	return &Workspace{s, s.engine.Roaming()}
}

// File is one of the files with which a roaming session starts.
type File struct {
	// Path is relative to the workspace's root, with slashes.
	Path       string
	Data       []byte
	Executable bool
}

// RoamingOptions describe a new roaming session.
type RoamingOptions struct {
	Name string
	// Files become the first commit of the session's repository.
	Files []File
	// Agent and Settings are as in RecordOptions.
	Agent    string
	Settings []byte
	// Prompt, if set, is queued.
	Prompt string
}

// StartRoaming starts a roaming session, with its files and its prompt, in one transaction. A name that is taken is refused.
func (s *Store) StartRoaming(ctx context.Context, opts RoamingOptions) (*Session, error) {
	files := convertSlice(opts.Files, func(file File) workspace.File { return workspace.File(file) })
	engineOpts := workspace.RoamingOptions{Name: opts.Name, Files: files, Agent: opts.Agent, Settings: opts.Settings, Prompt: opts.Prompt}
	return s.Roaming().wrapSession(s.engine.StartRoaming(ctx, engineOpts))
}

// RoamingSession returns the roaming session with the id that PassOnWakeups gave.
func (s *Store) RoamingSession(ctx context.Context, id int64) (*Session, error) {
	session, err := s.Roaming().wrapSession(s.Roaming().engine.LoadSessionByID(ctx, id))
	if err == nil && !session.workspace.engine.IsRoaming() {
		err = ErrNotFound
	}
	return session, workspace.DescribeNotFound(err, "there is no roaming session with the id %d", id)
}

// TakeOver makes the caller a roaming session's writer, and fences the previous one, which can then record
// nothing and so begin no tool. The caller must run KeepLease for as long as it holds
// the recorder, and call CheckOut before it records anything that needs the files.
func (s *Session) TakeOver(ctx context.Context, opts RecordOptions) (*Recorder, error) {
	if !s.engine.Workspace.IsRoaming() || opts.Brief {
		return nil, workspace.Errorf(ErrInvalid, "only a roaming session is taken over, and never briefly; use Record for %s", s.Name())
	}
	writer, err := s.engine.TakeOver(ctx, opts.convert())
	if err != nil {
		return nil, err
	}
	session := &Session{&Workspace{s.workspace.store, writer.Workspace}, writer.Session}
	return session.newRecorder(writer, opts.OnEvent), nil
}

// KeepLease renews the lease that marks the session as running until ctx ends, and retries while the database is unavailable.
// It returns ErrFenced once another writer has taken over, and otherwise nil.
func (r *Recorder) KeepLease(ctx context.Context) error {
	return r.writer.KeepLease(ctx)
}

// CheckOut gives the session a directory, with the files as they were last recorded and a git repository at
// the recorded commit, without that commit's history. It replaces an earlier checkout in the
// directory. Any other directory that is not empty is refused, unless checkout.Overwrite is set.
//
// If checkout is what the previous writer's CheckOut returned, and the session's files have not changed since,
// the directory is reused, with the paths that snapshots omit.
func (r *Recorder) CheckOut(ctx context.Context, checkout Checkout) (Checkout, error) {
	result, err := r.writer.CheckOut(ctx, checkout.convert())
	return Checkout{result.Dir, result.Overwrite, result.Token}, err
}

// Checkout is a directory that holds a roaming session's files.
type Checkout struct {
	// Dir must be missing, empty, or a directory that CheckOut filled, unless Overwrite is set.
	Dir string
	// Overwrite declares that the caller owns Dir, and lets CheckOut and Discard delete whatever it holds.
	Overwrite bool

	token workspace.CheckoutToken
}

func (c Checkout) convert() workspace.Checkout {
	return workspace.Checkout{Dir: c.Dir, Overwrite: c.Overwrite, Token: c.token}
}

// Discard deletes a checkout's directory, and this machine's caches for it. It refuses the same directories as CheckOut.
func (s *Store) Discard(checkout Checkout) error {
	return s.engine.Discard(checkout.convert())
}

// PassOnWakeups calls deliver with each stored wake-up, several at once, and deletes those for which it succeeds.
// After a kill, or beside another caller, one may be delivered twice. It returns the first error.
//
// A wake-up means that the roaming session with that id may have work, which is to stop a turn if abort is set. It is stored
// in the same transaction as the prompt, the decision or the abort that causes it, so a crash loses none.
func (s *Store) PassOnWakeups(ctx context.Context, deliver func(session int64, abort bool) error) error {
	var group errgroup.Group
	group.SetLimit(8)
	tx := s.engine.DB.Autocommit(ctx)
	for after := int64(0); ; {
		wakeups, err := tx.Wakeups(after, 256)
		if err != nil || len(wakeups) == 0 {
			return cmp.Or(group.Wait(), wrapStep("read the wake-ups", err))
		}
		for _, wakeup := range wakeups {
			after = wakeup.ID
			group.Go(func() error {
				if err := deliver(wakeup.Session, wakeup.Abort); err != nil {
					return err
				}
				return tx.DeleteWakeup(wakeup.ID)
			})
		}
	}
}

// Due is the work that a session has for an unattended writer.
type Due int

// The kinds of work.
const (
	// NothingDue means that the session is idle, paused, waiting for its user, or in another store.
	NothingDue Due = iota
	// TurnDue means that a turn is to be continued, or ended if it was aborted, and then the queue run.
	TurnDue
	// PromptDue means that the queue is to be run. A turn that a rewind or a fork truncated is left as it is.
	PromptDue
)

// Due returns the work that the session has.
func (s *Session) Due(ctx context.Context) (due Due, err error) {
	err = s.workspace.store.engine.DB.View(ctx, func(tx store.Tx) error {
		row, head, err := s.engine.LoadPosition(tx)
		if err != nil {
			return err
		}
		move, err := workspace.Optional(tx.LatestMove(s.engine.ID))
		if err != nil || move.Away() {
			return wrapStep("read the latest transfer", err)
		}
		queue, err := tx.Prompts(s.engine.ID)
		if err != nil {
			return fmt.Errorf("read the queue: %w", err)
		}
		isOpen, wait := row.IsTurnOpen(head), workspace.GetWait(row)
		switch {
		case row.IsAborting(head):
			due = TurnDue
		case len(queue) > 0 && (queue[0].Direct || !row.Paused && (row.Rewound || !isOpen)):
			due = PromptDue
		case isOpen && !row.Paused && (wait == nil || wait.Decision != nil):
			due = TurnDue
		}
		return nil
	})
	return due, err
}
