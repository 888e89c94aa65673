package gc

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/diff"
	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/gitstash"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

// LastCopyError is the refusal to delete Dir, which holds the only copy of Items. The root converts it to belay.LastCopyError.
type LastCopyError struct {
	Fork, Dir string
	Items     []string
}

func (e *LastCopyError) Error() string {
	return fmt.Sprintf("fork %s was not forgotten, because %s holds the only copy of: %s", e.Fork, e.Dir, workspace.FormatList(e.Items))
}

// Unwrap returns workspace.ErrRefused.
func (e *LastCopyError) Unwrap() error { return workspace.ErrRefused }

// checkForkPicked refuses if the files of the fork session differ from its pick base.
func checkForkPicked(wtx *workspace.Tx, session timeline.Session) error {
	if _, err := os.Stat(wtx.Dir()); err == nil {
		if err := wtx.Capture(workspace.CaptureOptions{}); err != nil {
			return err
		}
	} else if wtx.Row.Tree.IsZero() {
		return nil // Neither the directory nor the store has its files any more.
	}
	changes, err := wtx.Pool.Diff(session.PickBase, wtx.Row.Tree)
	if err != nil {
		return err
	}
	var unpicked []string
	for _, change := range changes {
		// An omitted path cannot be picked. It counts as a change unless it is a dependency directory, which can be reinstalled.
		isOmitted := change.Omission() != 0 && change.New.Kind != object.Absent && change.New.Reason != object.Dependencies
		if change.TouchesContent() || isOmitted {
			unpicked = append(unpicked, change.Path)
		}
	}
	if len(unpicked) > 0 {
		return workspace.CauseUnpickedChanges.For(session.Name).Errorf(workspace.ErrRefused, "fork %s has work that has not been picked (%s)", session.Name, workspace.FormatList(unpicked))
	}
	return nil
}

// checkNoLastCopy refuses if forgetting the fork session would delete its directory, and with it git data that a pick cannot copy.
func checkNoLastCopy(wtx *workspace.Tx, session timeline.Session) error {
	sessions, err := wtx.Autocommit().RecentSessions(wtx.Row.ID, 2)
	if err != nil || len(sessions) > 1 || wtx.LastCapture == nil || !isDirectoryDeletable(wtx) {
		return err
	}
	origin, err := wtx.Autocommit().Workspace(session.PickInto)
	if err != nil {
		return fmt.Errorf("find the origin of fork %s: %w", session.Name, err)
	}
	items, err := listUniqueStaged(wtx, session)
	if err != nil {
		return fmt.Errorf("compare what is staged in %s: %w", wtx.Dir(), err)
	}
	// Snapshots omit dependency directories, which can also contain repositories.
	err = filepath.WalkDir(wtx.Dir(), func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			items = append(items, fmt.Sprintf("the contents of %s, which cannot be read", path))
			return nil
		}
		if entry.Name() != ".git" {
			return wtx.Context().Err()
		}
		relativeDir := "." + strings.TrimPrefix(filepath.Dir(path), wtx.Dir())
		items = append(items, listUniqueInRepository(wtx, filepath.Clean(relativeDir), origin.Path)...)
		if entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
	if err != nil || len(items) == 0 {
		return err
	}
	return &LastCopyError{session.Name, wtx.Dir(), items}
}

// listUniqueInRepository describes the git data that only the fork's repository at relativeDir has, or that cannot be verified.
func listUniqueInRepository(wtx *workspace.Tx, relativeDir, originDir string) (items []string) {
	repo, err := gitrepo.Open(wtx.Context(), filepath.Join(wtx.Dir(), relativeDir), wtx.Directory.CacheDir, false)
	if errors.Is(err, gitrepo.ErrNoRepository) && relativeDir != "." {
		return nil
	} else if err != nil {
		return []string{fmt.Sprintf("the repository in %s, which cannot be read (%v)", diff.QuotePath(relativeDir), err)}
	}
	defer repo.Close()
	var origin *gitrepo.Repo
	if originDir != "" {
		// If the origin has no readable repository, the fork's is the only one.
		if origin, _ = gitrepo.Open(wtx.Context(), filepath.Join(originDir, relativeDir), wtx.Store.GetCacheDir(originDir), false); origin != nil {
			defer origin.Close()
		}
	}
	items = describeUniqueRefs(repo, origin, relativeDir)
	for _, dir := range repo.ListLinkedWorktrees() {
		items = append(items, "the git data of the linked worktree "+diff.QuotePath(dir))
	}
	for _, gitDir := range repo.ListSubmoduleRepositories() {
		items = append(items, describeUniqueRefs(repo.OpenGitDir(gitDir), nil, gitDir)...)
	}
	return items
}

func describeUniqueRefs(repo, origin *gitrepo.Repo, name string) []string {
	items, err := repo.ListUnique(origin, "refs/belay/*")
	if err != nil {
		items = append(items, fmt.Sprintf("commits that cannot be listed (%v)", err))
	}
	for i := 0; name != "." && i < len(items); i++ {
		items[i] += " in " + diff.QuotePath(name)
	}
	return items
}

// listUniqueStaged describes the contents that were staged in the fork and differ from the file at the same path.
func listUniqueStaged(wtx *workspace.Tx, session timeline.Session) (items []string, err error) {
	start, err := wtx.Autocommit().FirstPoint(session.ID)
	if err != nil {
		return nil, err
	}
	staging, err := gitstash.StoreStaging(wtx.Context(), wtx.LastCapture, wtx.Row.Staged)
	if err != nil {
		return nil, err
	}
	changes, err := wtx.Pool.Diff(start.Staged, staging.Tree)
	if err != nil {
		return nil, err
	}
	for _, change := range changes {
		_, path, _ := strings.Cut(change.Path, "/") // The first component is the stage.
		file, err := wtx.Pool.Lookup(wtx.State.Tree, path)
		if err != nil {
			return nil, err
		}
		isUnique := change.New.HasContent() && change.New.Size > 0 && change.New.Hash != file.Hash
		if isUnique || change.New.Kind == object.Omitted {
			items = append(items, "the staged version of "+diff.QuotePath(path))
		}
	}
	return items, nil
}
