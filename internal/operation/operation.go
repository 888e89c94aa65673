// Package operation plans restore, rewind, revert, pick and undo, and applies each plan under the workspace's journal.
// Every operation first saves a backup snapshot of the current state, to which Undo returns.
package operation

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

// Scope says whether an operation affects the files, the conversation or both.
type Scope int

// The scopes, in the order of the root package's constants.
const (
	CodeAndChat Scope = iota
	CodeOnly
	ChatOnly
)

// maxPlanAttempts bounds how often an operation is planned again because its files changed after the capture.
const maxPlanAttempts = 3

// planFunc fills in an empty planner. It may be called again, with a newer capture.
type planFunc func(*planner) error

// runOperation captures w, plans an operation with plan, and applies it unless dryRun is set.
// With the scope ChatOnly it does not wait for other sessions' tools, and captures nothing where snapshots are off.
func runOperation(ctx context.Context, w *workspace.Workspace, scope Scope, dryRun bool, plan planFunc) (Result, error) {
	if w.IsInStore() {
		return runInStore(ctx, w, dryRun, plan)
	}
	wtx, err := w.Begin(ctx)
	if err != nil {
		return Result{}, err
	}
	defer wtx.Close()
	wtx.Batch.ReduceReserve()
	if scope != ChatOnly {
		if err := wtx.CheckNoToolRunning(); err != nil {
			return Result{}, err
		}
	}
	// A file that the capture has wrong, or that has changed since, is read and saved again before it is replaced.
	forceRead := map[string]bool{}
	for attempt := 1; ; attempt++ {
		if err := saveCurrentState(wtx, scope, forceRead); err != nil {
			return Result{}, err
		}
		p, err := buildPlan(wtx, plan)
		if err != nil {
			return Result{}, err
		}
		p.otherLinkCounts = wtx.Directory.CountOtherLinks(p.op.Plan)
		if dryRun {
			return p.predictResult()
		}
		stalePaths, err := findStalePaths(wtx, p.op.Plan)
		if err != nil {
			return Result{}, err
		}
		if len(stalePaths) == 0 || attempt == maxPlanAttempts { // Applying checks once more, and skips what keeps changing.
			return p.applyPlan()
		}
		maps.Copy(forceRead, stalePaths)
	}
}

// runAsWriter is runOperation for an operation that moves a session, and so must be its writer.
// plan receives the session's row and head as they are under the workspace lock.
func runAsWriter(ctx context.Context, session *workspace.Session, scope Scope, dryRun bool, plan func(*planner, timeline.Session, timeline.Point) error) (Result, error) {
	writer, err := session.Claim(ctx, workspace.WriterOptions{})
	if err != nil {
		return Result{}, err
	}
	defer writer.Close()
	return runOperation(ctx, session.Workspace, scope, dryRun, func(p *planner) error {
		row, head, err := session.LoadPosition(p.wtx.Autocommit())
		if err != nil {
			return err
		}
		if err := p.wtx.CheckNoUnfinishedOperation(); err != nil {
			return err
		}
		if head.ID == 0 {
			return workspace.Errorf(workspace.ErrNotFound, "session %s has no point yet", session.Name)
		}
		p.op.Session, p.op.From, p.op.To = row.ID, row.Position, row.Position
		return plan(p, row, head)
	})
}

func saveCurrentState(wtx *workspace.Tx, scope Scope, forceRead map[string]bool) error {
	if wtx.Dir() == "" || scope == ChatOnly && wtx.Settings.NoSnapshots {
		return nil
	}
	if err := wtx.Capture(workspace.CaptureOptions{Staging: true, ForceRead: forceRead}); err != nil {
		return err
	}
	return wtx.CommitNoSync()
}

// findStalePaths returns the paths of steps whose files no longer match the capture.
func findStalePaths(wtx *workspace.Tx, steps []object.Change) (map[string]bool, error) {
	if len(steps) == 0 {
		return nil, nil
	}
	findings, err := wtx.Directory.InspectPlan(wtx.Context(), steps)
	if err != nil {
		return nil, fmt.Errorf("inspect the files to replace: %w", err)
	}
	stalePaths := map[string]bool{}
	for _, finding := range findings {
		if !finding.Now.Same(finding.Old) {
			stalePaths[finding.Path] = true
		}
	}
	return stalePaths, nil
}

// applyPlan durably commits the backup snapshot and the plan, and only then writes files.
func (p *planner) applyPlan() (Result, error) {
	var backup timeline.Point
	err := p.wtx.Commit(func(tx store.Tx) (err error) {
		backup, err = p.addToJournal(tx)
		return err
	})
	if err != nil {
		return Result{}, err
	}
	report, err := p.wtx.FinishOperation(p.op, backup, p.op.Plan)
	if err != nil {
		return Result{}, err
	}
	p.addApplyReport(report)
	return p.buildResult(), nil
}

// addToJournal inserts the operation and its backup snapshot, and returns the latter.
func (p *planner) addToJournal(tx store.Tx) (timeline.Point, error) {
	number, err := tx.NextOperation(p.wtx.Row.ID)
	if err != nil {
		return timeline.Point{}, fmt.Errorf("number the %s: %w", p.op.Kind, err)
	}
	backup := timeline.Point{
		Workspace: p.wtx.Row.ID, Turn: number, Phase: timeline.Saved, WorkspaceState: p.wtx.State,
		Message: p.op.From.Tail, Changed: timeline.Summarize(p.op.Plan), Created: time.Now(),
	}
	if err := tx.AddPoint(&backup); err != nil {
		return backup, fmt.Errorf("save the backup snapshot: %w", err)
	}
	p.op.Workspace, p.op.Number, p.op.Saved, p.op.State, p.op.Created = backup.Workspace, number, backup.ID, timeline.Applying, backup.Created
	p.result.Backup = backup.Name("")
	return backup, tx.AddOperation(&p.op)
}
