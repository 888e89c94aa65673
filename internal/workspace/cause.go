package workspace

import "errors"

// Cause identifies a failure for which an interface can suggest a remedy.
type Cause string

// The causes. The root package exports and documents them.
const (
	CauseSessionNotFound      Cause = "session-not-found"
	CauseNoSessions           Cause = "no-sessions"
	CauseNameNotFound         Cause = "name-not-found"
	CausePointNotFound        Cause = "point-not-found"
	CauseTurnNotFound         Cause = "turn-not-found"
	CauseOperationNotFound    Cause = "operation-not-found"
	CausePromptNotFound       Cause = "prompt-not-found"
	CauseEffectNotFound       Cause = "effect-not-found"
	CauseForeignPoint         Cause = "foreign-point"
	CauseRootPath             Cause = "root-path"
	CauseAmbiguousSession     Cause = "ambiguous-session"
	CausePendingCalls         Cause = "pending-calls"
	CauseObservedToolRunning  Cause = "observed-tool-running"
	CauseInterruptedOperation Cause = "interrupted-operation"
	CauseConcurrentOperation  Cause = "concurrent-operation"
	CauseAlreadyUndone        Cause = "already-undone"
	CauseIncompleteHistory    Cause = "incomplete-history"
	CauseNoSnapshot           Cause = "no-snapshot"
	CauseHeadMoved            Cause = "head-moved"
	CauseHeadUnverified       Cause = "head-unverified"
	CauseNotAFork             Cause = "not-a-fork"
	CauseUnpickedChanges      Cause = "unpicked-changes"
	CauseDirectoryNotEmpty    Cause = "directory-not-empty"
	CauseSessionMoving        Cause = "session-moving"
	CauseSessionMoved         Cause = "session-moved"
	CauseNameConflict         Cause = "name-conflict"
	CauseUnfinishedWrite      Cause = "unfinished-write"
	CauseMarkFailed           Cause = "mark-failed"
)

// Diagnosis is the cause of an error, and the name of the session, point or path that it concerns.
type Diagnosis struct {
	Cause   Cause
	Subject string
}

// For returns the diagnosis with cause c and the given subject.
func (c Cause) For(subject string) Diagnosis { return Diagnosis{c, subject} }

// diagnosedError adds a Diagnosis to an error, and leaves its message unchanged.
type diagnosedError struct {
	error
	diagnosis Diagnosis
}

func (e *diagnosedError) Unwrap() error { return e.error }

// Wrap attaches d to err, which must not be nil.
func (d Diagnosis) Wrap(err error) error { return &diagnosedError{err, d} }

// Errorf is the function Errorf, with d attached to the result.
func (d Diagnosis) Errorf(kind error, format string, args ...any) error {
	return d.Wrap(Errorf(kind, format, args...))
}

// DescribeNotFound is the function DescribeNotFound, with d attached to an error that it describes.
func (d Diagnosis) DescribeNotFound(err error, format string, args ...any) error {
	if described := DescribeNotFound(err, format, args...); !errors.Is(err, described) {
		return d.Wrap(described)
	}
	return err
}

// DiagnoseError returns the first diagnosis in the tree of err, or the zero value.
func DiagnoseError(err error) Diagnosis {
	if diagnosed, ok := errors.AsType[*diagnosedError](err); ok {
		return diagnosed.diagnosis
	}
	return Diagnosis{}
}
