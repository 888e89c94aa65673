package cli

import (
	"context"
	"errors"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/app"
	"github.com/belay/belay/internal/render"
)

// The exit codes.
const (
	exitFailed          = 1
	exitUsage           = 2
	exitRefused         = 3
	exitParked          = 4
	exitCommandNotFound = 127
	exitInterrupted     = 130
)

// argumentError is a command line that the parser rejected.
type argumentError struct {
	error
	commandPath string
}

// commandNotFoundError means that the program given to belay exec cannot be run.
type commandNotFoundError struct{ error }

func newUsageError(format string, args ...any) error {
	return app.Errorf(belay.ErrInvalid, format, args...)
}

func getExitCode(ctx context.Context, err error) int {
	_, isArgumentError := errors.AsType[argumentError](err)
	_, isCommandNotFound := errors.AsType[commandNotFoundError](err)
	switch class := app.ClassifyError(err); {
	case isCommandNotFound:
		return exitCommandNotFound
	case isArgumentError, class == app.ClassInvalid:
		return exitUsage
	case ctx.Err() != nil, class == app.ClassAborted:
		return exitInterrupted
	case class == app.ClassRefused, class == app.ClassConflict, class == app.ClassHeld:
		return exitRefused
	case class == app.ClassParked:
		return exitParked
	}
	return exitFailed
}

// printError writes err to standard error. With --json it also writes an error object, unless the command has written JSON.
func printError(out *printer, err error, exitCode int) {
	message := app.DescribeError(err)
	view := struct {
		Type      string           `json:"type"`
		Error     string           `json:"error"`
		Code      int              `json:"code"`
		Conflicts []belay.PathNote `json:"conflicts,omitempty"`
	}{"error", message, exitCode, nil}
	if conflict, ok := errors.AsType[*belay.ConflictError](err); ok {
		view.Error, view.Conflicts = err.Error(), conflict.Conflicts
	}
	if rejected, ok := errors.AsType[argumentError](err); ok {
		message += "\nSee " + rejected.commandPath + " --help."
	}
	if out.isJSON && !out.stdout.hasJSON {
		_ = out.printJSON(view)
	}
	out.stdout.flush()
	out.stderr.printLine("%s %s", out.stderr.colorize(red, "belay:"), render.Safe(message))
}
