package gitrepo

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/belay/belay/internal/disk"
)

// OpenDegraded opens the repository at rootDir, for which Open failed with openErr, for what belay can read without
// git: HEAD, the index and the ignore rules. It never runs git, so git's ownership check still protects the user.
// Head is zero if HEAD cannot be read. The result is nil if rootDir has no repository at all.
func OpenDegraded(ctx context.Context, rootDir, scratch string, openErr error) *Repo {
	location, err := Locate(rootDir)
	if err != nil {
		location = getDefaultLocation(rootDir)
		if !hasRepositoryRemains(location.GitDir) {
			return nil
		}
	}
	if errors.Is(openErr, ErrNoRepository) {
		openErr = fmt.Errorf("git does not recognise %s as the repository of %s", filepath.Join(rootDir, ".git"), rootDir)
	}
	r := &Repo{Location: location, ctx: ctx, scratch: scratch, openErr: openErr}
	r.Config = r.estimateConfig()
	r.index = sync.OnceValues(func() (*Index, error) {
		if _, err := os.Lstat(filepath.Join(r.GitDir, "index")); err != nil {
			return nil, openErr // It need not be empty: the git directory itself may be out of reach.
		}
		return r.loadIndex()
	})
	if head, err := r.readHeadSafely(); err == nil {
		r.head = head
	}
	return r
}

// OpenError returns why git cannot serve a repository from OpenDegraded, and nil for one from Open.
func (r *Repo) OpenError() error { return r.openErr }

// hasRepositoryRemains reports whether gitDir is a link to a git directory that is gone, or a git directory without HEAD.
func hasRepositoryRemains(gitDir string) bool {
	if link, err := disk.ReadRegular(gitDir); err == nil {
		return bytes.HasPrefix(link, []byte("gitdir: "))
	}
	_, err := os.Lstat(filepath.Join(gitDir, "index"))
	return err == nil
}

// estimateConfig returns the configuration that git last reported, or else git's defaults with the repository's formats.
func (r *Repo) estimateConfig() Config {
	var cached cachedConfig
	if data, err := disk.ReadRegular(r.getConfigCachePath()); err == nil && json.Unmarshal(data, &cached) == nil {
		return cached.Config
	}
	text := bytes.ToLower(readAll(filepath.Join(r.CommonDir, "config")))
	return Config{
		Format:       Format{SHA256: bytes.Contains(text, []byte("objectformat = sha256"))},
		Reftable:     bytes.Contains(text, []byte("refstorage = reftable")),
		IgnoreCase:   bytes.Contains(text, []byte("ignorecase = true")),
		ExcludesFile: userFile("ignore"),
	}
}

// readHeadSafely is ReadHead that fails at once if HEAD is a special file.
func (r *Repo) readHeadSafely() (Head, error) {
	if err := rejectSpecialFiles(filepath.Join(r.GitDir, "HEAD")); err != nil {
		return Head{}, err
	}
	return r.ReadHead()
}

// rejectSpecialFiles returns an error that names the first of paths that is a FIFO, on which git
// would block, or a device other than the null device, which git might read without end.
func rejectSpecialFiles(paths ...string) error {
	for _, path := range paths {
		info, err := os.Stat(path)
		if err == nil && info.Mode()&(fs.ModeNamedPipe|fs.ModeDevice) != 0 && !sameFile(path, os.DevNull) && path != os.DevNull {
			return &fs.PathError{Op: "read", Path: path, Err: disk.ErrNotRegular}
		}
	}
	return nil
}

// ReadHeadIndex returns an index that holds HEAD's tree, as a substitute for an index file that cannot be read.
func (r *Repo) ReadHeadIndex() (*Index, error) {
	data, err := r.buildIndex(nil, call{args: []string{"-c", "core.sparseCheckout=false", "read-tree", "HEAD"}})
	if err != nil {
		return nil, fmt.Errorf("read the tree of HEAD: %w", err)
	}
	return parseIndex(data, r.Config.Format)
}
