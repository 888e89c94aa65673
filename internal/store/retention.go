package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/timeline"
)

var held = table[timeline.Held]{
	"points", "workspace, session, work, turn, step, phase, tree, staged, length(label) > 0, created",
	func(p *timeline.Held) (*int64, []any) {
		return &p.ID, []any{&p.Workspace, &p.Session, &p.ChangeSet, &p.Turn, &p.Step, &p.Phase, &p.Tree, &p.Staged, &p.Labelled, (*instant)(&p.Created)}
	},
}

// HeldPoints lists the points that have snapshots and whose id is above after, oldest first.
func (tx Tx) HeldPoints(after int64) ([]timeline.Held, error) {
	return held.all(tx, `WHERE id > $1 AND tree IS NOT NULL ORDER BY id`, after)
}

// HeldIn is HeldPoints for one workspace.
func (tx Tx) HeldIn(workspace int64) ([]timeline.Held, error) {
	return held.all(tx, `WHERE workspace = $1 AND tree IS NOT NULL ORDER BY id`, workspace)
}

// AllSessions lists the sessions of every workspace.
func (tx Tx) AllSessions() ([]timeline.Session, error) {
	return sessions.all(tx, `WHERE workspace > 0`)
}

// ListUnfinishedBackups lists the points saved by operations that have not finished.
func (tx Tx) ListUnfinishedBackups() ([]int64, error) {
	return column[int64](tx, `SELECT saved FROM operations WHERE state IN ('applying', 'interrupted')`)
}

// DropSnapshot takes a point's files from it, unless it has been labelled meanwhile. Its conversation stays.
func (tx Tx) DropSnapshot(point timeline.Held) error {
	dropped, err := tx.count(`UPDATE points SET tree = NULL, staged = NULL WHERE id = $1 AND length(label) = 0`, point.ID)
	if dropped == 0 || point.Phase != timeline.Saved {
		return err
	}
	return tx.exec(`UPDATE operations SET plan = $3, staged = NULL WHERE workspace = $1 AND number = $2`, point.Workspace, point.Turn, new(changeList))
}

// SetSnapshot replaces a point's trees.
func (tx Tx) SetSnapshot(point timeline.Held) error {
	return tx.exec(`UPDATE points SET tree = $2, staged = $3 WHERE id = $1`, point.ID, point.Tree, point.Staged)
}

// Links returns the shape of a session's lists of changes, oldest first.
func (tx Tx) Links(session int64) ([]timeline.Link, error) {
	return table[timeline.Link]{"works", "previous, basis, thinned", func(l *timeline.Link) (*int64, []any) {
		return &l.ID, []any{&l.Previous, &l.Attribution, &l.Pruned}
	}}.all(tx, `WHERE session = $1 ORDER BY id`, session)
}

// ChangeSet returns a change set.
func (tx Tx) ChangeSet(id int64) (timeline.ChangeSet, error) { return changeSets.get(tx, id) }

// SaveChangeSet stores what retention can change in a change set.
func (tx Tx) SaveChangeSet(w timeline.ChangeSet) error {
	return tx.exec(`UPDATE works SET basis = $2, thinned = $3, changes = $4 WHERE id = $1`, w.ID, w.Attribution, w.Pruned, (*changeList)(&w.Changes))
}

// Roots is a position in the growing tables that refer to objects.
type Roots struct {
	point, changeSetID, operation int64
	// RowProblems describes the rows that Mark skipped because they cannot be decoded.
	RowProblems []string
}

// Roots returns the position after the rows that there are. Ids are not committed in their order, so it must run in Alone.
func (tx Tx) Roots() (r Roots, err error) {
	err = tx.each([]any{&r.point, &r.changeSetID, &r.operation}, func() error { return nil }, `SELECT (SELECT coalesce(max(id), 0) FROM points),
		(SELECT coalesce(max(id), 0) FROM works), (SELECT coalesce(max(id), 0) FROM operations)`)
	return r, err
}

// Mark marks every object that the rows added since the last call refer to, and all that the few rows that change do.
func (r *Roots) Mark(tx Tx, marker *object.Marker) error {
	trees, err := tx.LooseTrees()
	if err != nil {
		return err
	}
	points, err := tx.HeldPoints(r.point)
	if err != nil {
		return err
	}
	for _, point := range points {
		trees, r.point = append(trees, point.Tree, point.Staged), point.ID
	}
	var packedChanges, metadataUpdate []byte
	markChanges := func(table string, id int64) error {
		changes, err := object.DecodeChanges(packedChanges)
		r.addRowProblem(table, id, err)
		return marker.Changes(changes)
	}
	err = tx.each([]any{&r.changeSetID, &packedChanges}, func() error { return markChanges("works", r.changeSetID) },
		`SELECT id, changes FROM works WHERE id > $1 AND NOT thinned ORDER BY id`, r.changeSetID)
	if err != nil {
		return err
	}
	var op timeline.Operation
	err = tx.each([]any{&r.operation, &packedChanges, &op.Staged, &metadataUpdate}, func() error {
		if metadataUpdate != nil {
			r.addRowProblem("operations", r.operation, asJSON(&op.MetadataUpdate).Scan(metadataUpdate))
		}
		trees, op = append(trees, op.Staged, op.OldBase, op.NewBase), timeline.Operation{}
		return markChanges("operations", r.operation)
	}, `SELECT o.id, plan, o.staged, sequel FROM operations o JOIN points p ON p.id = o.saved WHERE o.id > $1 AND p.tree IS NOT NULL ORDER BY o.id`, r.operation)
	for i := 0; err == nil && i < len(trees); i++ {
		err = marker.Tree(trees[i])
	}
	return err
}

func (r *Roots) addRowProblem(table string, id int64, err error) {
	if err != nil {
		r.RowProblems = append(r.RowProblems, fmt.Sprintf("row %d of %s: %v", id, table, err))
	}
}

// LooseTrees lists the trees that workspaces and forks hold on to, apart from any point.
func (tx Tx) LooseTrees() ([]object.Hash, error) {
	return column[object.Hash](tx, `SELECT tree FROM workspaces UNION SELECT staged FROM workspaces
		UNION SELECT scanned FROM workspaces UNION SELECT pick_base FROM sessions UNION SELECT tree FROM bases`)
}

// EachObject calls visit with the hash and stored size of every object.
func (tx Tx) EachObject(visit func(hash object.Hash, size int64) error) error {
	var hash object.Hash
	var size int64
	return tx.each([]any{&hash, &size}, func() error { return visit(hash, size) }, `SELECT hash, length(data) FROM objects`)
}

// DeleteObjects deletes objects. It must run in Alone.
func (tx Tx) DeleteObjects(hashes []object.Hash) (err error) {
	if !tx.db.sqlite {
		return tx.exec(`DELETE FROM objects WHERE hash = ANY($1)`, hashArray(hashes))
	}
	// Shrink truncates these pages next. Zeroing them first would write as much as is deleted, maybe to a full disk.
	mode, err := scalar[int](tx, `PRAGMA secure_delete`)
	if err != nil {
		return err
	}
	if mode == 1 {
		err = tx.exec(`PRAGMA secure_delete = FAST`)
		defer func() {
			_, restoreErr := tx.on.ExecContext(context.WithoutCancel(tx.ctx), `PRAGMA secure_delete = ON`)
			err = errors.Join(err, restoreErr)
		}()
	}
	for i := 0; err == nil && i < len(hashes); i++ {
		err = tx.exec(`DELETE FROM objects WHERE hash = $1`, hashes[i])
	}
	return err
}
