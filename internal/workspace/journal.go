package workspace

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/timeline"
)

// errRolledBack marks a failure after which the files are as they were.
var errRolledBack = errors.New("every file is as it was before")

// DescribeOperation returns op's kind and subject, such as "rewind fix/3".
func DescribeOperation(op timeline.Operation) string {
	return fmt.Sprintf("%s %s", op.Kind, op.Subject)
}

// FinishOperation applies the remaining steps of the journaled op, and then commits its MetadataUpdate. backup is op's backup snapshot.
// If a write fails, it rolls the others back. From this call on, t ignores the cancellation of its context.
func (t *Tx) FinishOperation(op timeline.Operation, backup timeline.Point, steps []object.Change) (ApplyReport, error) {
	t.ctx = context.WithoutCancel(t.ctx)
	t.Batch.UseReserve()
	report, err := t.applySteps(op, steps)
	if err != nil {
		return report, t.abortOperation(op, err)
	}
	if err := t.Directory.SyncDirectories(op.Plan); err != nil {
		return report, wrapUnfinished(op, err)
	}
	if !op.Staged.IsZero() {
		report.StagingErr = t.restage(backup.Head, backup.Staged, op.Staged)
	}
	if err := t.commitApplied(op, report); err != nil {
		return report, wrapUnfinished(op, err)
	}
	return report, nil
}

// wrapUnfinished describes a failure that leaves op in the journal, from which the next Tx finishes it.
func wrapUnfinished(op timeline.Operation, cause error) error {
	return CauseUnfinishedWrite.For(string(op.Kind)).Wrap(fmt.Errorf("%w; the %s is unfinished, and nothing is lost", cause, op.Kind))
}

// commitApplied commits op with its plan reduced to what report says was applied.
func (t *Tx) commitApplied(op timeline.Operation, report ApplyReport) error {
	op, err := t.excludePaths(op, report.listUnappliedPaths())
	if err != nil {
		return err
	}
	op.Plan = report.CorrectSteps(op.Plan)
	if err := t.adoptSteps(op.Plan); err != nil {
		return err
	}
	return t.Commit(func(tx store.Tx) error {
		if len(report.Skipped)+len(report.Lost)+len(report.narrowedPerms) > 0 {
			if err := tx.SaveOperation(op); err != nil {
				return err
			}
		}
		return CommitOperation(tx, op)
	})
}

// excludePaths returns op without its steps at paths. The next pick offers them again.
func (t *Tx) excludePaths(op timeline.Operation, paths []string) (_ timeline.Operation, err error) {
	if len(paths) == 0 {
		return op, nil
	}
	baseEntries := object.Edits{}
	for _, path := range paths {
		baseEntries[path], err = t.Pool.Lookup(op.OldBase, path)
		if err != nil {
			return op, fmt.Errorf("look up %s in the pick base: %w", path, err)
		}
	}
	op.Plan = slices.DeleteFunc(slices.Clone(op.Plan), func(step object.Change) bool {
		_, isExcluded := baseEntries[step.Path]
		return isExcluded
	})
	if op.Kind == timeline.Pick {
		op.NewBase, _, err = t.Pool.Edit(op.NewBase, baseEntries)
	}
	return op, err
}

// adoptSteps adds steps that belay applied to the workspace's last known state, so that they are attributed to no session.
func (t *Tx) adoptSteps(steps []object.Change) (err error) {
	if len(steps) > 0 {
		t.pending = &pendingChanges{}
		t.Row.Tree, _, err = t.Pool.Edit(t.Row.Tree, snapshot.ToEdits(steps))
	}
	return err
}

// restage changes git's index from one staged tree to another, provided that HEAD is still at head's commit.
func (t *Tx) restage(head timeline.Head, from, to object.Hash) error {
	repo, err := t.Directory.OpenRepo(t.ctx)
	if err != nil {
		return err
	}
	defer repo.Close()
	if snapshot.GetHead(repo).Commit != head.Commit {
		return errors.New("HEAD has moved")
	}
	return snapshot.Restage(repo, t.Pool, from, to)
}

// abortOperation rolls back op, a write of which failed with cause, and returns the error to report.
func (t *Tx) abortOperation(op timeline.Operation, cause error) error {
	findings, err := t.Directory.InspectPlan(t.ctx, op.Plan)
	if err != nil {
		return wrapUnfinished(op, cause)
	}
	report, err := t.rollBackOperation(op, snapshot.PlanRemainingSteps(findings, true))
	if err != nil {
		return wrapUnfinished(op, cause)
	}
	if unapplied := report.listUnappliedPaths(); len(unapplied) > 0 {
		return fmt.Errorf("%w; the %s was rolled back, except for %s", cause, op.Kind, FormatList(unapplied))
	}
	return fmt.Errorf("%w; the %s was rolled back, and %w", cause, op.Kind, errRolledBack)
}

// rollBackOperation applies steps, which return op's files to their old state, and marks op as undone.
func (t *Tx) rollBackOperation(op timeline.Operation, steps []object.Change) (ApplyReport, error) {
	report, err := t.applySteps(op, steps)
	if err != nil {
		return report, err
	}
	if err := t.Directory.SyncDirectories(op.Plan); err != nil {
		return report, err
	}
	if err := t.adoptSteps(report.CorrectSteps(steps)); err != nil {
		return report, err
	}
	return report, t.Commit(func(tx store.Tx) error { return tx.SetOperationState(op.ID, timeline.Undone) })
}

// CommitOperation records that op's files are written, and applies its MetadataUpdate.
func CommitOperation(tx store.Tx, op timeline.Operation) error {
	if err := markApplied(tx, op); err != nil {
		return fmt.Errorf("update the journal: %w", err)
	}
	if op.Fork != 0 {
		if err := tx.SetPickBase(op.Fork, op.NewBase); err != nil {
			return fmt.Errorf("save the pick base: %w", err)
		}
	}
	if op.Session != 0 {
		if err := moveSession(tx, op); err != nil {
			return fmt.Errorf("move the session: %w", err)
		}
	}
	return notifyOtherSessions(tx, op)
}

// markApplied marks op as applied, and updates the state of each operation that it overwrites or reverses.
func markApplied(tx store.Tx, op timeline.Operation) error {
	if err := tx.SetOperationState(op.ID, timeline.Applied); err != nil {
		return err
	}
	interrupted, err := Optional(tx.Unfinished(op.Workspace))
	if err != nil {
		return err
	}
	if interrupted.ID != 0 {
		interrupted.MetadataUpdate = timeline.MetadataUpdate{} // It was never applied, so no undo may reverse it.
		if err := saveOperation(tx, interrupted, timeline.Applied); err != nil {
			return err
		}
	}
	// Undoing an undo reapplies what that one reversed, so the states alternate along the chain.
	for state, next := timeline.Undone, timeline.Applied; op.Reverses != 0; state, next = next, state {
		op, err = tx.OperationByID(op.Reverses)
		if err != nil {
			return err
		}
		if err := tx.SetOperationState(op.ID, state); err != nil {
			return err
		}
	}
	return nil
}

func saveOperation(tx store.Tx, op timeline.Operation, state timeline.OperationState) error {
	if err := tx.SaveOperation(op); err != nil {
		return err
	}
	return tx.SetOperationState(op.ID, state)
}

// moveSession moves op's session from op.From to op.To, pauses its queue, and adds op's notice and prompt.
func moveSession(tx store.Tx, op timeline.Operation) error {
	row, err := Optional(tx.Session(op.Session))
	if err != nil {
		return err
	}
	if row.Head != op.From.Head || row.Tail != op.From.Tail { // It has continued since an interruption, and keeps its position.
		op.MetadataUpdate = timeline.MetadataUpdate{Reverses: op.Reverses}
		return tx.SaveOperation(op)
	}
	if op.Owned {
		changeSet := timeline.ChangeSet{Session: row.ID, Attribution: timeline.Carried, Changes: op.Plan}
		if err := tx.AppendChangeSet(&changeSet); err != nil {
			return err
		}
		op.To.ChangeSet = changeSet.ID
	}
	row.Position, row.Paused, row.Aborting, row.Active = op.To, true, 0, time.Now()
	head, err := Optional(tx.Point(row.Head))
	if err != nil {
		return err
	}
	if err := tx.SaveSession(row); err != nil {
		return err
	}
	if err := AddEvent(tx, row, &timeline.Event{Type: SessionMoved, Point: head.Name(row.Name), Text: DescribeOperation(op)}); err != nil {
		return err
	}
	if op.Notice != "" && row.Agent != "" {
		if err := tx.AddNotice(row.ID, op.Notice); err != nil {
			return err
		}
	}
	if op.Prompt == "" {
		return nil
	}
	return tx.AddPrompt(row.ID, &timeline.Prompt{Text: op.Prompt}, true)
}

// notifyOtherSessions tells the models of the workspace's other recent sessions which files op changed.
func notifyOtherSessions(tx store.Tx, op timeline.Operation) error {
	const maxSessionCount = 10
	notice := FormatFilesNotice(op.Plan)
	if notice == "" {
		return nil
	}
	sessions, err := tx.RecentSessions(op.Workspace, maxSessionCount)
	if err != nil {
		return fmt.Errorf("list the recent sessions: %w", err)
	}
	for _, session := range sessions {
		if session.ID == op.Session || session.Agent == "" || session.Head == 0 {
			continue
		}
		if err := tx.AddNotice(session.ID, notice); err != nil {
			return fmt.Errorf("notify session %s: %w", session.Name, err)
		}
	}
	return nil
}

// RejectPruned passes on the result of store.Tx.ListChangeSetsBetween, and refuses if any of its change sets is pruned.
func RejectPruned(undo, redo []timeline.ChangeSet, err error) ([]timeline.ChangeSet, []timeline.ChangeSet, error) {
	if slices.ContainsFunc(slices.Concat(undo, redo), func(changeSet timeline.ChangeSet) bool { return changeSet.Pruned }) {
		return nil, nil, CauseIncompleteHistory.For("").Errorf(ErrRefused,
			"part of the intervening history was pruned, imported or not captured, so the session's changes cannot be distinguished from others'")
	}
	return undo, redo, err
}
