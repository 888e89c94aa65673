package app

import (
	"context"
	"errors"
	"fmt"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
)

// ErrorClass is the category of an error. Each interface maps it to an exit code, an HTTP status or an RPC code.
type ErrorClass int

// The error classes. ClassConflict and ClassHeld are special cases of ClassRefused.
const (
	ClassFailed ErrorClass = iota
	ClassInvalid
	ClassNotFound
	ClassRefused
	ClassConflict
	ClassHeld
	ClassFenced
	ClassUnavailable
	ClassAborted
	ClassParked
)

// ClassifyError returns the class of err, which is ClassFailed if no other applies.
func ClassifyError(err error) ErrorClass {
	_, isConflict := errors.AsType[*belay.ConflictError](err)
	_, isHeld := errors.AsType[*belay.Hold](err)
	switch {
	case isConflict:
		return ClassConflict
	case isHeld:
		return ClassHeld
	case errors.Is(err, belay.ErrFenced):
		return ClassFenced
	case errors.Is(err, belay.ErrUnavailable):
		return ClassUnavailable
	case errors.Is(err, agent.ErrAborted):
		return ClassAborted
	case errors.Is(err, belay.ErrRefused):
		return ClassRefused
	case errors.Is(err, belay.ErrInvalid), errors.Is(err, belay.ErrNeedsSession):
		return ClassInvalid
	case errors.Is(err, agent.ErrParked):
		return ClassParked
	case errors.Is(err, belay.ErrNotFound):
		return ClassNotFound
	}
	return ClassFailed
}

// DescribeError returns the message of err, followed by its hint on a new line if it has one.
func DescribeError(err error) string {
	if errors.Is(err, context.Canceled) {
		return "interrupted"
	}
	if hint := GetHint(err); hint != "" {
		return err.Error() + "\n" + hint
	}
	return err.Error()
}

// kindError matches kind, a sentinel error of the library, and adds nothing to the message of cause.
type kindError struct{ kind, cause error }

func (e kindError) Error() string   { return e.cause.Error() }
func (e kindError) Unwrap() []error { return []error{e.kind, e.cause} }

// Errorf is fmt.Errorf for an error that also matches kind, such as belay.ErrInvalid.
func Errorf(kind error, format string, args ...any) error {
	return kindError{kind, fmt.Errorf(format, args...)}
}
