package app

import (
	"fmt"
	"io"
	"testing"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
)

func TestClassifyErrorUnwraps(t *testing.T) {
	for expected, errs := range map[ErrorClass][]error{
		ClassFailed:      {io.EOF},
		ClassInvalid:     {belay.ErrInvalid, belay.ErrNeedsSession, Errorf(belay.ErrInvalid, "%w", io.EOF)},
		ClassNotFound:    {belay.ErrNotFound},
		ClassRefused:     {belay.ErrRefused, belay.ErrRunning},
		ClassConflict:    {&belay.ConflictError{}},
		ClassFenced:      {belay.ErrFenced},
		ClassUnavailable: {belay.ErrUnavailable},
		ClassAborted:     {agent.ErrAborted},
		ClassParked:      {agent.ErrParked},
	} {
		for _, err := range errs {
			if class := ClassifyError(fmt.Errorf("step: %w", err)); class != expected {
				t.Errorf("%v: got class %d, expected %d", err, class, expected)
			}
		}
	}
}
