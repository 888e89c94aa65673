package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// cline replays the git commands of @cline/core 0.2.2, without the time that Cline itself spends between them.
type cline struct {
	cmd *runner
	// index is the scratch index for untracked files, which is kept between checkpoints. list feeds it their names.
	index, list string
	count       int
}

func startCline(cmd *runner, home string, _ options) saver {
	return &cline{cmd: cmd, index: filepath.Join(home, "cline.index"), list: filepath.Join(home, "cline.list")}
}

func (c *cline) checkpoint(ctx context.Context) (checkpoint, error) {
	s := script{runner: c.cmd}
	stash := s.git(ctx, "stash", "create")
	names := s.git(ctx, "ls-files", "-oz", "--exclude-standard")
	if s.err != nil {
		return checkpoint{}, s.err
	}
	var untrackedTree string
	untrackedTree, s.err = c.writeTree(ctx, names)
	untracked := s.git(ctx, "commit-tree", untrackedTree, "-m", "untracked files")
	tree := s.git(ctx, "rev-parse", stash+"^{tree}")
	head := s.git(ctx, "rev-parse", stash+"^1")
	index := s.git(ctx, "rev-parse", stash+"^2")
	commit := s.git(ctx, "commit-tree", tree, "-p", head, "-p", index, "-p", untracked, "-m", "checkpoint")
	c.count++
	ref := fmt.Sprintf("refs/cline/checkpoints/%d", c.count)
	s.git(ctx, "update-ref", ref, commit)
	return checkpoint{id: commit, ref: ref}, s.err
}

func (c *cline) saved(ctx context.Context, latest checkpoint, path string) (string, error) {
	return c.cmd.stashed(ctx, latest.ref, path)
}

func (*cline) stop(context.Context) error { return nil }

// writeTree stores the files with the given NUL-terminated names as a tree.
func (c *cline) writeTree(ctx context.Context, names string) (string, error) {
	scratch := &runner{dir: c.cmd.dir, env: append(slices.Clip(c.cmd.env), "GIT_INDEX_FILE="+c.index)}
	s := script{runner: scratch, err: os.WriteFile(c.list, []byte(names), 0o644)}
	s.git(ctx, "add", "--force", "--pathspec-from-file="+c.list, "--pathspec-file-nul")
	// The listing is there to find files that have gone. No file that a race has saved ever does.
	if s.git(ctx, "ls-files", "-z") != names && s.err == nil {
		return "", fmt.Errorf("%s does not list exactly the untracked files", c.index)
	}
	tree := s.git(ctx, "write-tree")
	c.cmd.peak = max(c.cmd.peak, scratch.peak)
	return tree, s.err
}

func (c *cline) diff(ctx context.Context, latest checkpoint) ([]string, error) {
	s := script{runner: c.cmd}
	changed := pathsAfterTab(s.git(ctx, "diff", "--raw", latest.ref))
	untracked := lines(s.git(ctx, "ls-files", "-o", "--exclude-standard"))
	saved := pathsAfterTab(s.git(ctx, "ls-tree", "-r", latest.ref+"^3"))
	added := slices.DeleteFunc(untracked, func(name string) bool { return slices.Contains(saved, name) })
	return append(changed, added...), s.err
}

func (c *cline) restore(ctx context.Context, to checkpoint) error {
	s := script{runner: c.cmd}
	s.git(ctx, "stash", "push", "-u")
	s.git(ctx, "stash", "drop")
	s.git(ctx, "reset", "--hard")
	s.git(ctx, "clean", "-fd")
	s.git(ctx, "stash", "apply", to.ref)
	return s.err
}

// pathsAfterTab returns the paths of a listing in which a tab ends each line's other fields.
func pathsAfterTab(listing string) []string {
	paths := lines(listing)
	for i, line := range paths {
		paths[i] = line[strings.IndexByte(line, '\t')+1:]
	}
	return paths
}
