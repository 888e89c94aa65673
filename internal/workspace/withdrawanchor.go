package workspace

import (
	"context"
	"fmt"
	"time"

	"github.com/belay/belay/internal/gitstash"
)

// anchorLockTimeout bounds the total wait for the other worktrees' locks.
const anchorLockTimeout = 200 * time.Millisecond

// shareAnchor records a linked worktree's new HEAD in the namespace's other workspaces. Once the worktree
// and its branch are deleted, only their captures can drop the refs that are based on that commit.
// It skips a workspace that is locked or has invalid settings; garbage collection checks every base.
func (w *withdrawal) shareAnchor(ctx context.Context) error {
	if w.state.NewLinkedHead == "" {
		return nil
	}
	rows, err := w.Autocommit(ctx).Workspaces()
	if err != nil {
		return fmt.Errorf("list the workspaces: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, anchorLockTimeout)
	defer cancel()
	for _, row := range rows {
		if row.Namespace != w.Namespace || row.Path == "" || row.Path == w.Dir() {
			continue
		}
		other, err := w.Store.LoadWorkspace(row)
		if err != nil {
			continue
		}
		if lock := other.getLock(); lock.Acquire(ctx) == nil {
			gitstash.AddAnchor(other.Directory, w.state.NewLinkedHead)
			lock.Release()
		}
	}
	return nil
}
