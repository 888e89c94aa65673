package gitrepo

import (
	"io/fs"
	"os"
	"slices"
)

// FindUnreachable returns the commits that no worktree's HEAD and no ref outside refs/belay reaches.
func (r *Repo) FindUnreachable(commits []OID) ([]OID, error) {
	return r.excludeAncestors(commits, "--exclude=refs/belay/*", "--all")
}

// FindOutsideHistory returns the commits that are neither tip nor an ancestor of it. An empty tip has no history.
func (r *Repo) FindOutsideHistory(commits []OID, tip OID) ([]OID, error) {
	if tip == "" {
		return commits, nil
	}
	return r.excludeAncestors(slices.DeleteFunc(slices.Clone(commits), func(commit OID) bool { return commit == tip }), tip.String())
}

// excludeAncestors returns the commits that the git rev-list arguments in tips do not reach. It fails if a commit is missing.
func (r *Repo) excludeAncestors(commits []OID, tips ...string) ([]OID, error) {
	if len(commits) == 0 {
		return nil, nil
	}
	c := call{args: slices.Concat([]string{"rev-list", "--stdin", "--not"}, tips, []string{"--"}), exact: true}
	isRequested := map[OID]bool{}
	for _, commit := range commits {
		if !isRequested[commit] {
			isRequested[commit] = true
			c.stdin = append(append(c.stdin, commit.String()...), '\n')
		}
	}
	output, err := r.run(c)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(parseOIDs(string(output)), func(commit OID) bool { return !isRequested[commit] }), nil
}

// ListRefStorage returns paths, relative to CommonDir, of which at least one changes its
// modification time whenever a worktree's HEAD or a ref outside refs/belay changes.
func (r *Repo) ListRefStorage() []string {
	paths := []string{"HEAD", "packed-refs", "reftable", "worktrees"}
	worktreeHeads, _ := fs.Glob(os.DirFS(r.CommonDir), "worktrees/*/HEAD") // The pattern is valid.
	paths = append(paths, worktreeHeads...)
	_ = fs.WalkDir(os.DirFS(r.CommonDir), "refs", func(path string, entry fs.DirEntry, err error) error {
		if path == "refs/belay" {
			return fs.SkipDir
		}
		if err == nil && entry.IsDir() {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}
