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

// LedgerEntry is a tool call that was started or answered.
type LedgerEntry struct {
	// Point is the reply that requested it. For a session that has been forgotten, it is that session's name.
	Point string    `json:"point"`
	Tool  string    `json:"tool"`
	Input string    `json:"input"`
	Class Class     `json:"class,omitempty"`
	State CallState `json:"state"`
	Time  time.Time `json:"time,omitzero"`
	// Key, Targets and Result are set for an external call. Result is the start of what it returned.
	Key     string   `json:"key,omitempty"`
	Targets []string `json:"targets,omitempty"`
	Result  string   `json:"result,omitempty"`
	// Allowed is true if the user has released a call that was withheld.
	Allowed bool `json:"allowed,omitempty"`
	// Abandoned is true if the call's result is not in the session's conversation. Only Effects sets it.
	Abandoned bool `json:"abandoned,omitempty"`
}

func newLedgerEntry(call timeline.Entry, pointName string) LedgerEntry {
	entry := LedgerEntry{
		Point: pointName, Tool: call.Tool, Input: call.Input, Class: Class(call.Class), State: CallState(call.State), Time: call.Started,
		Key: call.Key, Targets: call.Targets, Result: call.Result, Allowed: call.Allowed,
	}
	if entry.Class == ClassExternal {
		entry.State = CallState(call.Outcome())
	}
	return entry
}

func (e LedgerEntry) String() string {
	text := fmt.Sprintf("%s %.300s at %s (%s)", e.Tool, e.Input, e.Point, e.State)
	if e.Result != "" {
		text += fmt.Sprintf(", which returned %.300q", e.Result)
	}
	return text
}

// describeCalls converts calls, which may be of several sessions, to ledger entries.
func describeCalls(tx store.Tx, calls []timeline.Entry) ([]LedgerEntry, error) {
	entries := make([]LedgerEntry, len(calls))
	for i, call := range calls {
		name, err := tx.SessionName(call.Session)
		if err != nil {
			return nil, fmt.Errorf("read the session of call %s: %w", call.Call.ID, err)
		}
		point, err := workspace.Optional(tx.Point(call.Point))
		if err != nil {
			return nil, fmt.Errorf("read the point of call %s: %w", call.Call.ID, err)
		}
		if point.ID != 0 {
			name = point.Name(name)
		}
		entries[i] = newLedgerEntry(call, name)
	}
	return entries, nil
}

// Ledger lists the session's calls on every line, oldest first. No rewind shortens it.
func (s *Session) Ledger(ctx context.Context) ([]LedgerEntry, error) {
	log, err := s.Log(ctx)
	ledger := []LedgerEntry{}
	for _, point := range log.Points {
		ledger = append(ledger, point.Calls...)
	}
	return ledger, err
}

// Effects lists the session's external calls on every line, oldest first. One that has not ended is Unknown.
func (s *Session) Effects(ctx context.Context) (effects []LedgerEntry, err error) {
	err = s.workspace.store.engine.DB.View(ctx, func(tx store.Tx) error {
		effects, err = s.loadEffects(tx)
		return err
	})
	return effects, err
}

func (s *Session) loadEffects(tx store.Tx) ([]LedgerEntry, error) {
	row, _, err := s.engine.LoadPosition(tx)
	if err != nil {
		return nil, err
	}
	calls, err := tx.Effects(row.Lineage)
	calls = slices.DeleteFunc(calls, func(call timeline.Entry) bool { return call.Session != row.ID })
	if err != nil || len(calls) == 0 {
		return []LedgerEntry{}, wrapStep("read the effects", err)
	}
	line, err := workspace.LoadLine(tx, row, row.Head, !row.Rewound, calls)
	if err != nil {
		return nil, fmt.Errorf("read the current line: %w", err)
	}
	effects, err := describeCalls(tx, calls)
	for i := range effects {
		effects[i].Abandoned = !line.Contains(calls[i])
	}
	return effects, err
}

// formatEffects lists effects for a message, newest first, and truncates a long list.
func formatEffects(effects []LedgerEntry) string {
	lines := convertSlice(effects, LedgerEntry.String)
	slices.Reverse(lines)
	return workspace.FormatList(lines)
}

// formatAbandonedEffectsNotice returns the notice of the effects that a rewind abandoned, or "" if there are none.
func formatAbandonedEffectsNotice(effects []LedgerEntry) string {
	if len(effects) == 0 {
		return ""
	}
	return "These calls acted outside the workspace in a part of the conversation that was taken back. Their effects remain, so do not repeat them: " +
		formatEffects(effects) + "."
}

// CompactionNotice returns the notice that a model needs after a compaction: the effects of the session and of its relatives,
// or "" if there are none. Compact queues it by itself; a harness that only observes an agent must deliver it.
func (s *Session) CompactionNotice(ctx context.Context) (string, error) {
	tx := s.engine.Autocommit(ctx)
	row, _, err := s.engine.LoadPosition(tx)
	if err != nil {
		return "", err
	}
	return buildCompactionNotice(tx, row)
}

func buildCompactionNotice(tx store.Tx, row timeline.Session) (string, error) {
	calls, err := tx.Effects(row.Lineage)
	if err != nil {
		return "", fmt.Errorf("read the effects: %w", err)
	}
	// formatEffects starts from the end and truncates, so the calls that are harmful to repeat go last.
	var idempotent, nonIdempotent []timeline.Entry
	for _, call := range calls {
		switch {
		case !call.Happened():
		case len(call.NonIdempotentTargets()) == 0:
			idempotent = append(idempotent, call)
		default:
			nonIdempotent = append(nonIdempotent, call)
		}
	}
	effects, err := describeCalls(tx, slices.Concat(idempotent, nonIdempotent))
	if err != nil || len(effects) == 0 {
		return "", err
	}
	return "The conversation was compacted. These calls had already acted outside the workspace, and their effects remain, " +
		"so do not repeat them unless the user asks for that: " + formatEffects(effects) + ".", nil
}

// ResolveEffect records the real outcome of one call whose outcome was unknown:
// Done, or Failed, so that it may be made again. The model is notified.
//
// key is the call's, or a prefix of it. Of several calls with that key it selects the latest, and the session's own
// before a relative's. KEY@POINT selects the one with that LedgerEntry.Point.
func (s *Session) ResolveEffect(ctx context.Context, key string, outcome CallState) (LedgerEntry, error) {
	if outcome != Done && outcome != Failed {
		return LedgerEntry{}, workspace.Errorf(ErrInvalid, "an effect is resolved as done or failed, not %q", outcome)
	}
	hasWriter, err := s.engine.HasWriter(ctx)
	if err != nil {
		return LedgerEntry{}, err
	}
	notice := "The user has checked, and this call had no effect: "
	if outcome == Done {
		notice = "The user has checked, and this call did take effect: "
	}
	return s.amendEffect(ctx, key, effectAmendment{
		event: EffectResolved, notice: notice, requirement: "with an unknown outcome",
		isEligible: func(call timeline.Entry, _ []timeline.Entry, line timeline.Line) bool {
			isRunning := hasWriter && call.State == timeline.Started && call.Session == s.engine.ID && call.Epoch == line.Epoch
			return call.Outcome() == timeline.Unknown && !isRunning
		},
		apply: func(_ store.Tx, call *timeline.Entry) error {
			call.Resolved = timeline.CallState(outcome)
			return nil
		},
	})
}

// AllowEffect releases one call that was held or made a dry run: if the model makes it again on this line, it runs
// once, whatever the EffectPolicy. The model is notified. key is as for ResolveEffect.
func (s *Session) AllowEffect(ctx context.Context, key string) (LedgerEntry, error) {
	return s.amendEffect(ctx, key, effectAmendment{
		event: EffectAllowed, requirement: "that was withheld on this line and has not run since",
		notice:     "The user now allows this call, which was not run. Make it again if it is still needed: ",
		isEligible: timeline.CanAllow,
		apply: func(tx store.Tx, call *timeline.Entry) error {
			call.Allowed = true
			return tx.ReleaseEffects(call.Clears, time.Now())
		},
	})
}

// effectAmendment is a change that the user makes to one entry of the ledger.
type effectAmendment struct {
	event EventType
	// notice is for the model, and precedes the call. requirement describes isEligible in an error message.
	notice, requirement string
	isEligible          func(call timeline.Entry, ledger []timeline.Entry, line timeline.Line) bool
	apply               func(store.Tx, *timeline.Entry) error
}

func (s *Session) amendEffect(ctx context.Context, selector string, amendment effectAmendment) (amended LedgerEntry, err error) {
	err = s.updateAsNonWriter(ctx, func(tx store.Tx, row *timeline.Session, _ timeline.Point) (Event, error) {
		call, point, err := selectEffect(tx, *row, selector, amendment)
		if err != nil {
			return Event{}, err
		}
		if err := amendment.apply(tx, &call); err != nil {
			return Event{}, err
		}
		if err := tx.SaveCall(call); err != nil {
			return Event{}, fmt.Errorf("store call %s: %w", call.Call.ID, err)
		}
		amended = newLedgerEntry(call, point)
		event := Event{Type: amendment.event, Tool: call.Tool, State: amended.State, Text: call.Key}
		return event, tx.AddNotice(s.engine.ID, fmt.Sprintf("%s%s %.500s", amendment.notice, call.Tool, call.Input))
	})
	return amended, err
}

// selectEffect returns the eligible call that selector, which is KEY or KEY@POINT, names in the session's lineage, and the name of its point.
func selectEffect(tx store.Tx, row timeline.Session, selector string, amendment effectAmendment) (call timeline.Entry, point string, err error) {
	ledger, err := tx.Effects(row.Lineage)
	if err != nil {
		return call, "", fmt.Errorf("read the effects: %w", err)
	}
	line, err := workspace.LoadLine(tx, row, row.Head, !row.Rewound, ledger)
	if err != nil {
		return call, "", fmt.Errorf("read the current line: %w", err)
	}
	keyPrefix, selectedPoint, hasPoint := strings.Cut(selector, "@")
	candidates := slices.DeleteFunc(slices.Clone(ledger), func(e timeline.Entry) bool {
		return keyPrefix == "" || !strings.HasPrefix(e.Key, keyPrefix) || !amendment.isEligible(e, ledger, line)
	})
	entries, err := describeCalls(tx, candidates)
	if err != nil {
		return call, "", err
	}
	for i, candidate := range candidates {
		switch {
		case hasPoint && entries[i].Point != selectedPoint && entries[i].Point != row.Name+"/"+selectedPoint:
		case call.ID != 0 && candidate.Key != call.Key:
			return call, "", workspace.Errorf(ErrInvalid, "several keys start with %q; give more of it", keyPrefix)
		case candidate.Session == row.ID || call.Session != row.ID:
			call, point = candidate, entries[i].Point
		}
	}
	if call.ID == 0 {
		return call, "", workspace.CauseEffectNotFound.For(row.Name).Errorf(ErrNotFound, "session %s has no effect %q %s", row.Name, selector, amendment.requirement)
	}
	return call, point, nil
}
