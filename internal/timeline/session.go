package timeline

import (
	"time"

	"github.com/belay/belay/internal/object"
)

// Workspace is a directory whose files are recorded.
type Workspace struct {
	ID   int64
	Path string
	// Identity distinguishes the root directory from every other, so that it is known again after a move. It may be empty.
	Identity string
	// Namespace is shared by a workspace, its linked worktrees and its forks. Session names are unique within it.
	Namespace string
	// Pinned says that the directory was a repository's root or a fork, and so stays a workspace inside another repository.
	Pinned bool
	// WorkspaceState is the last known state. The next capture's changes are counted from it.
	WorkspaceState
	// Merging is the other side of a merge that was under way then.
	Merging string
	// Scanned is the tree of the last scan, which the stat cache must match.
	Scanned  object.Hash
	Captured time.Time
	// Roams says that the workspace has no path: its files are in the store, and in a directory only where its session runs.
	Roams bool
	// Epoch grows whenever a roaming workspace gets a new directory, or is changed without one.
	Epoch int64
}

// Position is where a session stands. A rewind replaces it, and an undo puts it back.
type Position struct {
	Head int64 `json:"head"`
	// Tail is the conversation's last message, which may be newer than the head.
	Tail int64 `json:"tail"`
	// ChangeSet is the last of the session's own changes that the files hold.
	ChangeSet int64 `json:"work"`
	// Rewound says that the head was reached by going back or by a fork, so its calls are not under way.
	Rewound bool `json:"rewound"`
}

// Session is one conversation in one workspace.
type Session struct {
	ID, Workspace   int64
	Namespace, Name string
	// Agent names the harness, which alone can read the messages and the settings.
	Agent    string
	Settings []byte
	// Epoch grows with each new writer. A write under an older one is refused.
	Epoch int64
	// Holder describes a writer that may stay for long. It means nothing unless the session's lock is held.
	Holder string
	Position
	// Turns is the highest turn number used.
	Turns int
	// Paused says that no turn starts from the queue, because of a rewind or an error.
	Paused bool
	// Batch says that the queue started the latest turn, and not the user.
	Batch bool
	// Aborting is the turn that the user has asked to stop, until it has stopped.
	Aborting int
	// EndedAt is the last message of a turn that ended with no final reply.
	EndedAt int64
	Wait    *Wait
	// Lineage is the session from which this one and all its relatives were forked, or else this one.
	// A session that is started in a fork's directory is a relative too.
	Lineage int64
	// Origin is the point that the session was forked from.
	Origin int64
	// PickInto is the workspace that a fork with its own directory came from.
	PickInto int64
	// PickBase is the fork's tree as of the last pick, or else the fork point.
	PickBase        object.Hash
	Created, Active time.Time
}

// Event is something that happened in a session. Fields that do not apply to its type are empty.
type Event struct {
	// Seq numbers a session's stored events from 1. It is zero for one that is only shown live.
	Seq     int64     `json:"seq,omitempty"`
	Type    EventType `json:"type"`
	Time    time.Time `json:"time"`
	Session string    `json:"session"`
	Point   string    `json:"point,omitempty"`
	CallID  string    `json:"call_id,omitempty"`
	Tool    string    `json:"tool,omitempty"`
	// Parent is the id of the call whose subagent the event comes from.
	Parent string `json:"parent,omitempty"`
	// State is a finished call's.
	State CallState `json:"state,omitempty"`
	// Prompt is the id of a prompt in the queue.
	Prompt int64 `json:"prompt,omitempty"`
	// Text is cut to its first kilobyte in the store, where the messages hold the whole.
	Text   string `json:"text,omitempty"`
	Failed bool   `json:"failed,omitempty"`
	Usage  *Usage `json:"usage,omitempty"`
}

// EventType names a kind of event, such as run.started.
type EventType string

// Notice is something that a model must be told because it cannot see it.
type Notice struct {
	ID   int64
	Text string
}
