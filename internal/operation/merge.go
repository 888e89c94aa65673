package operation

import (
	"fmt"
	"slices"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

// MergeOptions say how to handle changes that cannot be merged. The root package's MergeOptions documents the fields.
type MergeOptions struct {
	Keep   []string
	Force  bool
	DryRun bool
}

// planMerge sets the edits to the three-way merge of moves into the captured files.
// It returns a *ConflictError if any conflict remains and opts.Force is not set.
func (p *planner) planMerge(moves []timeline.Move, opts MergeOptions) (err error) {
	p.keep, err = p.wtx.ParseSelection(opts.Keep)
	if err != nil {
		return err
	}
	if err := p.checkKeptPathsExist(moves); err != nil {
		return err
	}
	moves = slices.DeleteFunc(moves, func(move timeline.Move) bool { return p.keep.Contains(move.Path) })
	merged, err := p.mergeWithRepair(moves, opts.Force)
	if err != nil {
		return fmt.Errorf("merge the changes: %w", err)
	}
	p.edits, p.result.Inferred, p.isStrict = merged.Edits, merged.Inferred, !opts.Force
	for _, skipped := range merged.Skipped {
		p.reportOmission(skipped.Path, skipped.Reason)
	}
	if err := p.spareOpenDatabases(merged.Conflicts); err != nil {
		return err
	}
	conflicts, err := p.listUnsparedConflicts(merged.Conflicts)
	if err != nil {
		return err
	}
	if len(conflicts) > 0 && !opts.Force {
		return &ConflictError{conflicts}
	}
	return p.spareIgnoredDatabases(nil)
}

// checkKeptPathsExist refuses a path to keep that matches nothing, since the intended file would then be changed.
func (p *planner) checkKeptPathsExist(moves []timeline.Move) error {
	for _, path := range p.keep {
		current, err := p.lookUpCurrent(path)
		if err != nil {
			return err
		}
		if current.Kind == object.Absent && !slices.ContainsFunc(moves, func(move timeline.Move) bool { return object.Under(path, move.Path) }) {
			return workspace.Errorf(workspace.ErrNotFound, "there is no %s to keep, among the files or the changes to them; check its spelling", path)
		}
	}
	return nil
}

// mergeWithRepair merges moves into the captured files. If it meets a damaged copy, it rewrites the current side from disk and retries.
func (p *planner) mergeWithRepair(moves []timeline.Move, force bool) (snapshot.Merged, error) {
	merged, err := snapshot.Merge(p.wtx.Pool, p.wtx.State.Tree, moves, force)
	if err != nil {
		return merged, err
	}
	damaged := object.Edits{}
	for _, skipped := range merged.Skipped {
		if skipped.Reason == object.Damaged {
			damaged[skipped.Path], _ = p.lookUpCurrent(skipped.Path) // Merge has looked it up without an error.
		}
	}
	if len(damaged) == 0 || p.wtx.IsInStore() {
		return merged, nil
	}
	if _, err := p.wtx.EnsureStoredCopies(damaged); err != nil {
		return merged, fmt.Errorf("verify the stored copies: %w", err)
	}
	return snapshot.Merge(p.wtx.Pool, p.wtx.State.Tree, moves, force)
}

// listUnsparedConflicts returns the conflicts in files that the operation would write.
func (p *planner) listUnsparedConflicts(conflicts []snapshot.Conflict) (notes []workspace.PathNote, err error) {
	for _, conflict := range conflicts {
		if p.spared[conflict.Path] {
			continue
		}
		isSkipped, err := p.skipIgnoredDatabase(conflict.Path)
		if err != nil {
			return nil, err
		}
		if !isSkipped {
			notes = append(notes, workspace.PathNote{Path: conflict.Path, Reason: string(conflict.Cause)})
		}
	}
	return notes, nil
}
