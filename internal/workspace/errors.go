package workspace

import (
	"errors"
	"fmt"
	"strings"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/timeline"
)

// The error kinds, which the root package exports.
var (
	ErrNotFound = store.ErrNotFound
	ErrInvalid  = errors.New("invalid request")
	ErrRefused  = timeline.ErrRefused
	ErrRunning  = fmt.Errorf("%w: a tool is running", ErrRefused)
	ErrFenced   = store.ErrFenced
)

// kindError has a message of its own and matches one of the kinds.
type kindError struct {
	kind    error
	message string
}

func (e kindError) Error() string { return e.message }

func (e kindError) Unwrap() error { return e.kind }

// Errorf returns an error that matches kind and has only the formatted message.
func Errorf(kind error, format string, args ...any) error {
	return kindError{kind, fmt.Sprintf(format, args...)}
}

// DescribeNotFound gives a bare ErrNotFound the formatted message, and returns any other err unchanged.
func DescribeNotFound(err error, format string, args ...any) error {
	if _, isDescribed := errors.AsType[kindError](err); !isDescribed && errors.Is(err, ErrNotFound) {
		return Errorf(ErrNotFound, format, args...)
	}
	return err
}

// Optional treats ErrNotFound as the zero value.
func Optional[T any](value T, err error) (T, error) {
	if errors.Is(err, ErrNotFound) {
		err = nil
	}
	return value, err
}

// FormatList joins the first 20 names for a message, and counts the rest.
func FormatList(names []string) string {
	const maxNameCount = 20
	if len(names) <= maxNameCount {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNameCount], ", "), len(names)-maxNameCount)
}

// WrapInvalid makes a validation error match ErrInvalid. It returns nil for nil.
func WrapInvalid(err error) error {
	if err == nil {
		return nil
	}
	return Errorf(ErrInvalid, "%v", err)
}
