package workspace

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/belay/belay/internal/diff"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/timeline"
)

// The reasons for which a step of a plan is not applied.
const (
	reasonKeptChanging = "something else kept changing it"
	ReasonOpenDatabase = "a program has this database open or this file locked; close it to put the file back"
)

// ApplyReport says where the workspace differs from the steps that were to be applied.
type ApplyReport struct {
	// Skipped and Lost list the steps that were not applied. A lost one has no intact copy of its new content.
	Skipped, Lost []PathNote
	Warnings      []string
	// StagingErr is why git's index could not be written.
	StagingErr error

	// narrowedPerms maps each file that got fewer permissions than planned to its mode. Warnings says why.
	narrowedPerms map[string]uint16
}

func (r ApplyReport) listUnappliedPaths() []string {
	return ListPaths(slices.Concat(r.Skipped, r.Lost))
}

// CorrectSteps returns steps as they were applied.
func (r ApplyReport) CorrectSteps(steps []object.Change) []object.Change {
	unapplied := map[string]bool{}
	for _, path := range r.listUnappliedPaths() {
		unapplied[path] = true
	}
	var applied []object.Change
	for _, step := range steps {
		if perm, narrowed := r.narrowedPerms[step.Path]; narrowed {
			step.New.Perm = perm
		}
		if !unapplied[step.Path] {
			applied = append(applied, step)
		}
	}
	return applied
}

// applySteps writes steps of op to the workspace. It replaces no open database, and no file that lacks an intact stored copy.
func (t *Tx) applySteps(op timeline.Operation, steps []object.Change) (report ApplyReport, err error) {
	if len(steps) == 0 {
		return report, nil
	}
	replaced := object.Edits{}
	for _, step := range steps {
		replaced[step.Path] = step.Old
	}
	unsaved, err := t.EnsureStoredCopies(replaced)
	if err != nil {
		return report, fmt.Errorf("verify the stored copies: %w", err)
	}
	report.Skipped = NewNotes(unsaved, reasonKeptChanging)
	databases, err := t.FindOpenDatabases(snapshot.ToEdits(steps))
	if err != nil {
		return report, err
	}
	for path := range databases {
		report.Skipped = append(report.Skipped, PathNote{path, ReasonOpenDatabase})
	}
	outcome, err := t.Directory.Apply(t.ctx, t.Pool, report.CorrectSteps(steps), op.ID)
	report.Skipped = append(report.Skipped, NewNotes(outcome.Changed, reasonKeptChanging)...)
	report.Lost, report.narrowedPerms = NewNotes(outcome.Damaged, object.Damaged.String()), map[string]uint16{}
	for _, loss := range outcome.AttributeLosses {
		report.narrowedPerms[loss.Path] = loss.Perm
		for _, failure := range loss.Failures {
			report.Warnings = append(report.Warnings, fmt.Sprintf("%s now has mode %04o; could not %v", diff.QuotePath(loss.Path), loss.Perm, failure))
		}
	}
	return report, err
}

// FindOpenDatabases maps each edited path that belongs to an open database to that database's path.
func (t *Tx) FindOpenDatabases(edits object.Edits) (map[string]string, error) {
	if t.IsInStore() || len(edits) == 0 {
		return nil, nil
	}
	probe, err := t.Directory.NewDatabaseProbe(t.Pool, t.Row.Tree)
	if err != nil {
		return nil, fmt.Errorf("look for open databases: %w", err)
	}
	defer probe.Close()
	databases := map[string]string{}
	for path, target := range edits {
		if database := probe.FindOpenDatabase(path, target); database != "" {
			databases[path] = database
		}
	}
	return databases, nil
}

// EnsureStoredCopies verifies the store's copy of each entry, and durably rewrites a damaged one from the file at its path.
// It returns the paths that still have no intact copy, because the file has changed.
func (t *Tx) EnsureStoredCopies(entries object.Edits) ([]string, error) {
	// t.Pool answers from memory for what it has just saved, which proves nothing about the store.
	batch := t.Store.DB.NewScratch(t.ctx)
	defer batch.Close()
	stored := object.NewPool(batch)
	damaged, err := snapshot.FindDamagedCopies(t.ctx, stored, entries)
	if err != nil || len(damaged) == 0 {
		return nil, err
	}
	if err := t.Directory.SaveFiles(object.NewPool(copyRepairer{batch, t.ctx, t.Store.DB}), damaged); err != nil {
		return nil, err
	}
	rewritten := object.Edits{}
	for _, path := range damaged {
		rewritten[path] = entries[path]
	}
	return snapshot.FindDamagedCopies(t.ctx, stored, rewritten)
}

// copyRepairer is an object.Backend that has an object only if the stored copy is intact, and overwrites any other.
type copyRepairer struct {
	*store.Batch
	ctx context.Context
	db  *store.DB
}

func (r copyRepairer) Has(hash object.Hash) (bool, error) {
	err := object.NewPool(r.Batch).Copy(io.Discard, hash)
	if object.IsDamage(err) {
		return false, nil
	}
	return err == nil, err
}

func (r copyRepairer) Put(hash object.Hash, packed []byte) error {
	if intact, err := r.Has(hash); intact || err != nil {
		return err
	}
	return r.db.Update(r.ctx, func(tx store.Tx) error { return tx.ReplaceObject(hash, packed) })
}
