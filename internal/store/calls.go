package store

import (
	"errors"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/timeline"
)

var calls = table[timeline.Entry]{
	"calls", "session, point, parent, tail, tokens, effect, call_id, tool, state, class, repeatable, reach, paths, epoch, process, started, ended, input",
	func(e *timeline.Entry) (*int64, []any) {
		return &e.ID, []any{
			&e.Session, &e.Point, &e.Parent, &e.Tail, asJSON(&e.Usage), asJSON(&e.Effect),
			(*text)(&e.Call.ID), (*text)(&e.Tool), &e.State, &e.Class, &e.Repeatable,
			&e.AttributionScope, asJSON(&e.Paths), &e.Epoch, &e.Process, (*instant)(&e.Started), (*instant)(&e.Ended), (*packed)(&e.Input),
		}
	},
}

// AddCall inserts e and sets its id.
func (tx Tx) AddCall(e *timeline.Entry) error { return calls.insert(tx, e) }

// SaveCall stores a call's intent or outcome.
func (tx Tx) SaveCall(e timeline.Entry) error {
	return tx.exec(`UPDATE calls SET state = $2, class = $3, repeatable = $4, reach = $5, paths = $6, started = $7, ended = $8, epoch = $9,
		tail = $10, tokens = $11, effect = $12, process = $13 WHERE id = $1`,
		e.ID, e.State, e.Class, e.Repeatable, e.AttributionScope, asJSON(&e.Paths), (*instant)(&e.Started), (*instant)(&e.Ended), e.Epoch,
		e.Tail, asJSON(&e.Usage), asJSON(&e.Effect), e.Process)
}

// CallsAt lists the calls that the reply at a point asked for, in order.
func (tx Tx) CallsAt(session, point int64) ([]timeline.Entry, error) {
	return tx.CallsUnder(session, point, 0)
}

// CallsUnder lists the calls that the subagent of the call parent has asked for, in order.
func (tx Tx) CallsUnder(session, point, parent int64) ([]timeline.Entry, error) {
	return calls.all(tx, `WHERE session = $1 AND point = $2 AND parent = $3 ORDER BY id`, session, point, parent)
}

// Calls lists all of a session's calls, on every line, in order.
func (tx Tx) Calls(session int64) ([]timeline.Entry, error) {
	return calls.all(tx, `WHERE session = $1 ORDER BY id`, session)
}

// Effects lists the external calls of all the sessions of a lineage, forgotten ones too, in order.
func (tx Tx) Effects(lineage int64) ([]timeline.Entry, error) {
	return calls.all(tx, `WHERE class = 'external' AND session IN (SELECT id FROM sessions WHERE lineage = $1) ORDER BY id`, lineage)
}

// EffectsBearingOn is Effects less calls that have none of the targets, and let no other be repeated.
func (tx Tx) EffectsBearingOn(lineage int64, targets []string) ([]timeline.Entry, error) {
	const maxTargets = 8
	if len(targets) > maxTargets {
		return tx.Effects(lineage)
	}
	mentions := `position($%d IN effect) > 0`
	if tx.db.sqlite {
		mentions = `instr(effect, $%d) > 0`
	}
	conditions, args := []string{fmt.Sprintf(mentions, 2)}, []any{lineage, []byte(`"clears":`)}
	for i := range targets {
		conditions, args = append(conditions, fmt.Sprintf(mentions, len(args)+1)), append(args, asJSON(&targets[i]))
	}
	return calls.all(tx, `WHERE class = 'external' AND session IN (SELECT id FROM sessions WHERE lineage = $1)
		AND (`+strings.Join(conditions, " OR ")+`) ORDER BY id`, args...)
}

// OpenWindows lists the calls in a workspace whose windows are open.
func (tx Tx) OpenWindows(workspace int64) ([]timeline.Entry, error) {
	return calls.all(tx, `WHERE reach > 0 AND EXISTS (SELECT 1 FROM sessions s WHERE s.id = calls.session AND s.workspace = $1)`, workspace)
}

// CloseWindow ends a call's claim on changes, and leaves its state as it is.
func (tx Tx) CloseWindow(call int64) error {
	if tx.locked != nil {
		session, err := scalar[int64](tx, `SELECT coalesce(max(session), 0) FROM calls WHERE id = $1`, call)
		if err = errors.Join(err, tx.lockSession(session)); err != nil {
			return err
		}
	}
	return tx.exec(`UPDATE calls SET reach = 0 WHERE id = $1`, call)
}
