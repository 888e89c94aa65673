package hooks

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/belay/belay"
)

// withUnlockedHandler calls do with a handler whose recorder holds no lock. The session's
// state is not saved, since the lock's holder owns it. do is not called for an event that is not to be recorded.
func (in Invocation) withUnlockedHandler(ctx context.Context, h Host, p payload, r *reply, do func(*handler) error) error {
	session, err := in.findSession(ctx, h, p)
	if session == nil || err != nil {
		return err
	}
	// If the settings cannot be read, which may be why the event was not recorded, the built-in rules still apply.
	external, _ := h.ExternalCommands(session.Workspace())
	recorder, err := session.RecordWithoutLocks(ctx)
	if err != nil {
		return err
	}
	defer recorder.Close()
	info, err := recorder.Info(ctx)
	if err != nil {
		return fmt.Errorf("read session %s: %w", session.Name(), err)
	}
	w := &writer{Recorder: recorder, state: decodeState(info), ctx: ctx, agent: in.Agent, stateDir: h.Dir(), hasTurn: info.Head != ""}
	e := &handler{w, p, r, in.Process, external}
	e.joinConversation()
	return do(e)
}

// addCallWithoutLocks handles a beforeTool event without a capture.
func (in Invocation) addCallWithoutLocks(ctx context.Context, h Host, p payload, r *reply) error {
	return in.withUnlockedHandler(ctx, h, p, r, func(e *handler) error {
		if isHandled, err := e.resumeLostRequest(in.LostRequestAt); isHandled || err != nil {
			return err
		}
		hadTurn := e.hasTurn
		err := e.handleBeforeTool()
		if err == nil || hadTurn || r.isRecorded {
			return err
		}
		if _, headErr := e.Head(ctx); headErr != nil {
			return err
		}
		e.hasTurn = true // A parallel hook has begun the session's first turn.
		return e.handleBeforeTool()
	})
}

// missedCall is an external call that was allowed to run while the store could not be written.
type missedCall struct {
	Call    belay.Call `json:"call"`
	Targets []string   `json:"targets"`
}

// checkCallReadOnly gates a beforeTool event without writing to the store. It denies a call that the gate holds, as an
// approval could not be recorded. It leaves an external call that passes in r.missedCall, for the next event to record.
func (in Invocation) checkCallReadOnly(ctx context.Context, h Host, p payload, r *reply) error {
	return in.withUnlockedHandler(ctx, h, p, r, func(e *handler) error {
		call, intent, err := e.describeCall()
		if err != nil || intent.Class != belay.ClassExternal {
			return err
		}
		hold, err := e.CheckCall(ctx, call, intent)
		if err != nil {
			return err
		}
		if hold == nil {
			r.missedCall = &missedCall{call, intent.Targets}
			return nil
		}
		r.deny = hold.Error()
		r.warnings = append(r.warnings, "a call was not run. "+hold.Question())
		return nil
	})
}

// recordMissedCalls calls recordMissedCall for each of gaps that has a call.
func (w *writer) recordMissedCalls(conversation string, gaps []gap) error {
	for _, missed := range gaps {
		if missed.Call == nil {
			continue
		}
		if !w.hasTurn {
			if err := w.beginTurn(belay.Prompt{}, w.Conversations[conversation].locateMark(mark{Kind: turnMark})); err != nil {
				return err
			}
		}
		if err := w.recordMissedCall(*missed.Call); err != nil {
			return fmt.Errorf("record the missed call %s: %w", missed.Call.Call.ID, err)
		}
	}
	return nil
}

// recordMissedCall puts a call that has already been allowed to run in the ledger. Its outcome is unknown until its end is reported.
func (w *writer) recordMissedCall(missed missedCall) error {
	pending, err := w.Pending(w.ctx)
	if err != nil {
		return err
	}
	call := missed.Call
	if slices.ContainsFunc(pending, func(p belay.PendingCall) bool { return p.ID == call.ID }) {
		call.ID += "-" + rand.Text()
	}
	intent := belay.Intent{Class: belay.ClassExternal, Targets: missed.Targets, Paths: []string{}, Process: belay.UnknownProcess}
	err = w.AddCall(w.ctx, call, intent, nil)
	if hold, isHeld := errors.AsType[*belay.Hold](err); isHeld {
		intent.Approved = hold
		_, err = w.BeginTool(w.ctx, call.ID, intent)
	}
	return err
}
