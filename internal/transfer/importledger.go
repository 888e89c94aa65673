package transfer

import (
	"time"

	"github.com/belay/belay/internal/timeline"
)

// addCalls extends the session's ledger, and links the new change sets to their calls.
func (w *rowWriter) addCalls() error {
	stored, err := w.tx.Calls(w.session.ID)
	if err != nil {
		return err
	}
	if len(stored) > len(w.bundle.Calls) {
		return newRejection("its ledger is shorter than when it left")
	}
	for i, received := range w.bundle.Calls {
		call := sanitizeCall(received)
		call.Session, call.Point, call.Parent, call.Tail = w.session.ID, w.pointIDs[call.Point], w.callIDs[call.Parent], w.messageIDs[call.Tail]
		if i < len(stored) {
			call.ID = stored[i].ID
			err = w.mergeCall(stored[i], call)
		} else {
			err = w.tx.AddCall(&call)
		}
		if err != nil {
			return err
		}
		w.callIDs[received.ID] = call.ID
	}
	return forEach(w.bundle.ChangeSets, func(link Link) error { return w.tx.SetChangeSetCall(w.changeSetIDs[link.ID], w.callIDs[link.Call]) })
}

// sanitizeCall clears the fields that are valid only at the source: approvals, the process and the attribution window.
// It also clears Repeatable, so that an interrupted call is not run again.
func sanitizeCall(call timeline.Entry) timeline.Entry {
	call.Allowed, call.Clears, call.ReleasedAt = false, nil, time.Time{}
	call.Repeatable, call.AttributionScope, call.Process, call.Epoch = false, 0, 0, 0
	return call
}

// mergeCall updates a call that the store already has. Its state can only advance, so no effect is forgotten.
func (w *rowWriter) mergeCall(stored, received timeline.Entry) error {
	switch {
	case stored.Point != received.Point || stored.Tool != received.Tool:
		return newRejection("its ledger differs from the one that it left with")
	case stored.State == timeline.Planned, stored.State == timeline.Started && stored.Class != timeline.ClassExternal:
		return w.tx.SaveCall(received)
	case stored.State == timeline.Started && received.State.Settled():
		stored.State, stored.Ended, stored.Result = timeline.Unknown, received.Ended, received.Result
	}
	if stored.Outcome() == timeline.Unknown && received.Outcome() == timeline.Done {
		stored.Resolved = timeline.Done
	}
	return w.tx.SaveCall(sanitizeCall(stored))
}

// addLineageEffects adds the effects of the lineage's other sessions that the store does not have.
func (w *rowWriter) addLineageEffects() error {
	type effectID struct {
		key       string
		startedAt int64
	}
	effects, err := w.tx.Effects(w.session.Lineage)
	if err != nil {
		return err
	}
	isStored, placeholderIDs := map[effectID]bool{}, map[string]int64{}
	for _, effect := range effects {
		isStored[effectID{effect.Key, effect.Started.UnixNano()}] = true
	}
	return forEach(w.bundle.LineageEffects, func(received LineageEffect) error {
		effect, name := sanitizeCall(received.Entry), received.SessionName
		if isStored[effectID{effect.Key, effect.Started.UnixNano()}] {
			return nil
		}
		if placeholderIDs[name] == 0 {
			placeholder, err := w.addPlaceholderSession(name)
			if err != nil {
				return err
			}
			placeholderIDs[name] = placeholder.ID
		}
		effect.Session, effect.Point, effect.Parent, effect.Tail, effect.Class = placeholderIDs[name], 0, 0, 0, timeline.ClassExternal
		return w.tx.AddCall(&effect)
	})
}
