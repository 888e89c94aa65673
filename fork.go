package belay

import (
	"context"

	"github.com/belay/belay/internal/fork"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

// ForkOptions configures Workspace.Fork.
type ForkOptions struct {
	// Name is the new session's name.
	Name string
	// Dir is the fork's directory. It must be outside the workspace, and empty if it exists.
	// The default is a directory under the state directory.
	Dir string
	// ChatOnly copies only the conversation. The fork shares the workspace's directory, with its current files.
	ChatOnly bool
}

// Fork is the session that Workspace.Fork created.
type Fork struct {
	*Session
	// Missing lists the paths that the point's snapshot omits, such as node_modules.
	Missing []PathNote
	// Warnings describes the git state that could not be reproduced.
	Warnings []string
}

// Fork starts a session from point, with the conversation up to that point, an empty ledger, and a directory that holds
// the point's files. In git, the directory is a separate repository. The original workspace is unchanged until Pick.
func (w *Workspace) Fork(ctx context.Context, point Point, opts ForkOptions) (Fork, error) {
	if err := timeline.CheckName(opts.Name); err != nil {
		return Fork{}, workspace.WrapInvalid(err)
	}
	point, err := w.resolvePoint(ctx, point)
	if err != nil {
		return Fork{}, err
	}
	result, err := fork.Create(ctx, w.engine, fork.Options{Point: point.row, PointName: point.ID, Name: opts.Name, Dir: opts.Dir, ChatOnly: opts.ChatOnly})
	session, err := w.wrapSession(result.Session, err)
	return Fork{session, convertNotes(result.Missing), result.Warnings}, err
}
