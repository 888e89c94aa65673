package transfer

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/belay/belay/internal/fork"
	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

// importIntoDirectory commits the session as a fork of the user's workspace, in a new directory.
func (im *importer) importIntoDirectory(ctx context.Context) (err error) {
	im.bundle.Bases = nil // Pulled data is never written to a repository.
	origin := cmp.Or(im.findWorkspaceOnDisk(ctx, im.existing.Workspace), im.workspace)
	im.pickTarget = cmp.Or(im.findWorkspaceOnDisk(ctx, im.existing.PickInto), origin)
	if im.pickTargetTree, err = captureWorkspace(ctx, im.pickTarget); err != nil {
		return err
	}
	if im.bundle.Current.Tree.IsZero() {
		return newRejection("it has no files, or retention has pruned them")
	}
	// The default directory is derived from Name, and must differ for each pull.
	builder := &fork.Builder{Origin: origin, Name: fmt.Sprintf("%s-%.6s", im.existing.Name, workspace.HashPath(im.header.Ticket))}
	err = builder.CreateDirectory(ctx, im.opts.Dir, func(dir string) error {
		return im.withValidatedObjects(ctx, func() error { return im.checkOutAndCommit(ctx, builder, dir) })
	})
	if origin != im.pickTarget {
		im.result.Warnings = append(im.result.Warnings, "the session's previous directory was not deleted: "+origin.Dir())
	}
	return err
}

// findWorkspaceOnDisk returns the workspace with that id, or nil if it or its directory does not exist.
func (im *importer) findWorkspaceOnDisk(ctx context.Context, id int64) *workspace.Workspace {
	if id == 0 {
		return nil
	}
	w, err := im.workspace.LoadRelative(ctx, id)
	if err != nil {
		return nil
	}
	if _, err := os.Stat(w.Dir()); err != nil {
		return nil
	}
	return w
}

func (im *importer) checkOutAndCommit(ctx context.Context, builder *fork.Builder, dir string) error {
	current := im.bundle.Current
	state := timeline.WorkspaceState{Tree: current.Tree, Head: im.findKnownHead(ctx, builder.Origin)}
	if state.Head.Commit != current.Head.Commit {
		builder.Warnings = append(builder.Warnings, fmt.Sprintf("commit %.10s is not in this repository; its changes are in the files, uncommitted", current.Head.Commit))
	}
	workspaceRow, err := builder.CheckOut(ctx, im.pool, dir, timeline.Point{WorkspaceState: state})
	if err != nil {
		return err
	}
	im.result.Missing, im.result.Warnings = builder.Missing, builder.Warnings
	pickBase, err := im.computePickBase()
	if err != nil {
		return fmt.Errorf("compute the pick base: %w", err)
	}
	if im.bundle.Agent != "" {
		im.bundle.Notices = append(im.bundle.Notices, builder.FormatNotice(dir))
	}
	return im.commitSession(ctx, func(tx store.Tx) error {
		err := tx.AddWorkspace(&workspaceRow)
		im.session.Workspace, im.session.PickInto, im.session.PickBase = workspaceRow.ID, im.pickTarget.ID(), pickBase
		return err
	})
}

// findKnownHead returns the session's latest HEAD whose commit is in the repository of w, or zero.
func (im *importer) findKnownHead(ctx context.Context, w *workspace.Workspace) timeline.Head {
	const maxLookups = 100
	repo, err := w.OpenRepoReadOnly(ctx)
	if err != nil {
		return timeline.Head{}
	}
	defer repo.Close()
	heads := []timeline.Head{im.bundle.Current.Head}
	for _, point := range slices.Backward(im.bundle.Points) {
		heads = append(heads, point.Head)
	}
	heads = slices.Compact(heads)
	for _, head := range heads[:min(len(heads), maxLookups)] {
		if exists, _ := repo.HasCommit(gitrepo.ParseOID(head.Commit)); exists {
			return head
		}
	}
	return timeline.Head{}
}

// computePickBase returns the merge base of the next pick: the tree with which the session left, or else its first snapshot.
func (im *importer) computePickBase() (object.Hash, error) {
	base := im.existing.PickBase
	for _, point := range im.bundle.Points {
		base = cmp.Or(base, point.Tree)
	}
	base, err := im.filter.filterTree(base)
	if err != nil {
		return object.Hash{}, err
	}
	return removeOmittedPaths(im.pool, base, im.bundle.Current.Tree)
}

// removeOmittedPaths returns base without the paths that it or other omits, so that a merge does not treat them as changed.
func removeOmittedPaths(pool *object.Pool, base, other object.Hash) (object.Hash, error) {
	tree, err := pool.Tree(base)
	if err != nil {
		return object.Hash{}, err
	}
	otherTree, err := pool.Tree(other)
	if err != nil {
		return object.Hash{}, err
	}
	tree = slices.DeleteFunc(slices.Clone(tree), func(child object.Child) bool {
		return child.Kind == object.Omitted || otherTree.Find(child.Name).Kind == object.Omitted
	})
	for i, child := range tree {
		if child.Kind != object.Dir {
			continue
		}
		if tree[i].Hash, err = removeOmittedPaths(pool, child.Hash, otherTree.Find(child.Name).Subtree()); err != nil {
			return object.Hash{}, err
		}
	}
	return pool.SaveTree(tree)
}

// MarkPrivatePaths marks the ignored and secret files of wtx's workspace as omitted where a pulled session's tree
// lacks them, so that a pick does not report them as later changes. It returns tree for a session that has never moved.
func MarkPrivatePaths(wtx *workspace.Tx, sessionID int64, tree object.Hash) (object.Hash, error) {
	if move, err := workspace.Optional(wtx.Autocommit().LatestMove(sessionID)); move.ID == 0 {
		return tree, err
	}
	filter, err := newIncomingFilter(wtx.Context(), wtx.Workspace, wtx.Pool, inclusion{Ignored: true, Secrets: true}, wtx.State.Tree)
	if err != nil {
		return tree, err
	}
	return filter.filterTree(tree)
}
