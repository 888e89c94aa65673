package tools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
	"github.com/belay/belay/internal/diff"
)

const (
	maxLinks = 40
	maxPath  = 4 << 10
	// maxFileSize is the largest file that a tool loads whole.
	maxFileSize = 32 << 20
)

var errTooLarge = fmt.Errorf("the file is larger than %d MiB; use bash for it", maxFileSize>>20)

// A location is a path in the workspace, free of symlinks when it was found. It need not exist.
// All access goes through an os.Root, so a link that appears later cannot lead out either.
type location struct {
	rootDir string // absolute
	path    string // relative to rootDir, with forward slashes
}

func (l location) String() string { return diff.QuotePath(l.path) }

// locate finds what name really refers to. It is absolute, or relative to the workspace at dir.
func locate(dir, name string) (location, error) {
	if len(name) > maxPath {
		return location{}, tooLong("the path", maxPath, "name one file or directory")
	}
	rootDir, err := filepath.Abs(dir)
	if err == nil {
		rootDir, err = filepath.EvalSymlinks(rootDir)
	}
	if err != nil {
		return location{}, fmt.Errorf("open the workspace: %w", err)
	}
	if name == "~" || strings.HasPrefix(name, "~/") {
		return location{}, outside(name, rootDir)
	}
	target, err := followLinks(from(rootDir, name), maxLinks)
	if err != nil {
		return location{}, fmt.Errorf("resolve %s: %w", diff.QuotePath(name), err)
	}
	rel, err := filepath.Rel(rootDir, target)
	if err != nil || !filepath.IsLocal(rel) {
		return location{}, outside(name, rootDir)
	}
	return location{rootDir: rootDir, path: filepath.ToSlash(rel)}, nil
}

func outside(name, rootDir string) error {
	return fmt.Errorf("%s leads outside the workspace %s; give a path inside it", diff.QuotePath(name), diff.QuotePath(rootDir))
}

func from(dir, name string) string {
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(dir, name)
}

// followLinks is filepath.EvalSymlinks for a path whose end may be missing, or be a link to something missing.
func followLinks(path string, linksLeft int) (string, error) {
	target, err := filepath.EvalSymlinks(path)
	if !errors.Is(err, fs.ErrNotExist) || filepath.Dir(path) == path {
		return target, err
	}
	parent, err := followLinks(filepath.Dir(path), linksLeft)
	if err != nil {
		return "", err
	}
	path = filepath.Join(parent, filepath.Base(path))
	if target, err = os.Readlink(path); err != nil {
		return path, nil
	}
	if linksLeft == 0 {
		return "", syscall.ELOOP
	}
	return followLinks(from(parent, target), linksLeft-1)
}

// inGit reports whether path is or lies in a .git. Case is ignored, as some file systems ignore it.
func inGit(path string) bool {
	return slices.ContainsFunc(strings.Split(filepath.ToSlash(path), "/"), func(part string) bool {
		return strings.EqualFold(part, ".git")
	})
}

// use runs f with the workspace open, and puts the operation and the location before any error.
func (l location) use(operation string, f func(*os.Root) (string, error)) (string, error) {
	root, err := os.OpenRoot(l.rootDir)
	if err != nil {
		return "", fmt.Errorf("open the workspace: %w", err)
	}
	defer root.Close()
	text, err := f(root)
	if errors.Is(err, fs.ErrNotExist) {
		return text, fmt.Errorf("%s %s: %w; paths start at the top of the workspace, and glob finds files by name",
			operation, l, fs.ErrNotExist)
	} else if err != nil {
		return text, fmt.Errorf("%s %s: %w", operation, l, err)
	}
	return text, nil
}

// newReadAction returns an action that changes no file, and whose Run calls read through use.
func (l location) newReadAction(operation, summary string, read func(context.Context, *os.Root) (string, error)) agent.Action {
	run := func(ctx context.Context) (string, error) {
		return l.use(operation, func(root *os.Root) (string, error) { return read(ctx, root) })
	}
	return agent.Action{Class: belay.ClassRead, Paths: []string{}, Summary: summary, Run: run}
}

// openRegular opens a regular file. It never waits, as opening a named pipe would.
func openRegular(root *os.Root, path string) (*os.File, fs.FileInfo, error) {
	f, err := root.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, err
	}
	info, err := f.Stat()
	switch {
	case err != nil:
	case info.IsDir():
		err = errors.New("it is a directory; name a file")
	case !info.Mode().IsRegular():
		err = errors.New("it is a pipe, socket or device; name a regular file")
	default:
		return f, info, nil
	}
	f.Close()
	return nil, nil, err
}

// load returns the state of a regular file. A missing one is no error.
func load(root *os.Root, path string) (diff.File, error) {
	f, info, err := openRegular(root, path)
	if errors.Is(err, fs.ErrNotExist) {
		return diff.File{}, nil
	} else if err != nil {
		return diff.File{}, err
	}
	defer f.Close()
	if info.Size() > maxFileSize {
		return diff.File{}, errTooLarge
	}
	data, err := io.ReadAll(f)
	return diff.File{Exists: true, Mode: info.Mode().Perm(), Data: data}, err
}

// readDir returns a directory's entries, sorted by name. Unlike fs.ReadDir it accepts paths that are not UTF-8.
func readDir(root *os.Root, path string) ([]fs.DirEntry, error) {
	f, err := root.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	entries, err := f.ReadDir(-1)
	slices.SortFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return entries, err
}
