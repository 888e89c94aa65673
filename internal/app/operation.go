package app

import (
	"context"
	"errors"
	"fmt"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/hooks"
)

// RewindOptions configure Host.Rewind.
type RewindOptions struct {
	belay.RewindOptions
	// Runner configures the built-in agent. It is used only if Prompt is set.
	Runner RunnerOptions
}

// SessionResult is the result of an operation on a session.
type SessionResult struct {
	belay.Result
	// Info is the state of the session after the operation.
	Info   belay.SessionInfo
	Resume Command
	// Runner is set if a rewind has queued a replacement prompt for the built-in agent. The caller runs it with RunOne.
	Runner *Runner
}

// Rewind rewinds a built-in or hooked session. If opts.Prompt needs a runner that cannot be built, it changes nothing.
func (h *Host) Rewind(ctx context.Context, session *belay.Session, opts RewindOptions) (out SessionResult, err error) {
	hooked, err := hooks.AsRecorded(ctx, h.Dir(), session)
	if err != nil {
		return out, err
	}
	if hooked == nil && opts.Prompt != "" {
		if out.Runner, err = h.NewRunner(ctx, session.Workspace(), session, opts.Runner); err != nil {
			return out, err
		}
	}
	var continuation hooks.Continuation
	out.Result, err = h.retryAfterCatchUp(ctx, session.Workspace(), func() (result belay.Result, err error) {
		if hooked == nil {
			return session.Rewind(ctx, opts.RewindOptions)
		}
		result, continuation, err = hooked.Rewind(ctx, opts.RewindOptions)
		return result, err
	})
	if err != nil {
		return out, err
	}
	if opts.DryRun {
		out.Runner = nil
	}
	out.Info, err = session.Info(ctx)
	out.Resume = getResumeCommand(out.Info, continuation)
	return out, err
}

// Revert reverses the changes of the turn that starts at point, and keeps those of later turns.
func (h *Host) Revert(ctx context.Context, session *belay.Session, point belay.Point, opts belay.MergeOptions) (out SessionResult, err error) {
	if point.Step != 0 {
		return out, Errorf(belay.ErrInvalid, "revert takes a whole turn, such as %d, and %s is a step", point.Turn, point.ID)
	}
	out.Result, err = h.retryAfterCatchUp(ctx, session.Workspace(), func() (belay.Result, error) { return session.Revert(ctx, point.Turn, opts) })
	if err != nil {
		return out, err
	}
	out.Info, err = session.Info(ctx)
	out.Resume = getResumeCommand(out.Info, hooks.Continuation{})
	return out, err
}

// Restore replaces the files of workspace with those of point.
func (h *Host) Restore(ctx context.Context, workspace *belay.Workspace, point belay.Point, opts belay.RestoreOptions) (belay.Result, error) {
	return h.retryAfterCatchUp(ctx, workspace, func() (belay.Result, error) { return workspace.Restore(ctx, point, opts) })
}

// Undo reverses the operation with the given number, or the latest one that has not been undone if number is 0.
func (h *Host) Undo(ctx context.Context, workspace *belay.Workspace, number int, opts belay.MergeOptions) (belay.Result, error) {
	return h.retryAfterCatchUp(ctx, workspace, func() (belay.Result, error) { return workspace.Undo(ctx, number, opts) })
}

// Pick merges the changes of fork into its origin. workspace is any workspace of the same namespace.
func (h *Host) Pick(ctx context.Context, workspace *belay.Workspace, fork *belay.Session, opts belay.MergeOptions) (belay.Result, error) {
	return h.retryAfterCatchUp(ctx, workspace, func() (belay.Result, error) { return fork.Pick(ctx, opts) })
}

// retryAfterCatchUp calls operate. After ErrRunning it catches up on the unfinished hooked sessions and calls operate
// once more: no hook fires for a call that the user denied, so such a call only appears to be running.
func (h *Host) retryAfterCatchUp(ctx context.Context, workspace *belay.Workspace, operate func() (belay.Result, error)) (belay.Result, error) {
	result, err := operate()
	if !errors.Is(err, belay.ErrRunning) {
		return result, err
	}
	infos, err := workspace.Sessions(ctx)
	if err != nil {
		return result, fmt.Errorf("list the sessions of %s: %w", workspace.Dir(), err)
	}
	for _, info := range infos {
		if _, err := hooks.Find(info.Agent); err != nil || info.Activity != belay.Unfinished {
			continue
		}
		session, err := workspace.Session(ctx, info.Name)
		if err != nil {
			return result, err
		}
		if _, err := h.catchUp(ctx, session, true); err != nil {
			return result, err
		}
	}
	return operate()
}

// catchUp records what no hook has reported, and returns session as a hooked one. It returns nil for any other session.
// With force, it also ends the calls that are not known to be running.
func (h *Host) catchUp(ctx context.Context, session *belay.Session, force bool) (*hooks.Recorded, error) {
	hooked, err := hooks.AsRecorded(ctx, h.Dir(), session)
	if hooked == nil || h.IsReadOnly() {
		return hooked, err
	}
	return hooked, hooked.CatchUp(ctx, force)
}

// ForkResult is a new session with its origin.
type ForkResult struct {
	belay.Fork
	From belay.Point
	// Info is the state of the new session.
	Info   belay.SessionInfo
	Resume Command
}

// Fork forks a built-in or hooked session at from, which must be one of its points. A nil from means the head.
func (h *Host) Fork(ctx context.Context, origin *belay.Session, from *belay.Point, opts belay.ForkOptions) (out ForkResult, err error) {
	if from != nil && from.Session != origin.Name() {
		return out, Errorf(belay.ErrInvalid, "%s is not a point of %s", from.ID, origin.Name())
	}
	hooked, err := h.catchUp(ctx, origin, false)
	if err != nil {
		return out, err
	}
	if from != nil {
		out.From = *from
	} else if out.From, err = origin.Head(ctx); err != nil {
		return out, err
	}
	if out.Fork, err = origin.Workspace().Fork(ctx, out.From, opts); err != nil {
		return out, err
	}
	var continuation hooks.Continuation
	if hooked != nil {
		if continuation, err = hooked.Branch(ctx, out.From, &out.Fork); err != nil {
			return out, err
		}
	}
	out.Info, err = out.Session.Info(ctx)
	out.Resume = getResumeCommand(out.Info, continuation)
	return out, err
}
