package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

var treeNames = []string{"small", "medium", "large"}

// marker is a file found only in repositories that were made here, and so may be reset.
const marker = ".git/belay-bench"

// A filler puts a tree's files in an empty directory.
type filler func(ctx context.Context, dir string) error

func source(name, linuxArchive string) filler {
	return func(ctx context.Context, dir string) error {
		switch name {
		case "small":
			return copyFromGo(ctx, dir, "src/net")
		case "medium":
			return copyFromGo(ctx, dir, "src")
		}
		return unpackLinux(ctx, dir, linuxArchive)
	}
}

func copyFromGo(ctx context.Context, dir, directory string) error {
	goroot, err := new(runner).run(ctx, "go", "env", "GOROOT")
	if err != nil {
		return err
	}
	return os.CopyFS(dir, os.DirFS(filepath.Join(goroot, directory)))
}

func unpackLinux(ctx context.Context, dir, archive string) error {
	if _, err := os.Stat(archive); err != nil {
		return fmt.Errorf("%w; install Debian's linux-source-6.1, or name an archive with -linux", err)
	}
	if _, err := new(runner).run(ctx, "tar", "-xf", archive, "-C", dir, "--strip-components=1"); err != nil {
		return err
	}
	// Debian adds a rule that ignores the whole tree.
	path := filepath.Join(dir, ".gitignore")
	rules, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return os.WriteFile(path, bytes.ReplaceAll(rules, []byte("\n/*\n"), []byte("\n")), 0o644)
}

// prepare leaves at dir a clean repository with one commit, reusing the one from an earlier run if it is there.
func prepare(ctx context.Context, dir, home string, fill filler) error {
	if _, err := os.Lstat(dir); errors.Is(err, fs.ErrNotExist) {
		return create(ctx, dir, home, fill)
	}
	if _, err := os.Stat(filepath.Join(dir, marker)); err != nil {
		return fmt.Errorf("%s was not made by this benchmark; choose another -work", dir)
	}
	s := script{runner: newRunner(dir, home)}
	s.git(ctx, "reset", "--hard")
	s.git(ctx, "clean", "-fd")
	for _, ref := range lines(s.git(ctx, "for-each-ref", "--format=%(refname)", "refs/belay", "refs/cline", "refs/stash")) {
		s.git(ctx, "update-ref", "-d", ref)
	}
	s.git(ctx, "prune")
	return s.err
}

// create builds the repository under another name, so that an interrupted one is never reused.
func create(ctx context.Context, dir, home string, fill filler) error {
	draft := filepath.Join(home, "draft")
	if err := os.Mkdir(draft, 0o755); err != nil {
		return err
	}
	s := script{runner: newRunner(draft, home), err: fill(ctx, draft)}
	s.git(ctx, "init")
	s.git(ctx, "config", "user.name", "Bench")
	s.git(ctx, "config", "user.email", "bench@example.com")
	s.git(ctx, "config", "gc.auto", "0")
	s.git(ctx, "config", "maintenance.auto", "false")
	s.git(ctx, "add", "-A")
	s.git(ctx, "commit", "-qm", "Import")
	// Pack now what automatic gc would otherwise pack in mid-race. One version of each file has little use for deltas.
	s.git(ctx, "repack", "-adq", "--window=0")
	if s.err != nil {
		return s.err
	}
	if err := os.WriteFile(filepath.Join(draft, marker), nil, 0o644); err != nil {
		return err
	}
	return os.Rename(draft, dir)
}
