package belay

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

// This file serves a harness that only observes an agent, as a hook does: it receives calls
// one at a time and never a reply, and the agent keeps the conversation in a file of its own.

// AddCall combines RecordReply and BeginTool. The call joins the step if that has not ended, and starts one otherwise.
// message is appended to the conversation. If the error is a *Hold, the call has been added and not begun.
func (r *Recorder) AddCall(ctx context.Context, call Call, intent Intent, message []byte) error {
	calls, err := convertCalls(call)
	if err != nil {
		return err
	}
	scope, err := r.prepareIntent(&intent)
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	var holdErr error
	err = r.captureAndCommit(ctx, func(tx *writerTx) error {
		added, err := tx.appendCall(calls[0], message)
		if err != nil {
			return err
		}
		err = tx.passGate(added, intent)
		if errors.Is(err, ErrRefused) { // The planned call is still committed.
			holdErr = err
			return nil
		}
		if err != nil {
			return err
		}
		return tx.startCall(added, intent, scope, "")
	})
	return errors.Join(err, holdErr)
}

// appendCall stores call as planned, in the head's step if that is open and otherwise in a new one.
func (tx *writerTx) appendCall(call timeline.Call, message []byte) (*timeline.Entry, error) {
	if err := tx.checkHasTurn(); err != nil {
		return nil, err
	}
	calls, err := workspace.ListHeadCalls(tx.Tx, tx.row, tx.head)
	if err != nil {
		return nil, err
	}
	if len(calls) == 0 || tx.row.Rewound {
		added, err := tx.appendReply(message, Usage{}, []timeline.Call{call})
		if err != nil {
			return nil, err
		}
		return &added[0], nil
	}
	if slices.ContainsFunc(calls, func(other timeline.Entry) bool { return other.Call.ID == call.ID && !other.State.Settled() }) {
		return nil, workspace.Errorf(ErrInvalid, "call %q is already waiting for its result", call.ID)
	}
	added, err := workspace.PlanCalls(tx.Tx, tx.head, 0, []timeline.Call{call})
	if err != nil {
		return nil, fmt.Errorf("store call %s: %w", call.ID, err)
	}
	return &added[0], tx.appendMessage(&tx.row.Tail, message)
}

// Pending lists the head's calls that have no result. Unlike Load it reads no conversation, takes
// no capture and may be called by any process, so it leaves PendingCall.Changed empty.
func (s *Session) Pending(ctx context.Context) ([]PendingCall, error) {
	tx := s.engine.Autocommit(ctx)
	row, head, err := s.engine.LoadPosition(tx)
	if err != nil {
		return nil, err
	}
	calls, err := workspace.ListHeadCalls(tx, row, head)
	return filterPendingCalls(calls), err
}

// GapTool is the tool's name in the ledger's entry for a gap. Its input is the reason.
const GapTool = "gap"

// RecordGap records that the harness missed an event. The changes since the workspace's
// last capture have an unknown author, so a rewind treats those files as conflicts.
func (r *Recorder) RecordGap(ctx context.Context, reason string) error {
	id := "gap-" + rand.Text()
	err := r.update(ctx, func(tx *writerTx) error {
		tx.workspaceState, tx.changed = &timeline.WorkspaceState{}, timeline.Summarize(nil) // A point that is added here has no snapshot.
		gap, err := tx.appendCall(timeline.Call{ID: id, Tool: GapTool, Input: reason}, nil)
		if err != nil {
			return err
		}
		return tx.startCall(gap, Intent{Summary: reason}, timeline.DuringShell, "")
	})
	if err != nil {
		return err
	}
	return r.EndTool(ctx, id, Outcome{State: Unknown, Lost: true})
}

// RecordWithoutLocks returns a recorder that takes neither the session's lock nor the workspace's, and fences no other
// writer. It is the fallback of a harness that has timed out on one of them, and must still gate a call and put it in the
// ledger. Use it only to add calls: its points have no snapshot and its calls open no window, so follow it with RecordGap.
// It is refused while the session has a writer that is not brief.
func (s *Session) RecordWithoutLocks(ctx context.Context) (*Recorder, error) {
	row, _, err := s.engine.LoadPosition(s.engine.Autocommit(ctx))
	if err != nil {
		return nil, fmt.Errorf("read session %s: %w", s.Name(), err)
	}
	if err := s.engine.CheckNotMoved(s.engine.Autocommit(ctx)); err != nil {
		return nil, err
	}
	hasWriter, err := s.engine.HasWriter(ctx)
	if err != nil {
		return nil, fmt.Errorf("check whether session %s has a writer: %w", s.Name(), err)
	}
	if s.workspace.engine.IsRoaming() || hasWriter && row.Holder != "" {
		return nil, workspace.Errorf(ErrRefused, "session %s can be written only by the holder of its lock", s.Name())
	}
	r := s.newRecorder(&workspace.Writer{Session: s.engine, Lock: s.workspace.store.engine.GetSessionLock(row.ID), Lineage: row.Lineage, Turns: row.Turns}, nil)
	r.isUnlocked = true
	return r, nil
}

// DropNotices marks the notices up to and including last as delivered, for a harness that delivers them outside the recorded conversation.
func (r *Recorder) DropNotices(ctx context.Context, last Notice) error {
	return r.update(ctx, func(tx *writerTx) error { return tx.DropNotices(r.engine.ID, last.ID) })
}

// SaveTranscript stores part of an agent's own transcript at the byte offset start, and discards whatever was stored from there on.
func (r *Recorder) SaveTranscript(ctx context.Context, name string, start int64, part []byte) error {
	return r.update(ctx, func(tx *writerTx) error { return tx.AddTranscript(r.engine.ID, name, start, part) })
}

// Transcript returns what SaveTranscript has stored under name.
func (s *Session) Transcript(ctx context.Context, name string) ([]byte, error) {
	return s.engine.Autocommit(ctx).Transcript(s.engine.ID, name)
}

// HandOverDir returns a private directory, which may not exist yet, for files that a harness passes to the session's agent.
// It stays the same when the workspace moves, and Forget deletes it.
func (s *Session) HandOverDir() string {
	return filepath.Join(s.workspace.store.Dir(), "handed-over", fmt.Sprintf("%s-%d", s.Name(), s.engine.ID))
}

// SetAlias gives the session another name, such as an agent's own id for the conversation. An alias is unique in the whole store.
func (s *Session) SetAlias(ctx context.Context, alias string) error {
	if alias == "" {
		return workspace.Errorf(ErrInvalid, "the alias of session %s is empty", s.Name())
	}
	return s.workspace.store.engine.DB.Update(ctx, func(tx store.Tx) error { return tx.SetAlias(alias, s.engine.ID) })
}

// Aliases lists the names that SetAlias has given the session.
func (s *Session) Aliases(ctx context.Context) ([]string, error) {
	return s.engine.Autocommit(ctx).Aliases(s.engine.ID)
}

// SessionByAlias returns the session with that alias, in any workspace.
func (s *Store) SessionByAlias(ctx context.Context, alias string) (*Session, error) {
	row, err := s.engine.DB.Autocommit(ctx).SessionAliased(alias)
	if err != nil {
		return nil, err
	}
	w := s.Roaming() // Any workspace can load a session of another.
	return w.wrapSession(w.engine.LoadSession(ctx, row))
}
