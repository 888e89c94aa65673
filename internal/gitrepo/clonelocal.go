package gitrepo

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/disk"
)

// maxToolDataSize bounds what a clone gets of one entry in the git directory. Keys are small, and caches are not.
const maxToolDataSize = 1 << 20

// isGitState reports whether an entry of the git directory belongs to git itself, or to an operation in progress.
func isGitState(name string) bool {
	names := []string{
		"branches", "commondir", "config", "config.worktree", "description", "gitdir", "hooks", "index", "info", "lfs", "locked", "logs",
		"lost-found", "modules", "objects", "packed-refs", "refs", "reftable", "remotes", "rr-cache", "sequencer", "shallow", "worktrees",
	}
	prefixes := []string{"rebase-", "sharedindex.", "fsmonitor", "gc.", "index.", "next-index", "tmp_", "belay", "."}
	hasPrefix := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	isPseudoref := name == strings.ToUpper(name) // HEAD, MERGE_MSG, BISECT_LOG and the like.
	return isPseudoref || slices.Contains(names, name) || slices.ContainsFunc(prefixes, hasPrefix) || strings.HasSuffix(name, ".lock")
}

// copyToolData copies what other tools keep in source's git directory, such as
// git-crypt's keys, a filter's script or an included configuration file, with its permissions.
func (r *Repo) copyToolData(source *Repo) error {
	for _, sourceDir := range slices.Compact([]string{source.CommonDir, source.GitDir}) {
		entries, err := os.ReadDir(sourceDir)
		if err != nil {
			return fmt.Errorf("list the git directory: %w", err)
		}
		for _, entry := range entries {
			if isGitState(entry.Name()) {
				continue
			}
			for _, path := range listToolFiles(sourceDir, entry.Name()) {
				err := copyToolFile(filepath.Join(sourceDir, path), filepath.Join(r.GitDir, path))
				if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
					return fmt.Errorf("copy %s from the git directory: %w", path, err)
				}
			}
		}
	}
	return nil
}

// listToolFiles returns the paths, relative to gitDir, that lead to regular files at or
// below name. It returns none if they take more than maxToolDataSize, counting 4 KiB for each.
func listToolFiles(gitDir, name string) []string {
	const blockSize = 4 << 10
	var paths []string
	var totalSize int64
	_ = fs.WalkDir(os.DirFS(gitDir), name, func(path string, _ fs.DirEntry, _ error) error { // What cannot be listed is not copied.
		if info, err := os.Stat(filepath.Join(gitDir, path)); err == nil && info.Mode().IsRegular() {
			paths = append(paths, path)
			totalSize += max(info.Size(), blockSize)
		}
		if totalSize > maxToolDataSize {
			paths = nil
			return fs.SkipAll
		}
		return nil
	})
	return paths
}

func copyToolFile(sourcePath, targetPath string) error {
	info, err := os.Stat(sourcePath)
	if err != nil {
		return err
	}
	data, err := disk.ReadRegular(sourcePath)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(targetPath), 0o700); err != nil {
		return err
	}
	return os.WriteFile(targetPath, data, info.Mode().Perm())
}

// copyConditionalFilters writes source's filter settings into r's own configuration if an include
// may not apply at r's path. Without its clean filter, a clone would commit an encrypted file as plaintext.
func (r *Repo) copyConditionalFilters(source *Repo) error {
	if !source.Config.HasIncludes {
		return nil
	}
	listing, err := source.git("config", "--list", "--show-origin", "-z")
	if err != nil {
		return err
	}
	for _, s := range parseListing(source.RootDir, listing) {
		if !strings.HasPrefix(s.key, "filter.") || s.file == "" {
			continue
		}
		if err := r.editConfig("config", "--replace-all", s.key, s.value); err != nil {
			return err
		}
	}
	return nil
}
