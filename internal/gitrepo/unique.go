package gitrepo

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// ListUnique describes the commits and annotated tags that would be lost with r: those that a ref, a reflog or any
// work tree's HEAD names, and that neither origin nor a remote-tracking ref reaches. origin may be nil.
// Refs that match ignoredRefs, a glob, do not count.
func (r *Repo) ListUnique(origin *Repo, ignoredRefs string) ([]string, error) {
	commits, err := r.git("rev-list", "--no-walk", "--exclude="+ignoredRefs, "--all", "--reflog")
	if err != nil {
		return nil, fmt.Errorf("list the commits of %s: %w", r.RootDir, err)
	}
	tags, err := r.Refs("refs/tags")
	if err != nil {
		return nil, fmt.Errorf("list the tags of %s: %w", r.RootDir, err)
	}
	tips := parseOIDs(commits)
	isCommit := map[OID]bool{}
	for _, tip := range tips {
		isCommit[tip] = true
	}
	for _, tag := range tags {
		if !isCommit[tag.Commit] {
			tips = append(tips, tag.Commit)
		}
	}
	if origin != nil {
		if tips, err = origin.dropReachable(tips, "--all", "--reflog"); err != nil {
			return nil, err
		}
	}
	var unique []string
	var unsharedCommits []OID
	for _, tip := range tips {
		if isCommit[tip] {
			unsharedCommits = append(unsharedCommits, tip)
		} else {
			unique = append(unique, fmt.Sprintf("tag object %.10s", tip))
		}
	}
	unsharedCommits, err = r.dropReachable(unsharedCommits, "--remotes")
	for _, commit := range unsharedCommits {
		unique = append(unique, fmt.Sprintf("commit %.10s", commit))
	}
	return unique, err
}

// dropReachable returns oids without the commits that revisions reach in r, and without the other objects that r has.
func (r *Repo) dropReachable(oids []OID, revisions ...string) ([]OID, error) {
	isKept := map[OID]bool{}
	var existingOIDs []OID
	err := r.ReadObjects(oids, func(oid OID, _ int64, content io.Reader) error {
		if content == nil {
			isKept[oid] = true
		} else {
			existingOIDs = append(existingOIDs, oid)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("look up commits in %s: %w", r.RootDir, err)
	}
	if existingOIDs != nil {
		unreachable, err := r.run(call{args: append([]string{"rev-list", "--stdin", "--not"}, revisions...), stdin: joinOIDs(existingOIDs)})
		if err != nil {
			return nil, fmt.Errorf("find unreachable commits in %s: %w", r.RootDir, err)
		}
		for _, oid := range parseOIDs(string(unreachable)) {
			isKept[oid] = true
		}
	}
	return slices.DeleteFunc(oids, func(oid OID) bool { return !isKept[oid] }), nil
}

// ListLinkedWorktrees returns the directories of the linked work trees that still exist.
func (r *Repo) ListLinkedWorktrees() (dirs []string) {
	parent := filepath.Join(r.CommonDir, "worktrees")
	entries, _ := os.ReadDir(parent) // The directory exists only once there has been one.
	for _, entry := range entries {
		gitDir := filepath.Join(parent, entry.Name())
		if gitFile := followFile(gitDir, filepath.Join(gitDir, "gitdir"), ""); gitFile != "" {
			dirs = append(dirs, filepath.Dir(gitFile))
		}
	}
	return dirs
}

// ListSubmoduleRepositories returns the git directories of submodules, checked out or not, that lie inside r's own.
func (r *Repo) ListSubmoduleRepositories() (gitDirs []string) {
	_ = filepath.WalkDir(filepath.Join(r.CommonDir, "modules"), func(path string, _ fs.DirEntry, _ error) error {
		if isGitDir(path) {
			gitDirs = append(gitDirs, path)
		}
		return nil
	})
	return gitDirs
}

func isGitDir(path string) bool {
	_, headErr := os.Stat(filepath.Join(path, "HEAD"))
	_, objectsErr := os.Stat(filepath.Join(path, "objects"))
	return headErr == nil && objectsErr == nil
}

// OpenGitDir returns the repository at gitDir for ListUnique, whether or not it has a work tree.
func (r *Repo) OpenGitDir(gitDir string) *Repo {
	return &Repo{Location: Location{gitDir, gitDir, gitDir}, Config: r.Config, ctx: r.ctx}
}
