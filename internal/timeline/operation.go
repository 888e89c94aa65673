package timeline

import (
	"time"

	"github.com/belay/belay/internal/object"
)

// OperationKind names a command that rewrites a workspace's files or moves a session's head.
type OperationKind string

// The kinds of operation.
const (
	Restore OperationKind = "restore"
	Rewind  OperationKind = "rewind"
	Revert  OperationKind = "revert"
	Pick    OperationKind = "pick"
	Undo    OperationKind = "undo"
)

// OperationState says how an operation ended, if it has.
type OperationState string

// The states of an operation.
const (
	// Applying means that the plan is durable and the files may be half written.
	Applying OperationState = "applying"
	// Interrupted means that the plan was partly applied, and its files or HEAD have changed since.
	Interrupted OperationState = "interrupted"
	Applied     OperationState = "applied"
	// Undone means that the operation was reversed, or rolled back after an error.
	Undone OperationState = "undone"
)

// Operation is the journal of one restore, in the wide sense, and what an undo needs to reverse it.
type Operation struct {
	ID, Workspace int64
	// Number counts a workspace's operations from 1.
	Number int
	Kind   OperationKind
	// Subject names what the operation was aimed at, for people.
	Subject string
	State   OperationState
	// Saved is the point that holds the backup snapshot from before the first write.
	Saved int64
	Plan  []object.Change
	// Staged is what the index is to hold afterwards. Zero leaves it alone.
	Staged object.Hash
	MetadataUpdate
	Created time.Time
}

// MetadataUpdate is what an operation changes in the store once the files are written.
type MetadataUpdate struct {
	// Session, if not zero, moves from From to To.
	Session int64    `json:"session,omitempty"`
	From    Position `json:"from,omitzero"`
	To      Position `json:"to,omitzero"`
	// Owned says that the plan joins the session's own changes, so that a later rewind can cross it.
	Owned bool `json:"owned,omitempty"`
	// Notice is for the session's model, which is told nothing else of the operation.
	Notice string `json:"notice,omitempty"`
	// Prompt goes to the front of the session's queue.
	Prompt string `json:"prompt,omitempty"`
	// Fork, if not zero, has its pick base moved from OldBase to NewBase.
	Fork    int64       `json:"fork,omitempty"`
	OldBase object.Hash `json:"old_base,omitzero"`
	NewBase object.Hash `json:"new_base,omitzero"`
	// Reverses is the operation that this one undoes.
	Reverses int64 `json:"reverses,omitempty"`
	// AbandonedCalls replaces Session, From and To once the session is forgotten. It lists the effects that the move abandoned.
	AbandonedCalls []int64 `json:"abandoned_calls,omitempty"`
}
