// Package snapshot captures a workspace's files and index, merges snapshots, and applies or checks them out.
package snapshot

import (
	"cmp"
	"context"
	"iter"
	"path/filepath"

	"github.com/belay/belay/internal/failpoint"
	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/scan"
	"github.com/belay/belay/internal/timeline"
)

// Directory is a workspace on this machine.
type Directory struct {
	Root string
	// CacheDir is a private directory for the workspace's caches.
	CacheDir string
	// Rules holds the user's part of the rules. Git's part is added at each capture.
	Rules    scan.Rules
	Progress func(done, total int64)
}

// CaptureOptions adjust one capture.
type CaptureOptions struct {
	// CommittedTree is the tree of the last scan that the store committed.
	CommittedTree object.Hash
	// Peek scans without storing contents or writing a cache, and so needs no lock.
	Peek bool
	// ForceRead holds paths that are read whatever the cache says.
	ForceRead map[string]bool
	// Checkout, ChangeSource and Index, where there are any, save time.
	Checkout     *Checkout
	ChangeSource scan.ChangeSource
	Index        *gitrepo.IndexCache
}

// Capture is a workspace as one scan found it. It commits nothing, and must be closed.
type Capture struct {
	scan.Result
	Directory Directory
	Pool      *object.Pool
	// Repo is nil if git cannot serve the workspace, and NoRepo then says why.
	Repo   *gitrepo.Repo
	NoRepo error

	// degraded is set in place of Repo if there is a repository that git cannot serve.
	degraded *gitrepo.Repo

	ctx          context.Context
	cache        *scan.Cache
	changeSource scan.ChangeSource
}

// OpenRepo opens the workspace's repository. The caller holds the workspace's lock.
func (d Directory) OpenRepo(ctx context.Context) (*gitrepo.Repo, error) {
	return gitrepo.Open(ctx, d.Root, d.CacheDir, true)
}

// Capture scans the workspace into pool. Unless it only peeks, the caller holds the workspace's lock.
func (d Directory) Capture(ctx context.Context, pool *object.Pool, opts CaptureOptions) (*Capture, error) {
	c := &Capture{Pool: pool, ctx: ctx, Directory: d, changeSource: opts.ChangeSource, cache: scan.OpenCache(filepath.Join(d.CacheDir, "stat-cache"), opts.CommittedTree)}
	rules := d.Rules
	c.openRepo(!opts.Peek)
	repo := c.getReadableRepo()
	if repo != nil {
		rules.Ignore, rules.IgnoreCase = repo.IgnoreRules(), repo.Config.IgnoreCase
		repo.IndexCache = opts.Index
	}
	var err error
	c.Result, err = scan.Run(ctx, scan.Request{
		Root: d.Root, Rules: rules, Tracker: newTracker(repo).withPreviousSnapshot(pool, opts.CommittedTree), Cache: c.cache, Pool: pool, ChangeSource: opts.ChangeSource, Recall: opts.Checkout.Recall,
		ReadNestedIndex: func(dir string) scan.PathIndex { return gitrepo.ReadNestedIndex(filepath.Join(d.Root, dir)) },
		HashOnly:        opts.Peek, ForceRead: opts.ForceRead, Progress: d.Progress,
	})
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Capture) openRepo(exclusive bool) {
	c.Repo, c.NoRepo = gitrepo.Open(c.ctx, c.Directory.Root, c.Directory.CacheDir, exclusive)
	if c.NoRepo == nil {
		return
	}
	c.degraded = gitrepo.OpenDegraded(c.ctx, c.Directory.Root, c.Directory.CacheDir, c.NoRepo)
	if c.degraded != nil {
		c.NoRepo = c.degraded.OpenError()
	}
}

// getReadableRepo returns the repository from which HEAD and the index are read, or nil if the workspace has none.
func (c *Capture) getReadableRepo() *gitrepo.Repo { return cmp.Or(c.Repo, c.degraded) }

// GitError returns why git could not serve the workspace's repository. It is nil if git could, or if there is no repository.
func (c *Capture) GitError() error {
	if c.getReadableRepo() == nil {
		return nil
	}
	return c.NoRepo
}

// ReadHead returns HEAD's current commit and branch, as a capture would record it. The caller holds the workspace's lock.
func (d Directory) ReadHead(ctx context.Context) timeline.Head {
	c := &Capture{ctx: ctx, Directory: d}
	c.openRepo(true)
	return c.Head() // No index was mapped, so there is nothing to close.
}

// SaveCache lets later scans build on this one, once its tree is committed.
func (c *Capture) SaveCache() error {
	if err := failpoint.At("cache.save"); err != nil {
		return err
	}
	_ = c.cache.Save(c.Result, c.changeSource) // Without the cache, the next scan reads every file.
	return nil
}

// ListItems returns the scanned entries of dir in name order.
func (c *Capture) ListItems(dir scan.Item) (iter.Seq[scan.Item], error) {
	return c.cache.List(c.Pool, dir)
}

// Cover asks the change source to watch the directories that the scan visited, as SaveCache also does.
func (c *Capture) Cover() error { return c.changeSource.Cover(c.Visited) }

// Close releases the cache and the repository.
func (c *Capture) Close() {
	c.cache.Close()
	if repo := c.getReadableRepo(); repo != nil {
		repo.Close()
	}
}

// Head returns HEAD's commit and branch at the capture.
func (c *Capture) Head() timeline.Head { return GetHead(c.getReadableRepo()) }

// Merging returns the other side of a merge that was under way at the capture.
func (c *Capture) Merging() string {
	repo := c.getReadableRepo()
	if repo == nil {
		return ""
	}
	return repo.Head().Merging.String()
}

// GetHead returns the commit and branch of repo's HEAD when it was opened. repo may be nil.
func GetHead(repo *gitrepo.Repo) timeline.Head {
	if repo == nil {
		return timeline.Head{}
	}
	return timeline.Head{Commit: repo.Head().Commit.String(), Branch: repo.Head().Branch}
}
