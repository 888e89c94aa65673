package store

import (
	"github.com/belay/belay/internal/timeline"
)

var operations = table[timeline.Operation]{
	"operations", "workspace, number, kind, subject, state, saved, staged, sequel, created, plan",
	func(o *timeline.Operation) (*int64, []any) {
		return &o.ID, []any{
			&o.Workspace, &o.Number, &o.Kind, (*text)(&o.Subject), &o.State, &o.Saved, &o.Staged, asJSON(&o.MetadataUpdate),
			(*instant)(&o.Created), (*changeList)(&o.Plan),
		}
	},
}

// Operation returns the workspace's operation with that number.
func (tx Tx) Operation(workspace int64, number int) (timeline.Operation, error) {
	return operations.one(tx, `WHERE workspace = $1 AND number = $2`, workspace, number)
}

// OperationByID returns the operation with that id.
func (tx Tx) OperationByID(id int64) (timeline.Operation, error) { return operations.get(tx, id) }

// Operations lists a workspace's operations, newest first.
func (tx Tx) Operations(workspace int64) ([]timeline.Operation, error) {
	return operations.all(tx, `WHERE workspace = $1 ORDER BY number DESC`, workspace)
}

// Unfinished returns the workspace's latest operation that is being applied or was interrupted.
func (tx Tx) Unfinished(workspace int64) (timeline.Operation, error) {
	return operations.one(tx, `WHERE workspace = $1 AND state IN ('applying', 'interrupted') ORDER BY number DESC`, workspace)
}

// Undoable returns the workspace's latest operation that stands and is not itself an undo.
func (tx Tx) Undoable(workspace int64) (timeline.Operation, error) {
	return operations.one(tx, `WHERE workspace = $1 AND state <> $2 AND kind <> $3 ORDER BY number DESC`, workspace, timeline.Undone, timeline.Undo)
}

// NextOperation returns the number for a workspace's next operation.
func (tx Tx) NextOperation(workspace int64) (int, error) {
	return scalar[int](tx, `SELECT coalesce(max(number), 0) + 1 FROM operations WHERE workspace = $1`, workspace)
}

// AddOperation inserts o and sets its id.
func (tx Tx) AddOperation(o *timeline.Operation) error { return operations.insert(tx, o) }

// SaveOperation replaces an operation's plan, staging and metadata update.
func (tx Tx) SaveOperation(o timeline.Operation) error {
	return tx.exec(`UPDATE operations SET plan = $2, staged = $3, sequel = $4 WHERE id = $1`, o.ID, (*changeList)(&o.Plan), o.Staged, asJSON(&o.MetadataUpdate))
}

// SetOperationState records how an operation stands.
func (tx Tx) SetOperationState(id int64, state timeline.OperationState) error {
	return tx.exec(`UPDATE operations SET state = $2 WHERE id = $1`, id, state)
}
