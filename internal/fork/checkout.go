package fork

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/gitstash"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

// Report describes how a fork's directory differs from the fork point.
type Report struct {
	// Missing lists the paths that the snapshot omits.
	Missing  []workspace.PathNote
	Warnings []string
}

// Builder builds the directory of one fork. Its methods append to Report.
type Builder struct {
	// Origin supplies the repository to clone, the settings, and the files that can be copied.
	Origin *workspace.Workspace
	// Name is the last part of the default directory's name.
	Name string
	Report
}

func (b *Builder) addWarning(format string, args ...any) {
	b.Warnings = append(b.Warnings, fmt.Sprintf(format, args...))
}

// FormatNotice returns the text that tells the model that its working directory is now dir. Call it after CheckOut.
func (b *Builder) FormatNotice(dir string) string {
	return fmt.Sprintf("The work goes on in a copy of the project at %s. Do not use or change anything under %s.", dir, b.Origin.Dir()) +
		workspace.FormatMissingNotice(b.Missing)
}

// CheckOut durably writes the files and repository of point to the temporary path of dir, and returns the workspace
// row to insert. Only the callback of CreateDirectory may call it.
func (b *Builder) CheckOut(ctx context.Context, pool *object.Pool, dir string, point timeline.Point) (row timeline.Workspace, err error) {
	origin, err := b.Origin.ReloadSettings()
	if err != nil {
		return row, err
	}
	directory := origin.Store.NewDirectory(dir, origin.Settings)
	directory.Root = getTemporaryPath(dir)
	capture, err := b.buildDirectory(ctx, pool, directory, point)
	if err != nil {
		return row, fmt.Errorf("make the fork's directory %s: %w", dir, err)
	}
	defer capture.Close()
	staging, err := gitstash.StoreStaging(ctx, capture, object.Hash{})
	if err != nil {
		return row, err
	}
	if err := capture.SaveCache(); err != nil {
		return row, err
	}
	// After the commit, a file truncated by a power failure would be attributed to the session.
	if err := disk.SyncTree(directory.Root); err != nil {
		return row, err
	}
	row = timeline.Workspace{Path: dir, Namespace: origin.Namespace, Pinned: true, Identity: disk.Identity(directory.Root)}
	workspace.AdoptCapture(&row, capture, timeline.WorkspaceState{Tree: capture.Tree, Head: capture.Head(), Staged: staging.Tree})
	return row, nil
}

// buildDirectory writes the files of point and clones the origin's repository concurrently. It returns the first capture.
func (b *Builder) buildDirectory(ctx context.Context, pool *object.Pool, directory snapshot.Directory, point timeline.Point) (*snapshot.Capture, error) {
	if err := b.createEmptyDirectory(directory); err != nil {
		return nil, err
	}
	var head *gitrepo.Head
	var checkout *snapshot.Checkout
	group, groupCtx := errgroup.WithContext(ctx)
	group.Go(func() (err error) {
		if head, err = b.cloneRepository(groupCtx, directory, point); !isGitError(err) {
			return err
		}
		head = nil
		b.addWarning("the fork has its files but no git repository, since the original's cannot be cloned: %v", err)
		return workspace.RemoveTree(filepath.Join(directory.Root, ".git"))
	})
	group.Go(func() (err error) {
		checkout, err = b.writeTree(groupCtx, pool, directory, point.Tree)
		return err
	})
	if err := group.Wait(); err != nil {
		return nil, err
	}
	var refresh errgroup.Group
	if head != nil {
		repo, err := b.restoreIndex(ctx, pool, directory, point, *head)
		if err != nil {
			return nil, err
		}
		defer repo.Close()
		refresh.Go(func() error { return repo.Refresh(checkout.Holds) })
	}
	capture, err := directory.Capture(ctx, pool, snapshot.CaptureOptions{Checkout: checkout})
	if refreshErr := refresh.Wait(); isGitError(refreshErr) { // An index without stat data is correct, only slower.
		b.addWarning("git could not compare the fork's files with its index: %v", refreshErr)
	} else if refreshErr != nil && err == nil {
		capture.Close()
		return nil, refreshErr
	}
	return capture, err
}

func isGitError(err error) bool {
	_, ok := errors.AsType[*gitrepo.Error](err)
	return ok
}

// createEmptyDirectory recreates the root of directory, with the origin's permissions, and its cache directory.
func (b *Builder) createEmptyDirectory(directory snapshot.Directory) error {
	perm := fs.FileMode(0o700)
	if info, err := os.Stat(b.Origin.Dir()); err == nil {
		perm |= info.Mode().Perm()
	}
	if err := errors.Join(workspace.RemoveTree(directory.Root), os.RemoveAll(directory.CacheDir)); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(directory.Root), 0o777); err != nil {
		return err
	}
	if err := os.Mkdir(directory.Root, perm); err != nil {
		return err
	}
	return os.MkdirAll(directory.CacheDir, 0o700)
}

// writeTree writes tree to directory. It copies unchanged files from the origin's directory and reads the rest from pool.
func (b *Builder) writeTree(ctx context.Context, pool *object.Pool, directory snapshot.Directory, tree object.Hash) (*snapshot.Checkout, error) {
	scratch := b.Origin.Store.DB.NewScratch(ctx)
	defer scratch.Close()
	row, err := b.Origin.LoadRow(b.Origin.Autocommit(ctx))
	if err != nil {
		return nil, err
	}
	var source *snapshot.Capture
	if !row.Scanned.IsZero() {
		// If the scan fails, every file is read from pool.
		source, _ = b.Origin.Scan(ctx, object.NewPool(scratch), snapshot.CaptureOptions{CommittedTree: row.Scanned, Peek: true})
	}
	if source != nil {
		defer source.Close()
	}
	checkout, err := directory.WriteTree(ctx, pool, tree, source)
	if err != nil {
		return nil, err
	}
	b.Missing = workspace.NoteOmissions(checkout.Omitted)
	return checkout, nil
}

// cloneRepository clones the origin's repository into directory, and returns the clone's HEAD.
// It returns nil if the origin has no readable repository.
func (b *Builder) cloneRepository(ctx context.Context, directory snapshot.Directory, point timeline.Point) (*gitrepo.Head, error) {
	source, err := b.Origin.OpenRepoReadOnly(ctx)
	if err != nil {
		if point.Head != (timeline.Head{}) || !errors.Is(err, gitrepo.ErrNoRepository) {
			b.addWarning("the fork has its files but no git repository, since the original's cannot be read: %v", err)
		}
		return nil, ctx.Err()
	}
	defer source.Close()
	head, hasCommit := gitrepo.Head{Commit: gitrepo.ParseOID(point.Head.Commit), Branch: point.Head.Branch}, true
	if head.Commit != "" && head.Commit != source.Head().Commit {
		if hasCommit, err = source.HasCommit(head.Commit); err != nil {
			return nil, err
		}
	}
	if !hasCommit {
		b.addWarning("the repository no longer has commit %.10s, so the fork's HEAD is where the original's is now", point.Head.Commit)
	}
	if !hasCommit || point.Head == (timeline.Head{}) {
		head = source.Head()
	}
	return &head, source.CloneInto(directory.Root, head)
}

// restoreIndex stages in the clone what was staged at the start of the turn of point. The caller closes the returned clone.
func (b *Builder) restoreIndex(ctx context.Context, pool *object.Pool, directory snapshot.Directory, point timeline.Point, head gitrepo.Head) (*gitrepo.Repo, error) {
	turnStart, err := workspace.Optional(b.Origin.Autocommit(ctx).TurnStart(point.Session, point.Turn))
	if err != nil {
		return nil, err
	}
	repo, err := directory.OpenRepo(ctx)
	if err != nil || head.Commit.String() != turnStart.Head.Commit {
		return repo, err
	}
	if err := snapshot.Restage(repo, pool, object.Hash{}, turnStart.Staged); object.IsDamage(err) {
		b.addWarning("the fork has its files, but nothing is staged: %v", err)
	} else if err != nil {
		repo.Close()
		return nil, err
	}
	return repo, nil
}
