package workspace

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/belay/belay/internal/diff"
	"github.com/belay/belay/internal/gitstash"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/timeline"
)

// CaptureOptions say what a capture records besides the files.
type CaptureOptions struct {
	// Staging also records git's index.
	Staging bool
	// Turn, if set, is the point name under which the capture is to be published.
	Turn string
	// ForceRead holds paths that are read even if the stat cache has them.
	ForceRead map[string]bool
}

// Observe is Capture, except that it scans nothing if the workspace has no directory or snapshots are off.
func (t *Tx) Observe(opts CaptureOptions) error {
	if t.Dir() == "" {
		return nil
	}
	if !t.Settings.NoSnapshots {
		return t.Capture(opts)
	}
	windows, abandonedCalls, err := t.listWindows()
	if err != nil {
		return err
	}
	t.pending = newUnknownChanges(windows, abandonedCalls)
	return nil
}

// Capture scans the workspace, sets LastCapture and State, and attributes the changes since the previous capture.
func (t *Tx) Capture(opts CaptureOptions) (err error) {
	if t.LastCapture != nil {
		t.LastCapture.Close()
	}
	t.staging = gitstash.Staging{}
	t.warnIfSettingsInvalid()
	t.LastCapture, err = t.Scan(t.ctx, t.Pool, snapshot.CaptureOptions{CommittedTree: t.Row.Scanned, ForceRead: opts.ForceRead})
	if err != nil {
		return fmt.Errorf("capture %s: %w", t.Dir(), err)
	}
	t.State = timeline.WorkspaceState{Tree: t.LastCapture.Tree, Head: t.LastCapture.Head()}
	if opts.Staging {
		t.staging, err = gitstash.StoreStaging(t.ctx, t.LastCapture, t.Row.Staged)
		if err != nil {
			return fmt.Errorf("capture what is staged in %s: %w", t.Dir(), err)
		}
		t.State.Staged = t.staging.Tree
		t.reportGitError(t.LastCapture) // This warns once for each turn or operation.
	}
	// After HEAD or the merge state has changed, attribution needs the repository first.
	if opts.Turn != "" && t.Row.Head == t.State.Head && t.Row.Merging == t.LastCapture.Merging() {
		t.StartStash(opts.Turn)
	}
	t.pending, err = t.attributeChanges()
	if err != nil {
		return fmt.Errorf("attribute the changes in %s: %w", t.Dir(), err)
	}
	t.reportNewOmissions()
	gitstash.RequestChecksForChanges(t.LastCapture, t.pending.changes)
	AdoptCapture(&t.Row, t.LastCapture, t.State)
	return t.LastCapture.SaveCache()
}

// AdoptCapture makes capture, whose state is given, the last known state in row.
func AdoptCapture(row *timeline.Workspace, capture *snapshot.Capture, state timeline.WorkspaceState) {
	state.Staged = cmp.Or(state.Staged, row.Staged)
	row.WorkspaceState, row.Merging, row.Scanned, row.Captured = state, capture.Merging(), state.Tree, time.Now()
	row.Pinned = row.Pinned || capture.Repo != nil
}

// reportNewOmissions warns of each path that LastCapture is the first to omit.
func (t *Tx) reportNewOmissions() {
	const maxWarningCount = 5
	var notes []PathNote
	if t.Row.Tree.IsZero() {
		notes = noteSkipped(t.LastCapture.Skipped)
	}
	for _, change := range t.pending.changes {
		if change.New.Kind == object.Omitted {
			notes = append(notes, PathNote{change.Path, change.New.Reason.String()})
		}
	}
	for _, note := range notes[:min(len(notes), maxWarningCount)] {
		t.Store.Warn("%s is left out of snapshots (%s); no restore will touch it", diff.QuotePath(note.Path), note.Reason)
	}
	if len(notes) > maxWarningCount {
		t.Store.Warn("%d more paths are left out; belay status lists them", len(notes)-maxWarningCount)
	}
}

// SummarizeChangesSince summarizes how the captured files differ from point's.
func (t *Tx) SummarizeChangesSince(point timeline.Point) (timeline.Changed, error) {
	if point.Tree.IsZero() || t.State.Tree.IsZero() {
		return timeline.Summarize(nil), nil
	}
	if t.pending != nil && t.pending.baseTree == point.Tree && t.State.Tree == t.Row.Tree {
		return timeline.Summarize(t.pending.changes), nil
	}
	changes, err := t.Pool.Diff(point.Tree, t.State.Tree)
	if object.IsDamage(err) { // The summary is only displayed, so it must not fail the new point.
		return timeline.Summarize(nil), nil
	}
	return timeline.Summarize(changes), err
}

// CaptureChanges attributes and saves the changes since the last capture, without adding a point.
func (w *Workspace) CaptureChanges(ctx context.Context) error {
	if w.Store.DB.IsReadOnly() {
		w.Store.Warn("%v, so changes made since the last capture are not shown", store.ErrReadOnly)
		return nil
	}
	wtx, err := w.Begin(ctx)
	if err != nil {
		return err
	}
	defer wtx.Close()
	if err := wtx.Observe(CaptureOptions{}); err != nil {
		return err
	}
	return wtx.CommitNoSync()
}

// PeekTree scans the workspace without a lock, and returns its tree and the omitted paths.
// Only trees go into pool, so file contents must be read from disk.
func (w *Workspace) PeekTree(ctx context.Context, pool *object.Pool) (object.Hash, []PathNote, error) {
	row, err := w.LoadRow(w.Autocommit(ctx))
	if err != nil || w.IsInStore() {
		return row.Tree, nil, err
	}
	w, err = w.ReloadSettings()
	if err != nil {
		return object.Hash{}, nil, err
	}
	w.warnIfSettingsInvalid()
	capture, err := w.Scan(ctx, pool, snapshot.CaptureOptions{CommittedTree: row.Scanned, Peek: true})
	if err != nil {
		return object.Hash{}, nil, fmt.Errorf("scan %s: %w", w.Dir(), err)
	}
	defer capture.Close()
	return capture.Tree, noteSkipped(capture.Skipped), nil
}
