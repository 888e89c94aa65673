package operation

import (
	"context"
	"fmt"

	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

// RecoverOptions adjust a recovery.
type RecoverOptions struct {
	// RollBack returns the files to their state before the operation. Otherwise the operation is finished.
	RollBack bool
	DryRun   bool
}

// Recover finishes or rolls back w's interrupted operation. Files that changed since the interruption stay.
// It saves no backup snapshot, since it replaces only states that the operation's journal holds.
func Recover(ctx context.Context, w *workspace.Workspace, opts RecoverOptions) (Result, error) {
	op, err := w.Autocommit(ctx).Unfinished(w.ID())
	if err != nil {
		return Result{}, workspace.DescribeNotFound(err, "no restore was interrupted in this workspace")
	}
	release, err := claimSessionOf(ctx, w, op)
	if err != nil {
		return Result{}, err
	}
	defer release()
	wtx, err := w.Begin(ctx)
	if err != nil {
		return Result{}, err
	}
	defer wtx.Close()
	op, err = wtx.Autocommit().OperationByID(op.ID)
	if err != nil {
		return Result{}, fmt.Errorf("read the interrupted operation: %w", err)
	}
	if op.State != timeline.Interrupted {
		return Result{}, workspace.Errorf(workspace.ErrRefused, "%s has already been finished or rolled back", workspace.DescribeOperation(op))
	}
	if err := wtx.CheckNoToolRunning(); err != nil {
		return Result{}, err
	}
	return recoverOperation(wtx, op, opts)
}

func recoverOperation(wtx *workspace.Tx, op timeline.Operation, opts RecoverOptions) (Result, error) {
	findings, err := wtx.Directory.InspectPlan(wtx.Context(), op.Plan)
	if err != nil {
		return Result{}, fmt.Errorf("inspect the files of the interrupted %s: %w", op.Kind, err)
	}
	steps := snapshot.PlanRemainingSteps(findings, opts.RollBack)
	p := &planner{wtx: wtx, op: timeline.Operation{Subject: formatNumbered(op), Plan: steps}, otherLinkCounts: wtx.Directory.CountOtherLinks(steps)}
	for _, finding := range findings {
		if finding.Foreign {
			p.reportKept(finding.Path, "changed since the interruption")
		}
	}
	if opts.DryRun {
		return p.buildResult(), nil
	}
	backup, err := wtx.Autocommit().Point(op.Saved)
	if err != nil {
		return Result{}, fmt.Errorf("read the backup snapshot: %w", err)
	}
	var report workspace.ApplyReport
	if opts.RollBack {
		report, err = wtx.RollBackInterrupted(op, backup, steps)
	} else {
		p.result.Backup = backup.Name("")
		report, err = wtx.FinishInterrupted(op, backup, steps, workspace.ListPaths(p.result.Kept))
	}
	if err != nil {
		return Result{}, err
	}
	p.addApplyReport(report)
	return p.buildResult(), nil
}
