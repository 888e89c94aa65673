package operation

import (
	"fmt"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

// planner builds one operation from one capture.
type planner struct {
	wtx    *workspace.Tx
	op     timeline.Operation
	result Result
	// edits maps each path to the entry that it is to have. buildPlan turns them into op.Plan.
	edits object.Edits
	// targetTree, if set, is the tree against which Result.Kept is computed.
	targetTree object.Hash
	// keep selects the paths that the caller wants unchanged.
	keep workspace.Selection
	// isStrict makes a blocked path a conflict. Otherwise it is skipped.
	isStrict bool
	// spared holds the paths that are not edited because they belong to an open database or are a last copy.
	spared map[string]bool
	// otherLinkCounts maps each replaced file that has other hard links to their number.
	otherLinkCounts map[string]int64
	// finalize, if set, completes op once op.Plan is known.
	finalize func() error
}

// buildPlan runs plan on a new planner, and turns its edits into steps.
func buildPlan(wtx *workspace.Tx, plan planFunc) (*planner, error) {
	p := &planner{wtx: wtx, spared: map[string]bool{}}
	if err := plan(p); err != nil {
		return nil, err
	}
	if err := p.spareDamagedStaging(); err != nil {
		return nil, err
	}
	if len(p.edits) > 0 || !p.targetTree.IsZero() {
		if err := p.planSteps(); err != nil {
			return nil, err
		}
	}
	if p.finalize == nil {
		return p, nil
	}
	return p, p.finalize()
}

// planSteps sets op.Plan from the edits, and reports the paths that the steps leave unchanged.
func (p *planner) planSteps() error {
	editedTree, blockedPaths, err := p.wtx.Pool.Edit(p.wtx.State.Tree, p.edits)
	if err != nil {
		return fmt.Errorf("build the resulting tree: %w", err)
	}
	conflicts := workspace.NewNotes(blockedPaths, string(snapshot.InTheWay))
	if p.isStrict && len(conflicts) > 0 {
		return &ConflictError{conflicts}
	}
	p.result.Skipped = append(p.result.Skipped, conflicts...)
	p.op.Plan, err = snapshot.Plan(p.wtx.Pool, p.wtx.State.Tree, editedTree)
	if err != nil {
		return fmt.Errorf("plan the writes: %w", err)
	}
	if p.targetTree.IsZero() {
		return nil
	}
	return p.reportKeptFiles(editedTree)
}

// reportKeptFiles reports the files in which editedTree differs from targetTree for no reason that is already reported.
func (p *planner) reportKeptFiles(editedTree object.Hash) error {
	changes, err := p.wtx.Pool.Diff(p.targetTree, editedTree)
	if err != nil {
		return fmt.Errorf("compare the result with %s: %w", p.op.Subject, err)
	}
	unapplied := p.getUnappliedPaths()
	for _, file := range workspace.ListFileChanges(changes) {
		switch {
		case unapplied[snapshot.GetDatabasePath(file.Path)] || p.spared[file.Path]:
		case p.keep.Contains(file.Path):
			p.reportKept(file.Path, "kept as asked")
		default:
			p.reportKept(file.Path, "changed by another author")
		}
	}
	return nil
}

// planStaging plans to stage the selected paths as target has them, provided that HEAD is at target's commit.
func (p *planner) planStaging(target timeline.WorkspaceState, isSelected func(path string) bool) (err error) {
	if target.Head.Commit != p.wtx.State.Head.Commit {
		return nil
	}
	p.op.Staged, err = snapshot.PlanStaging(p.wtx.Pool, p.wtx.State.Staged, target.Staged, isSelected)
	if err != nil {
		return fmt.Errorf("plan what to stage: %w", err)
	}
	return nil
}

// lookUpCurrent returns the entry at path in the capture.
func (p *planner) lookUpCurrent(path string) (object.Entry, error) {
	return p.wtx.Pool.Lookup(p.wtx.State.Tree, path)
}

// setFilesNotice tells the session's model which files the operation changes.
func (p *planner) setFilesNotice() error {
	p.op.Notice = workspace.FormatFilesNotice(p.op.Plan)
	return nil
}
