package timeline

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Key returns a call's idempotency key. It depends on the tool and on the arguments, and not on
// the call's id, the order of the arguments' fields or the space between them.
func Key(call Call) string {
	input := []byte(call.Input)
	decoder := json.NewDecoder(strings.NewReader(call.Input))
	decoder.UseNumber()
	var arguments any
	if decoder.Decode(&arguments) == nil && !decoder.More() {
		input, _ = json.Marshal(arguments) // What was decoded can be encoded.
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %s", call.Tool, input))
	return fmt.Sprintf("%x", sum[:16])
}

// EffectPolicy says what becomes of an external call that repeats no earlier effect.
type EffectPolicy string

// The policies. The zero value asks in a fork and allows elsewhere.
const (
	AllowEffects  EffectPolicy = "allow"
	AskEffects    EffectPolicy = "ask"
	DryRunEffects EffectPolicy = "dry-run"
)

// Validate returns an error unless p is one of the policies or empty.
func (p EffectPolicy) Validate() error {
	if !slices.Contains([]EffectPolicy{"", AllowEffects, AskEffects, DryRunEffects}, p) {
		return fmt.Errorf("effects takes allow, ask or dry-run, got %q", p)
	}
	return nil
}

// WorkspaceHoldDuration is how long an effect holds calls of unrelated sessions after its line was abandoned.
const WorkspaceHoldDuration = 24 * time.Hour

// Line is what the gate knows of the session that is about to make a call.
type Line struct {
	Session, Epoch int64
	Fork           bool
	// Replies holds the points on the line whose calls have been answered or are running.
	Replies map[int64]bool
	// CompactionPoint is the id of the line's latest compaction, or zero.
	CompactionPoint int64
	// CompactedAt is the time of the latest compaction by an agent that keeps its own conversation, or zero.
	CompactedAt time.Time
}

// Contains reports whether e was made on the line.
func (l Line) Contains(e Entry) bool { return e.Session == l.Session && l.Replies[e.Point] }

// isCompacted reports whether a summary has replaced the result of e, which is on the line.
func (l Line) isCompacted(e Entry) bool {
	return e.Point < l.CompactionPoint || e.Started.Before(l.CompactedAt)
}

// AbandonedEffect is an external call that a rewind or an undo took off its session's line.
type AbandonedEffect struct {
	Entry
	AbandonedAt time.Time
}

// GateInput is an external call and the history that decides whether it runs.
type GateInput struct {
	// Call needs its tool, input, key, targets and subagent.
	Call   Entry
	Policy EffectPolicy
	Line   Line
	// Ledger holds the external calls of the session and of its relatives, oldest first.
	Ledger []Entry
	// Abandoned holds the abandoned effects of any session of the workspace.
	Abandoned []AbandonedEffect
	Now       time.Time
}

// GateDecision is the gate's answer. The zero GateDecision lets the call go on to the ordinary permission rules.
type GateDecision struct {
	// Earlier lists the effects that the call would repeat, oldest first. Only the user can let it run.
	Earlier []Entry
	// Ask says that the user must be asked for another reason, and DryRun that the call is not to run at all.
	Ask, DryRun bool
}

// Gate decides whether an external call may run.
func Gate(in GateInput) GateDecision {
	cleared, known := map[int64]bool{}, map[string]bool{}
	for _, e := range in.Ledger {
		if in.Line.Contains(e) && e.isApproved() {
			for _, id := range e.Clears {
				cleared[id] = true
			}
			for _, target := range e.Targets {
				known[target] = true
			}
		}
	}
	repeated := map[int64]Entry{}
	for _, e := range in.Ledger {
		if in.repeatsInLineage(e) {
			repeated[e.ID] = e
		}
	}
	for _, e := range in.Abandoned {
		if in.repeatsInWorkspace(e) {
			repeated[e.ID] = e.Entry
		}
	}
	var decision GateDecision
	for _, id := range slices.Sorted(maps.Keys(repeated)) {
		if repeated[id].Happened() && !cleared[id] {
			decision.Earlier = append(decision.Earlier, repeated[id])
		}
	}
	if !in.hasUnusedAllowance() {
		isNew := slices.ContainsFunc(in.Call.Targets, func(t string) bool { return !known[t] })
		decision.Ask = in.Policy == AskEffects || in.Policy == "" && in.Line.Fork && isNew
		decision.DryRun = in.Policy == DryRunEffects
	}
	return decision
}

// repeatsInLineage reports whether the call acts on a target of e while the model does not have the result of e.
func (in GateInput) repeatsInLineage(e Entry) bool {
	isRunning := e.State == Started && e.Session == in.Line.Session && e.Epoch == in.Line.Epoch
	switch {
	case !intersects(e.Targets, in.Call.Targets):
		return false
	case !in.Line.Contains(e), e.Outcome() != Done && !isRunning:
		return true
	}
	isInOtherConversation := e.Parent != in.Call.Parent || e.Subagent != in.Call.Subagent
	return (in.Line.isCompacted(e) || isInOtherConversation) && isSameCall(e, in.Call) && len(e.NonIdempotentTargets()) > 0
}

// repeatsInWorkspace reports whether the call acts on a non-idempotent target of e while e holds the whole workspace.
func (in GateInput) repeatsInWorkspace(e AbandonedEffect) bool {
	isActive := in.Now.Sub(e.AbandonedAt) < WorkspaceHoldDuration && e.ReleasedAt.Before(e.AbandonedAt)
	return isActive && intersects(e.NonIdempotentTargets(), in.Call.NonIdempotentTargets())
}

// hasUnusedAllowance reports whether the user has allowed the same call on the line, and it has not run since.
func (in GateInput) hasUnusedAllowance() bool {
	for _, e := range slices.Backward(in.Ledger) {
		if in.Line.Contains(e) && (e.Allowed || e.Happened()) && isSameCall(e, in.Call) {
			return e.Allowed
		}
	}
	return false
}

// CanAllow reports whether allowing call would let it run: it was withheld on the line, and has not run there since.
func CanAllow(call Entry, ledger []Entry, line Line) bool {
	return call.State.Withheld() && line.Contains(call) && !slices.ContainsFunc(ledger, func(e Entry) bool {
		return e.ID > call.ID && line.Contains(e) && e.Happened() && isSameCall(e, call)
	})
}

// isSameCall reports whether two external calls have equal inputs, or run one command with different options, such as a timeout.
func isSameCall(a, b Entry) bool {
	if a.Key == b.Key {
		return true
	}
	if a.Tool != b.Tool || !slices.Equal(a.Targets, b.Targets) {
		return false
	}
	command := parseCommand(a.Input)
	return command != "" && command == parseCommand(b.Input)
}

// parseCommand returns the script in a shell tool's input. It is empty if input has a field that could change what the script does.
func parseCommand(input string) string {
	var fields struct {
		Command              string
		Timeout, Description json.RawMessage
	}
	decoder := json.NewDecoder(strings.NewReader(input))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&fields) != nil {
		return ""
	}
	return strings.TrimSpace(fields.Command)
}

func intersects(a, b []string) bool {
	return slices.ContainsFunc(a, func(target string) bool { return slices.Contains(b, target) })
}
