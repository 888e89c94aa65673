// Package timeline holds the types of a session's history, and its rules as pure functions.
package timeline

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/belay/belay/internal/object"
)

// Phase says at which moment a point was taken.
type Phase string

// The phases. The letters of the two that belong to a step end its points' names.
const (
	TurnStart Phase = "start"
	Replied   Phase = "a"
	Finished  Phase = "b"
	// Saved is a backup snapshot that a restore saved. It belongs to no session, and its Turn is the operation's number.
	Saved Phase = "saved"
)

// SavedSession stands in for the session's name in the name of a backup snapshot.
const SavedSession = "saved"

// Head is where a repository's HEAD stands. Both fields are empty outside git.
type Head struct {
	// Commit is empty on a branch with no commit yet.
	Commit string `json:"Commit"`
	// Branch is a full ref name, and empty when HEAD is detached.
	Branch string `json:"Branch"`
}

// WorkspaceState is the state of a workspace at one moment.
type WorkspaceState struct {
	// Tree is zero if the session has no workspace, or the snapshot was dropped or never taken.
	Tree object.Hash `json:"Tree"`
	// Staged is the tree of what differs between HEAD and the index, or zero if that was not recorded.
	Staged object.Hash `json:"Staged"`
	Head   Head        `json:"Head"`
}

// Point is an immutable save point. Only its label can change, and its snapshot can be dropped.
type Point struct {
	ID        int64 `json:"ID"`
	Workspace int64 `json:"Workspace"`
	Session   int64 `json:"Session"`
	Parent    int64 `json:"Parent"`
	Turn      int   `json:"Turn"`
	Step      int   `json:"Step"`
	Phase     Phase `json:"Phase"`
	WorkspaceState
	// Message and Work are the ends of two linked lists: the conversation, and the session's own changes.
	Message   int64 `json:"Message"`
	ChangeSet int64 `json:"Work"`
	// Opening is the message that began the turn, at a turn's start. It comes just after Message.
	Opening int64 `json:"Opening"`
	// Manual marks the start of a turn with no prompt, after which every change is the session's.
	Manual bool `json:"Manual"`
	// Final marks a point after which the turn needs no further reply.
	Final bool `json:"Final"`
	// Knows says how much of the workspace the snapshot speaks for.
	Knows Knowledge `json:"Knows"`
	// Compacted marks a point whose conversation is a summary of its parent's.
	Compacted bool      `json:"Compacted"`
	Prompt    string    `json:"Prompt"`
	Label     string    `json:"Label"`
	Usage     Usage     `json:"Usage"`
	Changed   Changed   `json:"Changed"`
	Created   time.Time `json:"Created"`
}

// Knowledge says how much of a workspace a snapshot speaks for. The values are stored.
type Knowledge int

// The extents of knowledge. A snapshot made from a stash knows nothing of ignored files or empty directories,
// nor of any permission but a file's being executable.
const (
	Everything Knowledge = iota
	TrackedAndUntracked
	TrackedOnly
)

// Changed sums up the files that differ from a point's parent.
type Changed struct {
	Count int `json:"count"`
	// Paths holds the first few of them.
	Paths []string `json:"paths"`
}

// Summarize counts the changes to files and links.
func Summarize(changes []object.Change) Changed {
	const maxPaths = 20
	summary := Changed{Paths: []string{}}
	for _, change := range changes {
		if !change.TouchesContent() {
			continue
		}
		if summary.Count++; summary.Count <= maxPaths {
			summary.Paths = append(summary.Paths, change.Path)
		}
	}
	return summary
}

// Name returns the point's full name, such as fix/3 or fix/3.2b.
func (p Point) Name(session string) string {
	switch p.Phase {
	case Saved:
		return fmt.Sprintf("%s/%d", SavedSession, p.Turn)
	case TurnStart:
		return fmt.Sprintf("%s/%d", session, p.Turn)
	}
	return fmt.Sprintf("%s/%d.%d%s", session, p.Turn, p.Step, p.Phase)
}

// Address is a parsed point name of the form [SESSION/]TURN[.STEP[a|b]] or [SESSION/]TURN.end.
type Address struct {
	Session    string
	Turn, Step int
	// Phase is empty for the last point of the step, or of the turn if Step is zero.
	Phase Phase
}

var addressForm = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:([^/]+)/)?(\d{1,9})(?:\.(end)|\.([1-9]\d{0,8})([ab]?))?$`)
})

// ParseAddress reports false for anything else, which may still be a session's name or a label.
func ParseAddress(text string) (Address, bool) {
	parts := addressForm().FindStringSubmatch(text)
	if parts == nil {
		return Address{}, false
	}
	address := Address{Session: parts[1], Phase: Phase(parts[5])}
	address.Turn, _ = strconv.Atoi(parts[2])
	address.Step, _ = strconv.Atoi(parts[4])
	if parts[3] == "" && parts[4] == "" {
		address.Phase = TurnStart
	}
	return address, true
}

// MaxNameLength bounds a session's name, which becomes part of a ref's path.
const MaxNameLength = 40

// CheckLabel returns an error unless label can be a point's.
func CheckLabel(label string) error {
	const maxLabelBytes = 500
	if _, isAddress := ParseAddress(label); isAddress {
		return fmt.Errorf("%q cannot be a label, since it reads as a point's own name", label)
	}
	if len(label) > maxLabelBytes {
		return fmt.Errorf("a label can be at most %d bytes long", maxLabelBytes)
	}
	return nil
}

// CheckName returns an error unless name can be a session's.
func CheckName(name string) error {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	if name == "" || len(name) > MaxNameLength || !strings.Contains(letters, name[:1]) || strings.Trim(name, letters+"0123456789-_") != "" {
		return fmt.Errorf("%q cannot name a session: start with a letter, and use at most %d ASCII letters, digits, - and _", name, MaxNameLength)
	}
	if strings.EqualFold(name, SavedSession) {
		return fmt.Errorf("%q cannot name a session: it is reserved for backup snapshots", name)
	}
	return nil
}
