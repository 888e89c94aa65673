package workspace

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/timeline"
)

// recoverJournalIfIdle finishes an operation whose process was killed. It leaves one whose process holds the workspace lock.
func (w *Workspace) recoverJournalIfIdle(ctx context.Context) error {
	op, err := Optional(w.Autocommit(ctx).Unfinished(w.ID()))
	if op.State == timeline.Interrupted {
		w.warnInterrupted(op)
	}
	if op.State != timeline.Applying || w.Store.DB.IsReadOnly() {
		return err
	}
	lock := w.getLock()
	if isFree, err := lock.Try(); !isFree {
		return err
	}
	wtx, err := w.beginLocked(ctx, lock)
	if err != nil {
		return err
	}
	wtx.Close()
	return nil
}

func (w *Workspace) warnInterrupted(op timeline.Operation) {
	w.Store.Warn("%s was interrupted, and its files or HEAD have changed since, so it was left as it is; "+
		"belay recover --finish or belay recover --rollback resolves it and keeps those changes", DescribeOperation(op))
}

// recoverJournal finishes the operation that a dead process was applying, if HEAD is unchanged and each of
// its files is in its old or its new state. Otherwise it marks the operation as interrupted.
func (t *Tx) recoverJournal() error {
	op, err := Optional(t.Autocommit().Unfinished(t.Row.ID))
	if op.State != timeline.Applying {
		return err
	}
	backup, err := t.Autocommit().Point(op.Saved)
	if err != nil {
		return fmt.Errorf("read the backup snapshot of %s: %w", DescribeOperation(op), err)
	}
	if len(op.Plan) == 0 {
		return t.finishRecovered(op, backup, nil)
	}
	t.Directory.RemoveTempFiles(op.Plan, op.ID)
	findings, err := t.Directory.InspectPlan(t.ctx, op.Plan)
	if disk.IsMissing(err) { // The root directory no longer exists.
		return t.markInterrupted(op, nil)
	}
	if err != nil {
		return fmt.Errorf("finish the interrupted %s: %w", DescribeOperation(op), err)
	}
	if slices.ContainsFunc(findings, func(finding snapshot.Finding) bool { return finding.Foreign }) || t.hasHeadMoved(backup.Head) {
		return t.markInterrupted(op, findings)
	}
	return t.finishRecovered(op, backup, snapshot.PlanRemainingSteps(findings, false))
}

// finishRecovered is FinishOperation that reports through warnings, and leaves t's context cancellable.
func (t *Tx) finishRecovered(op timeline.Operation, backup timeline.Point, steps []object.Change) error {
	ctx := t.ctx
	report, err := t.FinishOperation(op, backup, steps)
	t.ctx = ctx
	if errors.Is(err, errRolledBack) {
		t.Store.Warn("the interrupted %s could not be finished: %v", DescribeOperation(op), err)
		return nil
	}
	if err != nil {
		return err
	}
	t.Store.Warn("finished the interrupted %s; belay undo takes it back", DescribeOperation(op))
	warnOfPaths := func(message string, paths []string) {
		if len(paths) > 0 {
			t.Store.Warn("%s: %s", message, FormatList(paths))
		}
	}
	skippedByReason := map[string][]string{}
	for _, note := range report.Skipped {
		skippedByReason[note.Reason] = append(skippedByReason[note.Reason], note.Path)
	}
	warnOfPaths("it left these as they are, since something else is in the way", skippedByReason[reasonKeptChanging])
	warnOfPaths("it left these as they are, since a program has them open", skippedByReason[ReasonOpenDatabase])
	warnOfPaths("these are lost, since their stored copies are damaged", ListPaths(report.Lost))
	for _, warning := range report.Warnings {
		t.Store.Warn("%s", warning)
	}
	if report.StagingErr != nil {
		t.Store.Warn("what is staged is not restored: %v", report.StagingErr)
	}
	return nil
}

func (t *Tx) hasHeadMoved(from timeline.Head) bool { return t.Directory.ReadHead(t.ctx) != from }

// markInterrupted records the steps of op that findings show as applied, and leaves the rest for the user to decide.
func (t *Tx) markInterrupted(op timeline.Operation, findings []snapshot.Finding) error {
	var applied []object.Change
	for _, finding := range findings {
		if !finding.Foreign {
			applied = append(applied, object.Change{Path: finding.Path, Old: finding.Old, New: finding.Now})
		}
	}
	if err := t.Directory.SyncDirectories(applied); err != nil {
		return err
	}
	t.Batch.UseReserve()
	if err := t.adoptSteps(applied); err != nil {
		return err
	}
	t.warnInterrupted(op)
	return t.Commit(func(tx store.Tx) error { return tx.SetOperationState(op.ID, timeline.Interrupted) })
}

// FinishInterrupted applies steps as part of the interrupted op, so that one undo reverses all of it. keptPaths leave op's plan.
func (t *Tx) FinishInterrupted(op timeline.Operation, backup timeline.Point, steps []object.Change, keptPaths []string) (ApplyReport, error) {
	op, err := t.reopenOperation(op, keptPaths)
	if err != nil {
		return ApplyReport{}, err
	}
	return t.FinishOperation(op, backup, steps)
}

// RollBackInterrupted restores git's index from backup, applies steps, and marks the interrupted op as undone.
func (t *Tx) RollBackInterrupted(op timeline.Operation, backup timeline.Point, steps []object.Change) (ApplyReport, error) {
	op, err := t.reopenOperation(op, nil)
	if err != nil {
		return ApplyReport{}, err
	}
	t.ctx = context.WithoutCancel(t.ctx)
	var stagingErr error
	if !op.Staged.IsZero() && !t.hasHeadMoved(backup.Head) {
		stagingErr = t.restage(backup.Head, op.Staged, backup.Staged)
	}
	report, err := t.rollBackOperation(op, steps)
	report.StagingErr = stagingErr
	return report, err
}

// reopenOperation commits op, without its steps at keptPaths, as being applied, so that the next Tx recovers it after another kill.
func (t *Tx) reopenOperation(op timeline.Operation, keptPaths []string) (timeline.Operation, error) {
	t.Batch.UseReserve()
	op, err := t.excludePaths(op, keptPaths)
	if err != nil {
		return op, err
	}
	return op, t.Commit(func(tx store.Tx) error { return saveOperation(tx, op, timeline.Applying) })
}
