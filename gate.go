package belay

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

// EffectPolicy applies to an external call that repeats no earlier effect. Its zero value asks in a fork and allows elsewhere.
type EffectPolicy string

// The policies for external calls. None lets a call repeat an earlier effect without approval.
const (
	// AllowEffects leaves them to the harness's ordinary permission rules, in a fork too.
	AllowEffects EffectPolicy = "allow"
	// AskEffects holds each for the user's approval.
	AskEffects EffectPolicy = "ask"
	// DryRunEffects runs none.
	DryRunEffects EffectPolicy = "dry-run"
)

// Validate returns an error unless p is one of the policies or empty.
func (p EffectPolicy) Validate() error { return timeline.EffectPolicy(p).Validate() }

// Hold is the gate's reason for stopping an external call. As an error it matches ErrRefused, and its text is
// meant for the model. The harness asks the user, if MayAsk, and then calls BeginTool again with the hold as
// Intent.Approved. With no user, or after a denial, it calls EndTool with the hold as Outcome.Held.
type Hold struct { //nolint:errname // It is as often a value, in Intent and Outcome.
	// Earlier lists the effects that the call would repeat. If it is empty, the call needs approval
	// because it is a fork's, or because of the EffectPolicy.
	Earlier []LedgerEntry
	// MayAsk is false if the policy forbids the call outright.
	MayAsk bool

	effect timeline.Effect
}

func (h *Hold) Error() string {
	if len(h.Earlier) == 0 {
		return "Dry run: this call acts outside the workspace and was not run, since the user has not allowed that here. " +
			"Nothing happened. Go on with the rest, and tell the user that it is left to do (its key is " + h.effect.Key + ")."
	}
	return "Held: this call was not run, because it would repeat what has already happened, or may have: " + formatEffects(h.Earlier) +
		". Do not try to reach the same end another way. If it must be done again, the user can allow that (its key is " + h.effect.Key + ")."
}

// Unwrap returns ErrRefused.
func (h *Hold) Unwrap() error { return ErrRefused }

// Key returns the call's idempotency key, which AllowEffect takes.
func (h *Hold) Key() string { return h.effect.Key }

// Question returns the reason for asking, as text for the user.
func (h *Hold) Question() string {
	if len(h.Earlier) == 0 {
		return "This acts outside the workspace (" + strings.Join(h.effect.Targets, ", ") + "), and no rewind will take it back."
	}
	return "This would repeat what has already happened, or may have: " + formatEffects(h.Earlier) + "."
}

// getCallState returns the state of a call that h stopped.
func (h *Hold) getCallState() timeline.CallState {
	if len(h.Earlier) == 0 {
		return timeline.DryRun
	}
	return timeline.OnHold
}

// coversHold reports whether approving h, which may be nil, also approves other.
func (h *Hold) coversHold(other *Hold) bool {
	return h != nil && other.MayAsk && h.effect.Key == other.effect.Key &&
		!slices.ContainsFunc(other.effect.Clears, func(id int64) bool { return !slices.Contains(h.effect.Clears, id) })
}

// CheckCall returns the hold that would stop call if it were added now, or nil. It
// takes no lock and writes nothing, so it still returns while another process blocks the store.
func (s *Session) CheckCall(ctx context.Context, call Call, intent Intent) (*Hold, error) {
	if err := intent.validate(); err != nil {
		return nil, err
	}
	tx := s.engine.Autocommit(ctx)
	row, _, err := s.engine.LoadPosition(tx)
	if err != nil {
		return nil, fmt.Errorf("read session %s: %w", s.Name(), err)
	}
	return findHold(tx, row, timeline.Entry{Session: row.ID, Point: row.Head, Call: timeline.Call(call), State: timeline.Planned}, intent)
}

// passGate sets call.Effect, or returns the *Hold that stops the call. It runs in the
// transaction that records the intent, so two related sessions cannot both pass.
func (tx *writerTx) passGate(call *timeline.Entry, intent Intent) error {
	hold, err := findHold(tx.Tx, tx.row, *call, intent)
	switch {
	case err != nil:
		return err
	case hold != nil && !intent.Approved.coversHold(hold):
		return hold
	case hold != nil:
		call.Effect = hold.effect
		if !intent.Tentative {
			return wrapStep("release the approved effects", tx.ReleaseEffects(call.Clears, time.Now()))
		}
		call.IfUnseen = hold.getCallState()
	case intent.Class == ClassExternal && call.Key == "":
		call.Effect = newEffect(call.Call, intent)
	}
	return nil
}

// newEffect returns the ledger's record of an external call. Each target is prefixed with the tool's name.
func newEffect(call timeline.Call, intent Intent) timeline.Effect {
	targets := convertSlice(intent.Targets, func(target string) string { return call.Tool + " " + target })
	if len(targets) == 0 {
		targets = []string{call.Tool}
	}
	return timeline.Effect{Key: timeline.Key(call), Targets: targets, Subagent: intent.Subagent}
}

// findHold returns the hold that stops call, or nil. A call that runs again after a crash has already passed the gate.
func findHold(tx store.Tx, row timeline.Session, call timeline.Entry, intent Intent) (*Hold, error) {
	if intent.Class != ClassExternal || call.State == timeline.Started {
		return nil, nil
	}
	call.Effect = newEffect(call.Call, intent)
	input, err := loadGateInput(tx, row, call, intent)
	if err != nil {
		return nil, fmt.Errorf("read the earlier effects: %w", err)
	}
	decision := timeline.Gate(input)
	if len(decision.Earlier) == 0 && !decision.Ask && !decision.DryRun {
		return nil, nil
	}
	hold := &Hold{MayAsk: !decision.DryRun, effect: call.Effect}
	hold.effect.Clears = convertSlice(decision.Earlier, func(earlier timeline.Entry) int64 { return earlier.ID })
	hold.Earlier, err = describeCalls(tx, decision.Earlier)
	return hold, err
}

func loadGateInput(tx store.Tx, row timeline.Session, call timeline.Entry, intent Intent) (input timeline.GateInput, err error) {
	input = timeline.GateInput{Call: call, Policy: timeline.EffectPolicy(intent.Effects), Now: time.Now()}
	input.Ledger, err = tx.EffectsBearingOn(row.Lineage, call.Targets)
	if err != nil {
		return input, err
	}
	input.Line, err = workspace.LoadLine(tx, row, row.Head, !row.Rewound, input.Ledger)
	if err != nil {
		return input, err
	}
	input.Line.CompactedAt = intent.CompactedAt
	if len(call.NonIdempotentTargets()) > 0 {
		input.Abandoned, err = workspace.ListAbandonedEffects(tx, row.Workspace, input.Now)
	}
	return input, err
}
