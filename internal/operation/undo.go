package operation

import (
	"context"
	"errors"
	"fmt"

	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

// Undo reverses the operation with that number, or for zero the latest that is not undone, and merges around later edits.
func Undo(ctx context.Context, w *workspace.Workspace, number int, opts MergeOptions) (Result, error) {
	op, err := findUndoable(ctx, w, number)
	if err != nil {
		return Result{}, err
	}
	if op.State == timeline.Interrupted {
		return Recover(ctx, w, RecoverOptions{RollBack: true, DryRun: opts.DryRun})
	}
	release, err := claimSessionOf(ctx, w, op)
	if err != nil {
		return Result{}, err
	}
	defer release()
	scope := CodeAndChat
	if len(op.Plan) == 0 && op.Staged.IsZero() {
		scope = ChatOnly
	}
	return runOperation(ctx, w, scope, opts.DryRun, func(p *planner) error {
		reloaded, err := findUndoable(ctx, w, number) // Retention or a forget may have rewritten it.
		if err != nil || reloaded.ID != op.ID {
			return errors.Join(err, workspace.CauseConcurrentOperation.For(w.Dir()).Errorf(workspace.ErrRefused, "another operation ran first, so nothing was changed"))
		}
		if err := p.wtx.CheckNoUnfinishedOperation(); err != nil {
			return err
		}
		p.op.Kind, p.op.Subject, p.op.Reverses = timeline.Undo, formatNumbered(reloaded), reloaded.ID
		if err := p.planReversePosition(reloaded); err != nil {
			return err
		}
		return p.planReverseFiles(reloaded, opts)
	})
}

// formatNumbered describes op with the number that Undo takes.
func formatNumbered(op timeline.Operation) string {
	return fmt.Sprintf("%d (%s)", op.Number, workspace.DescribeOperation(op))
}

func findUndoable(ctx context.Context, w *workspace.Workspace, number int) (timeline.Operation, error) {
	if number == 0 {
		op, err := w.Autocommit(ctx).Undoable(w.ID())
		return op, workspace.DescribeNotFound(err, "there is no restore, rewind, revert or pick to undo in this workspace")
	}
	backupName := timeline.Point{Phase: timeline.Saved, Turn: number}.Name("")
	op, err := w.Autocommit(ctx).Operation(w.ID(), number)
	if op.State == timeline.Undone {
		return op, workspace.CauseAlreadyUndone.For(backupName).Errorf(workspace.ErrRefused, "%s has already been undone", workspace.DescribeOperation(op))
	}
	return op, workspace.CauseOperationNotFound.For(backupName).DescribeNotFound(err, "there is no backup snapshot %d", number)
}

// claimSessionOf makes the caller the writer of the session that op moves, if there is one, until it calls release.
func claimSessionOf(ctx context.Context, w *workspace.Workspace, op timeline.Operation) (release func(), err error) {
	session, err := workspace.Optional(w.LoadSessionByID(ctx, op.Session))
	if session == nil {
		return func() {}, err
	}
	writer, err := session.Claim(ctx, workspace.WriterOptions{})
	if err != nil {
		return nil, err
	}
	return func() { _ = writer.Close() }, nil
}

// planReversePosition moves the session that op moved, if there is one, back to its earlier position.
func (p *planner) planReversePosition(op timeline.Operation) error {
	row, err := workspace.Optional(p.wtx.Autocommit().Session(op.Session))
	if row.ID == 0 {
		return err
	}
	p.op.Session, p.op.From, p.op.To = row.ID, row.Position, row.Position
	// If the session has changed files since, its list of change sets cannot simply be truncated.
	p.op.Owned = op.Owned || row.ChangeSet != op.To.ChangeSet
	if !p.op.Owned {
		p.op.To.ChangeSet = op.From.ChangeSet
	}
	if op.From.Head == op.To.Head && op.From.Tail == op.To.Tail { // The conversation did not move.
		p.finalize = p.setFilesNotice
		return nil
	}
	head, err := p.wtx.Autocommit().Point(op.From.Head)
	if err != nil {
		return fmt.Errorf("read the earlier head of session %s: %w", row.Name, err)
	}
	p.op.To.Head, p.op.To.Tail, p.op.To.Rewound, p.result.Head = op.From.Head, op.From.Tail, op.From.Rewound, head.Name(row.Name)
	return nil
}

func (p *planner) planReverseFiles(op timeline.Operation, opts MergeOptions) error {
	backup, err := p.wtx.Autocommit().Point(op.Saved)
	if err != nil {
		return fmt.Errorf("read the backup snapshot: %w", err)
	}
	movedOnlyConversation := op.Session != 0 && backup.Changed.Count == 0 && op.From.ChangeSet == op.To.ChangeSet
	if !p.wtx.HasFiles() || backup.Tree.IsZero() && movedOnlyConversation {
		return nil
	}
	if backup.Tree.IsZero() {
		return workspace.Errorf(workspace.ErrRefused, "retention has dropped the backup snapshot of %s", workspace.DescribeOperation(op))
	}
	if err := p.planReversePickBase(op); err != nil {
		return fmt.Errorf("reverse the fork's pick base: %w", err)
	}
	if err := p.planMerge(timeline.Moves(timeline.Reverse(op.Plan)), opts); err != nil {
		return err
	}
	if op.Staged.IsZero() {
		return nil
	}
	wasRestaged, err := snapshot.MatchRestagedPaths(p.wtx.Pool, backup.Staged, op.Staged)
	if err != nil {
		return fmt.Errorf("compare the staged trees: %w", err)
	}
	return p.planStaging(backup.WorkspaceState, func(path string) bool { return wasRestaged(path) && !p.keep.Contains(path) })
}

// planReversePickBase removes a pick's changes from its fork's base, so that the next pick offers them again.
func (p *planner) planReversePickBase(op timeline.Operation) error {
	fork, err := workspace.Optional(p.wtx.Autocommit().Session(op.Fork))
	if err != nil || fork.PickBase.IsZero() {
		return err
	}
	changes, err := p.wtx.Pool.Diff(op.NewBase, op.OldBase)
	if err != nil {
		return err
	}
	merged, err := snapshot.Merge(p.wtx.Pool, fork.PickBase, timeline.Moves(changes), true)
	if err != nil {
		return err
	}
	p.op.Fork, p.op.OldBase = fork.ID, fork.PickBase
	p.op.NewBase, _, err = p.wtx.Pool.Edit(fork.PickBase, merged.Edits)
	return err
}
