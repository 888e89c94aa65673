package belay

import (
	"context"

	"github.com/belay/belay/internal/diff"
	"github.com/belay/belay/internal/fork"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/workspace"
)

// Workspace is a directory whose files are recorded.
type Workspace struct {
	store  *Store
	engine *workspace.Workspace
}

func (s *Store) wrapWorkspace(engine *workspace.Workspace, err error) (*Workspace, error) {
	if engine == nil {
		return nil, err
	}
	return &Workspace{s, engine}, err
}

// Workspace returns the workspace that contains dir: the root of its git work tree; outside
// git, the nearest directory that the store has recorded, or else dir itself. The home directory
// and the file system's root are refused. A directory that has been renamed, or moved within its file
// system, keeps its history. If a restore was killed there, it is finished first.
func (s *Store) Workspace(ctx context.Context, dir string) (*Workspace, error) {
	fork.Recover(ctx, s.engine)
	return s.wrapWorkspace(s.engine.OpenWorkspace(ctx, dir))
}

// NoFolder returns the workspace of sessions that have no files. They record conversations and calls alone.
func (s *Store) NoFolder(ctx context.Context) (*Workspace, error) {
	return s.wrapWorkspace(s.engine.OpenWithoutDirectory(ctx))
}

// Tracks reports whether git tracks a path, which is relative to the workspace's root.
func (w *Workspace) Tracks(ctx context.Context, path string) bool {
	repo, err := w.engine.OpenRepoReadOnly(ctx)
	if err != nil {
		return false
	}
	defer repo.Close()
	index, err := repo.Index()
	return err == nil && index.Tracks(path)
}

// Dir returns the workspace's root directory. It is empty for NoFolder.
func (w *Workspace) Dir() string {
	return w.engine.Dir()
}

// Watch runs the watcher of a dedicated process; see Options.WatcherDue. It calls started once other processes
// can connect. It returns nil when ctx ends, after half an hour without a capture, when the
// executable or the workspace is deleted, and at once if the workspace already has a watcher.
func (w *Workspace) Watch(ctx context.Context, started func()) error {
	return w.engine.Watch(ctx, started)
}

// DropRefs deletes every checkpoint published in the workspace's repository, and counts them. The points are unaffected.
func (w *Workspace) DropRefs(ctx context.Context) (int, error) {
	return w.engine.DropAllRefs(ctx)
}

// Known reports whether anything has been recorded in the workspace.
func (w *Workspace) Known() bool { return w.engine.ID() != 0 }

// Prepare captures the workspace without adding a point, so that the first one is as fast as later ones.
func (w *Workspace) Prepare(ctx context.Context) error { return w.engine.CaptureChanges(ctx) }

// Status describes a workspace's current files, as a capture would see them.
type Status struct {
	// Changed lists the files that differ from the point that was given.
	Changed []FileChange `json:"changed"`
	// Skipped lists all that a snapshot would omit.
	Skipped []PathNote `json:"skipped"`
	// Snapshots is false if they are disabled.
	Snapshots bool `json:"snapshots"`
}

// Status scans the workspace and compares it with since, which may be nil. It stores nothing.
func (w *Workspace) Status(ctx context.Context, since *Point) (Status, error) {
	w, err := w.store.wrapWorkspace(w.engine.ReloadSettings())
	if err != nil {
		return Status{}, err
	}
	since, err = w.resolveOptionalPoint(ctx, since)
	if err != nil {
		return Status{}, err
	}
	status := Status{Changed: []FileChange{}, Skipped: []PathNote{}, Snapshots: !w.engine.Settings.NoSnapshots}
	if !status.Snapshots || w.Dir() == "" {
		return status, nil
	}
	objects, err := w.store.engine.OpenObjects(ctx)
	if err != nil {
		return status, err
	}
	defer objects.Close()
	tree, skipped, err := w.engine.PeekTree(ctx, objects.Pool)
	status.Skipped = convertNotes(skipped)
	if err != nil || since == nil || !since.HasFiles {
		return status, err
	}
	changes, err := objects.Diff(since.row.Tree, tree)
	if object.IsDamage(err) {
		w.store.engine.Warn("the changes since %s are unknown: %v", since.ID, err)
		return status, nil
	}
	for _, change := range changes {
		if change.Omission() == object.Damaged {
			w.store.engine.Warn("the changes to %s since %s are unknown: %s", diff.QuotePath(change.Path), since.ID, object.Damaged)
		}
	}
	status.Changed = convertFileChanges(changes)
	return status, wrapStep("compare with "+since.ID, err)
}

// PathNote is a path and the reason why it was omitted, kept or refused.
type PathNote struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

func convertNotes(notes []workspace.PathNote) []PathNote {
	return convertSlice(notes, func(note workspace.PathNote) PathNote { return PathNote(note) })
}

// convertSlice applies convert to each element. The result is nil only if values is.
func convertSlice[From, To any](values []From, convert func(From) To) []To {
	if values == nil {
		return nil
	}
	converted := make([]To, len(values))
	for i, value := range values {
		converted[i] = convert(value)
	}
	return converted
}
