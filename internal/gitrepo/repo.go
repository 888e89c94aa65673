// Package gitrepo reads and writes the user's git repository.
//
// Git is the authority. The package reads HEAD, refs and the index itself, and
// writes loose objects and refs itself, because a turn cannot afford a git
// process; for any format that it does not know, it asks git.
package gitrepo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/belay/belay/internal/disk"
)

// ErrNoRepository means that a directory is not the top of a git work tree.
var ErrNoRepository = errors.New("not a git repository")

// Location is where a repository keeps its parts.
type Location struct {
	RootDir string
	// GitDir is this work tree's own directory, and CommonDir the one that linked worktrees share.
	GitDir, CommonDir string
}

// getDefaultLocation returns the Location of a repository whose git directory is rootDir/.git.
func getDefaultLocation(rootDir string) Location {
	gitDir := filepath.Join(rootDir, ".git")
	return Location{rootDir, gitDir, gitDir}
}

// Locate finds the repository whose work tree is rootDir.
func Locate(rootDir string) (Location, error) {
	gitDir := filepath.Join(rootDir, ".git")
	if info, err := os.Stat(gitDir); err == nil && info.Mode().IsRegular() {
		gitDir = followFile(rootDir, gitDir, "gitdir: ")
	}
	if _, err := os.Lstat(filepath.Join(gitDir, "HEAD")); gitDir == "" || err != nil {
		return Location{}, ErrNoRepository
	}
	return Location{rootDir, gitDir, cmp.Or(followFile(gitDir, filepath.Join(gitDir, "commondir"), ""), gitDir)}, nil
}

// followFile returns the directory that a file names after prefix, or "" if it names none.
func followFile(base, file, prefix string) string {
	data, err := disk.ReadRegular(file)
	target, ok := strings.CutPrefix(strings.TrimRight(string(data), "\r\n"), prefix)
	if err != nil || !ok {
		return ""
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(base, target)
	}
	target, _ = filepath.EvalSymlinks(target)
	return target
}

// Repo is a repository, opened for one operation. It must be closed.
type Repo struct {
	Location
	Config Config
	// IndexCache may be set before the first call of Index.
	IndexCache *IndexCache

	ctx context.Context
	// scratch is a private directory for caches and temporary files.
	scratch string
	// exclusive says that no other process writes to scratch.
	exclusive bool
	// openErr, if set, is why git cannot serve the repository. Every git command then fails with it.
	openErr error
	head    Head
	index   func() (*Index, error)
	release []func()
}

// Open opens the repository at rootDir. It keeps caches in the directory scratch. Only a caller that
// holds a lock on that directory may pass exclusive, and only then may it call methods that write.
func Open(ctx context.Context, rootDir, scratch string, exclusive bool) (*Repo, error) {
	location, err := Locate(rootDir)
	if err != nil {
		return nil, err
	}
	r := &Repo{Location: location, ctx: ctx, scratch: scratch, exclusive: exclusive}
	if r.Config, err = r.loadConfig(); err != nil {
		return nil, err
	}
	if r.head, err = r.readHeadSafely(); err != nil {
		return nil, err
	}
	r.index = sync.OnceValues(r.loadIndex)
	return r, nil
}

// Close ends the life of the index and of every Entry from it.
func (r *Repo) Close() {
	for _, release := range r.release {
		release()
	}
	r.release = nil
}

// Head returns where HEAD stood when the repository was opened.
func (r *Repo) Head() Head { return r.head }

// Index returns the index as it was at the first call.
func (r *Repo) Index() (*Index, error) { return r.index() }

// IgnoreRules returns the ignore rules from outside the work tree, the weakest first.
func (r *Repo) IgnoreRules() []byte {
	return readAll(r.Config.ExcludesFile, filepath.Join(r.CommonDir, "info", "exclude"))
}

// Attributes returns the attribute rules from outside the work tree.
// Those in a tree may say anything, so a filter on every path stands in for them.
func (r *Repo) Attributes() []byte {
	rules := readAll(r.Config.SystemAttributes, r.Config.AttributesFile, filepath.Join(r.CommonDir, "info", "attributes"))
	if r.Config.AttributesTree != "" {
		tree, _ := r.askRef(r.Config.AttributesTree) // Git too passes over a name that it cannot resolve.
		rules = append(rules, "* filter="+tree.String()+"\n"...)
	}
	return rules
}

// readAll joins the lines of those files that can be read, as git does.
func readAll(paths ...string) []byte {
	var joined []byte
	for _, path := range paths {
		if data, err := disk.ReadRegular(path); err == nil {
			joined = append(append(joined, bytes.TrimPrefix(data, []byte("\ufeff"))...), '\n')
		}
	}
	return joined
}

// withTempIndex calls use with the path of a private index file that holds data, or does not exist if data is nil.
func (r *Repo) withTempIndex(data []byte, use func(path string) error) error {
	dir, err := r.makeTempDir()
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "index")
	if data != nil {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			return err
		}
	}
	return use(path)
}

// buildIndex runs calls on a private index file that starts as withTempIndex makes it from data, and returns its final content.
func (r *Repo) buildIndex(data []byte, calls ...call) (content []byte, err error) {
	err = r.withTempIndex(data, func(path string) (err error) {
		for _, c := range calls {
			c.index = path
			if _, err := r.run(c); err != nil {
				return err
			}
		}
		content, err = disk.ReadRegular(path)
		return err
	})
	return content, err
}

func (r *Repo) makeTempDir() (string, error) {
	if !r.exclusive {
		return os.MkdirTemp("", "belay-")
	}
	// The name is fixed, so this also clears what a killed process left.
	dir := filepath.Join(r.scratch, "tmp")
	return dir, errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o700))
}
