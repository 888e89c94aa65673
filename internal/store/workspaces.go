package store

import (
	"database/sql/driver"

	"github.com/belay/belay/internal/timeline"
)

// The table also has the column rules, which is unused and remains only as part of the format.
var workspaces = table[timeline.Workspace]{
	"workspaces", "path, family, pinned, tree, staged, head, branch, merging, scanned, captured, identity, roams, epoch",
	func(w *timeline.Workspace) (*int64, []any) {
		return &w.ID, []any{
			workspacePath{w}, (*text)(&w.Namespace), &w.Pinned, &w.Tree, &w.Staged, &w.Head.Commit, (*text)(&w.Head.Branch),
			&w.Merging, &w.Scanned, (*instant)(&w.Captured), &w.Identity, &w.Roams, &w.Epoch,
		}
	},
}

// workspacePath stores a workspace's path. One that roams has none.
type workspacePath struct{ *timeline.Workspace }

func (p workspacePath) Value() (driver.Value, error) {
	if p.Roams {
		return nil, nil
	}
	return bytesOf(p.Path).Value()
}

func (p workspacePath) Scan(column any) error { return (*text)(&p.Path).Scan(column) }

// Workspace returns the workspace with that id.
func (tx Tx) Workspace(id int64) (timeline.Workspace, error) { return workspaces.get(tx, id) }

// WorkspaceAt returns the workspace whose root directory is path.
func (tx Tx) WorkspaceAt(path string) (timeline.Workspace, error) {
	if err := tx.lockName(path); err != nil {
		return timeline.Workspace{}, err
	}
	return workspaces.one(tx, `WHERE path = $1`, bytesOf(path))
}

// WorkspaceKnownAs returns the workspace whose root directory was last seen to have that identity.
func (tx Tx) WorkspaceKnownAs(identity string) (timeline.Workspace, error) {
	return workspaces.one(tx, `WHERE identity = $1 AND path IS NOT NULL ORDER BY captured DESC`, identity)
}

// SetWorkspaceIdentity records which directory is at a workspace's path.
func (tx Tx) SetWorkspaceIdentity(id int64, identity string) error {
	return tx.exec(`UPDATE workspaces SET identity = $2 WHERE id = $1`, id, identity)
}

// MoveWorkspace gives w another path. A namespace that is named after the old path
// takes the new name if that is free, so that whatever comes to the old path does not join it.
func (tx Tx) MoveWorkspace(w timeline.Workspace, path string) error {
	if err := tx.exec(`UPDATE workspaces SET path = $2 WHERE id = $1`, w.ID, bytesOf(path)); err != nil || w.Namespace != w.Path {
		return err
	}
	if taken, err := workspaces.all(tx, `WHERE family = $1`, bytesOf(path)); err != nil || len(taken) > 0 {
		return err
	}
	if err := tx.exec(`UPDATE workspaces SET family = $2 WHERE family = $1`, bytesOf(w.Namespace), bytesOf(path)); err != nil {
		return err
	}
	return tx.exec(`UPDATE sessions SET family = $2 WHERE family = $1`, bytesOf(w.Namespace), bytesOf(path))
}

// Workspaces lists every workspace.
func (tx Tx) Workspaces() ([]timeline.Workspace, error) { return workspaces.all(tx, `ORDER BY id`) }

// AddWorkspace inserts w and sets its id.
func (tx Tx) AddWorkspace(w *timeline.Workspace) error { return workspaces.insert(tx, w) }

// SaveWorkspace stores what captures change in w. The caller holds the workspace's lock.
// It returns ErrFenced if w roams and has been taken since.
func (tx Tx) SaveWorkspace(w timeline.Workspace) error {
	changed, err := tx.count(`UPDATE workspaces SET pinned = $2, tree = $3, staged = $4, head = $5, branch = $6, scanned = $7, captured = $8,
		merging = $9 WHERE id = $1 AND epoch = $10`,
		w.ID, w.Pinned, w.Tree, w.Staged, w.Head.Commit, bytesOf(w.Head.Branch), w.Scanned, (*instant)(&w.Captured), w.Merging, w.Epoch)
	if err == nil && changed == 0 {
		return ErrFenced
	}
	return err
}

// RetireWorkspace frees a path for another workspace. The history of the one that had it stays.
func (tx Tx) RetireWorkspace(path string) error {
	return tx.exec(`UPDATE workspaces SET path = NULL WHERE path = $1`, bytesOf(path))
}
