package belay

import (
	"errors"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/diff"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

// The kinds of error, for errors.Is. After any of the first five, nothing has changed.
var (
	// ErrNotFound means that no such session, point or file exists.
	ErrNotFound = store.ErrNotFound
	// ErrInvalid means that an argument is malformed, or a call is out of order.
	ErrInvalid = workspace.ErrInvalid
	// ErrRefused means that the call could lose changes or conflict with another process.
	ErrRefused = timeline.ErrRefused
	// ErrRunning is the refusal to change a workspace's files while a tool is running there. It matches ErrRefused.
	ErrRunning = workspace.ErrRunning
	// ErrNeedsSession means that a point's name, such as 3.2, is valid only within a session.
	ErrNeedsSession = errors.New("the point's name needs a session")
	// ErrFenced means that a newer writer has taken the session. The recorder is of no further use.
	ErrFenced = store.ErrFenced
	// ErrUnavailable means that a database server could not be reached. The failed write may still have been
	// committed, so close the recorder and continue from the state that a new one loads.
	ErrUnavailable = store.ErrUnavailable
	// ErrNewerFormat means that a later version of belay wrote the store.
	ErrNewerFormat = store.ErrNewerFormat
	// ErrDiskFull means that a capture was aborted to avoid filling the disk.
	ErrDiskFull = store.ErrDiskFull
	// ErrReadOnly means that the state directory cannot be written.
	ErrReadOnly = store.ErrReadOnly
	// ErrCorrupt means that stored data does not match its hash.
	ErrCorrupt = object.ErrCorrupt
)

// wrapStep prefixes err with the step that failed. It returns nil for nil.
func wrapStep(step string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", step, err)
}

// ConflictError is a refusal because some files cannot be merged. It matches ErrRefused.
type ConflictError struct {
	Conflicts []PathNote
}

func (e *ConflictError) Error() string {
	var text strings.Builder
	text.WriteString("nothing was changed, because these files cannot be merged:")
	for _, conflict := range e.Conflicts {
		fmt.Fprintf(&text, "\n  %s: %s", diff.QuotePath(conflict.Path), conflict.Reason)
	}
	return text.String()
}

// Unwrap returns ErrRefused.
func (e *ConflictError) Unwrap() error { return ErrRefused }

// Diagnosis identifies why a call failed, so that the caller can suggest a remedy. The messages of errors name no command or flag.
type Diagnosis struct {
	// Cause is empty if only the error's kind is known.
	Cause Cause
	// Subject names what the error concerns. Each cause documents it.
	Subject string
}

// DiagnoseError returns the diagnosis of err, which may wrap an error of this package. It is zero if there is none.
func DiagnoseError(err error) Diagnosis {
	diagnosis := workspace.DiagnoseError(err)
	return Diagnosis{Cause(diagnosis.Cause), diagnosis.Subject}
}

// Cause refines the kind of an error. Later versions may add causes.
type Cause string

// These causes match ErrNotFound.
const (
	// CauseSessionNotFound means that no session has the name Subject.
	CauseSessionNotFound = Cause(workspace.CauseSessionNotFound)
	// CauseNoSessions means that the workspace in the directory Subject has no session.
	CauseNoSessions = Cause(workspace.CauseNoSessions)
	// CauseNameNotFound means that Subject is not the name of a point, a session or a label.
	CauseNameNotFound = Cause(workspace.CauseNameNotFound)
	// CausePointNotFound means that the session Subject has no such point.
	CausePointNotFound = Cause(workspace.CausePointNotFound)
	// CauseTurnNotFound means that the session Subject has no such turn, or none on its current line.
	CauseTurnNotFound = Cause(workspace.CauseTurnNotFound)
	// CauseOperationNotFound means that no operation has the backup point Subject, such as saved/2.
	CauseOperationNotFound = Cause(workspace.CauseOperationNotFound)
	// CausePromptNotFound means that the prompt is not in the queue of the session Subject.
	CausePromptNotFound = Cause(workspace.CausePromptNotFound)
	// CauseEffectNotFound means that the session Subject has no eligible effect with the key.
	CauseEffectNotFound = Cause(workspace.CauseEffectNotFound)
)

// These causes match ErrInvalid.
const (
	// CauseForeignPoint means that the point Subject belongs to another session or to none. Restore accepts it.
	CauseForeignPoint = Cause(workspace.CauseForeignPoint)
	// CauseRootPath means that the path is the workspace's root directory Subject, where a path inside it is required.
	CauseRootPath = Cause(workspace.CauseRootPath)
)

// These causes match ErrRefused.
const (
	// CauseAmbiguousSession means that several sessions were recently active in the directory Subject.
	CauseAmbiguousSession = Cause(workspace.CauseAmbiguousSession)
	// CausePendingCalls means that the session Subject has tool calls without results.
	CausePendingCalls = Cause(workspace.CausePendingCalls)
	// CauseObservedToolRunning means that the session Subject, which has no writer, has a call whose end has not been reported.
	CauseObservedToolRunning = Cause(workspace.CauseObservedToolRunning)
	// CauseInterruptedOperation means that the operation that Subject describes needs Recover.
	CauseInterruptedOperation = Cause(workspace.CauseInterruptedOperation)
	// CauseConcurrentOperation means that another operation ran first in the directory Subject.
	CauseConcurrentOperation = Cause(workspace.CauseConcurrentOperation)
	// CauseAlreadyUndone means that the operation with the backup point Subject has been undone.
	CauseAlreadyUndone = Cause(workspace.CauseAlreadyUndone)
	// CauseIncompleteHistory means that change sets between the two points were pruned, imported or not captured. It has no Subject.
	CauseIncompleteHistory = Cause(workspace.CauseIncompleteHistory)
	// CauseNoSnapshot means that the rewind's target Subject has no snapshot. The scope ChatOnly needs none.
	CauseNoSnapshot = Cause(workspace.CauseNoSnapshot)
	// CauseHeadMoved means that HEAD has left the commit of the point Subject. MergeOptions.Force overrides it.
	CauseHeadMoved = Cause(workspace.CauseHeadMoved)
	// CauseHeadUnverified means that git cannot compare HEAD with the commit of the point Subject. MergeOptions.Force overrides it.
	CauseHeadUnverified = Cause(workspace.CauseHeadUnverified)
	// CauseNotAFork means that the session Subject is not a fork with its own directory.
	CauseNotAFork = Cause(workspace.CauseNotAFork)
	// CauseUnpickedChanges means that the fork Subject has changes that have not been picked.
	CauseUnpickedChanges = Cause(workspace.CauseUnpickedChanges)
	// CauseDirectoryNotEmpty means that the path Subject exists and is not an empty directory.
	CauseDirectoryNotEmpty = Cause(workspace.CauseDirectoryNotEmpty)
	// CauseSessionMoving means that a push or a pull of the session Subject has not finished.
	CauseSessionMoving = Cause(workspace.CauseSessionMoving)
	// CauseSessionMoved means that the session Subject is in another store.
	CauseSessionMoved = Cause(workspace.CauseSessionMoved)
	// CauseNameConflict means that the transfer's destination has a different or diverged session named Subject.
	CauseNameConflict = Cause(workspace.CauseNameConflict)
)

// These causes accompany an error of the file system or the database.
const (
	// CauseUnfinishedWrite means that an operation of the kind Subject could be neither finished nor rolled back. Opening the workspace retries it.
	CauseUnfinishedWrite = Cause(workspace.CauseUnfinishedWrite)
	// CauseMarkFailed means that GC could not list the reachable objects, and deleted none. It has no Subject.
	CauseMarkFailed = Cause(workspace.CauseMarkFailed)
)
