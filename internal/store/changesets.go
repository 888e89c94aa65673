package store

import "github.com/belay/belay/internal/timeline"

var changeSets = table[timeline.ChangeSet]{
	"works", "session, previous, call, basis, thinned, changes",
	func(w *timeline.ChangeSet) (*int64, []any) {
		return &w.ID, []any{&w.Session, &w.Previous, &w.Call, &w.Attribution, &w.Pruned, (*changeList)(&w.Changes)}
	},
}

// AppendChangeSet puts w at the end of its session's own changes. The caller holds the
// workspace's lock, which guards that list; it need not be the session's writer.
func (tx Tx) AppendChangeSet(w *timeline.ChangeSet) (err error) {
	if err := tx.lockSession(w.Session); err != nil {
		return err
	}
	if w.Previous, err = scalar[int64](tx, `SELECT work FROM sessions WHERE id = $1`, w.Session); err != nil {
		return err
	}
	if err := changeSets.insert(tx, w); err != nil {
		return err
	}
	return tx.exec(`UPDATE sessions SET work = $2 WHERE id = $1`, w.Session, w.ID)
}

// ListChangeSetsBetween walks back from two change sets to where their lists meet,
// and returns what lies on each side of that, newest first.
func (tx Tx) ListChangeSetsBetween(from, to int64) (undo, redo []timeline.ChangeSet, err error) {
	for from != to {
		// A change set's id is above that of every change set before it.
		id, side := &from, &undo
		if to > from {
			id, side = &to, &redo
		}
		changeSet, err := changeSets.get(tx, *id)
		if err != nil {
			return nil, nil, err
		}
		*id, *side = changeSet.Previous, append(*side, changeSet)
	}
	return undo, redo, nil
}
