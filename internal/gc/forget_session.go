package gc

import (
	"context"
	"os"
	"strings"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/fork"
	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

// ForgetOptions configures ForgetSession.
type ForgetOptions struct {
	// Force deletes a fork even if it has unpicked changes or the only copy of git data.
	Force bool
	// HandOverDir is the directory of the files that were given to the session's agent. It is deleted with the session.
	HandOverDir string
}

// ForgetSession deletes session and its refs, and collects garbage. belay.Session.Forget documents the contract.
func ForgetSession(ctx context.Context, session *workspace.Session, opts ForgetOptions) (Report, error) {
	writer, err := session.Claim(ctx, workspace.WriterOptions{AllowMoved: true})
	if err != nil {
		return Report{}, err
	}
	defer writer.Lock.Release()
	return forgetAndCollect(ctx, session.Workspace.Store, func(report *Report) error {
		wtx, err := session.Workspace.Begin(ctx)
		if err != nil {
			return err
		}
		defer wtx.Close()
		row, _, err := session.LoadPosition(wtx.Autocommit())
		if err != nil {
			return err
		}
		if row.PickInto != 0 && !opts.Force {
			if err := checkForkPicked(wtx, row); err != nil {
				return err
			}
			if err := checkNoLastCopy(wtx, row); err != nil {
				return err
			}
		}
		if report.Refs, err = wtx.DropRefs(func(point string) bool { return strings.HasPrefix(point, session.Name+"/") }); err != nil {
			return err
		}
		if err := deleteSession(wtx, row); err != nil {
			return err
		}
		_ = os.Remove(writer.Lock.Path()) // This fails on Windows, because the file is open.
		return os.RemoveAll(opts.HandOverDir)
	})
}

// deleteSession deletes session. If it is the workspace's only session, the last capture is cleared too,
// or the whole workspace is deleted if it is a fork's and its directory is missing or deletable.
func deleteSession(wtx *workspace.Tx, session timeline.Session) error {
	sessions, err := wtx.Autocommit().RecentSessions(wtx.Row.ID, 2)
	if err != nil {
		return err
	}
	isLast, isFork := len(sessions) == 1, session.PickInto != 0
	_, statErr := os.Stat(wtx.Dir())
	if isLast && isFork && (disk.IsMissing(statErr) || isDirectoryDeletable(wtx)) {
		return deleteForkWorkspace(wtx, session)
	}
	if statErr == nil && (isFork || isLast && hasDefaultForkPath(wtx)) {
		wtx.Store.Warn("the fork's directory stays, for you to delete: %s", wtx.Dir())
	}
	if err := wtx.Commit(func(tx store.Tx) error { return workspace.ForgetSession(tx, session) }); err != nil || !isLast {
		return err
	}
	return clearLastCapture(wtx)
}

func hasDefaultForkPath(wtx *workspace.Tx) bool {
	_, inside := disk.Within(fork.GetDefaultParent(wtx.Store), wtx.Dir())
	return inside
}

// isDirectoryDeletable reports whether the workspace is at a fork's default path, and its repository is unused since the clone.
func isDirectoryDeletable(wtx *workspace.Tx) bool {
	isUsed := false
	err := wtx.WithRepo(func(repo *gitrepo.Repo) (err error) {
		isUsed, err = repo.UsedSinceClone()
		return err
	})
	return hasDefaultForkPath(wtx) && !isUsed && err == nil
}

// deleteForkWorkspace atomically deletes a fork's session, workspace row and directory.
func deleteForkWorkspace(wtx *workspace.Tx, session timeline.Session) error {
	dir := wtx.Dir()
	wtx.ClearState()
	commit := func() error {
		return wtx.Commit(func(tx store.Tx) error {
			if err := tx.ForgetSession(session); err != nil {
				return err
			}
			return tx.ForgetWorkspace(session)
		})
	}
	if dir == "" { // A later fork has reused the path.
		return commit()
	}
	return fork.DeleteDirectory(wtx.Context(), wtx.Store, dir, commit)
}
