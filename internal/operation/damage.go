package operation

import (
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

// predictResult returns the result of a dry run, including the files that a real run would find damaged.
func (p *planner) predictResult() (Result, error) {
	isOnDisk := map[object.Hash]bool{} // A real run repairs these from the workspace before it needs them.
	for _, step := range p.op.Plan {
		isOnDisk[step.Old.Hash] = true
	}
	targets := object.Edits{}
	for _, step := range p.op.Plan {
		if !isOnDisk[step.New.Hash] {
			targets[step.Path] = step.New
		}
	}
	damagedPaths, err := snapshot.FindDamagedCopies(p.wtx.Context(), p.wtx.Pool, targets)
	if err != nil {
		return Result{}, fmt.Errorf("verify the stored copies: %w", err)
	}
	p.addApplyReport(workspace.ApplyReport{Lost: workspace.NewNotes(damagedPaths, object.Damaged.String())})
	return p.buildResult(), nil
}

// spareDamagedStaging leaves the index entry of each path whose staged content is damaged, so that the rest is restaged.
func (p *planner) spareDamagedStaging() error {
	if p.op.Staged.IsZero() || p.wtx.IsInStore() {
		return nil
	}
	isDamaged, err := p.findDamagedStaging()
	if err != nil || len(isDamaged) == 0 {
		return err
	}
	planned := timeline.WorkspaceState{Head: p.wtx.State.Head, Staged: p.op.Staged}
	return p.planStaging(planned, func(path string) bool { return !isDamaged[path] })
}

// findDamagedStaging returns and reports the paths whose current or planned staged content has no intact stored copy.
func (p *planner) findDamagedStaging() (map[string]bool, error) {
	changes, err := p.wtx.Pool.Diff(p.wtx.State.Staged, p.op.Staged)
	if err != nil {
		return nil, fmt.Errorf("compare the staged trees: %w", err)
	}
	currentByStage, plannedByStage := map[string]object.Edits{}, map[string]object.Edits{}
	for _, change := range changes {
		stage, path, _ := strings.Cut(change.Path, "/")
		if currentByStage[stage] == nil {
			currentByStage[stage], plannedByStage[stage] = object.Edits{}, object.Edits{}
		}
		currentByStage[stage][path], plannedByStage[stage][path] = change.Old, change.New
	}
	isDamaged := map[string]bool{}
	for stage := range currentByStage {
		unsaved, err := p.wtx.EnsureStoredCopies(currentByStage[stage]) // The file on disk often has the staged content.
		if err != nil {
			return nil, fmt.Errorf("verify what is staged now: %w", err)
		}
		lost, err := p.wtx.EnsureStoredCopies(plannedByStage[stage])
		if err != nil {
			return nil, fmt.Errorf("verify what is to be staged: %w", err)
		}
		p.result.Skipped = append(p.result.Skipped, workspace.NewNotes(unsaved, "it stays staged, since the stored copy of its staged content is damaged")...)
		p.reportDamaged(workspace.NewNotes(lost, "the stored copy of its staged content is damaged")...)
		for _, path := range slices.Concat(unsaved, lost) {
			isDamaged[path] = true
		}
	}
	return isDamaged, nil
}
