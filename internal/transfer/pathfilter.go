package transfer

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

// inclusion selects the kinds of private file that are transferred. By default neither is.
type inclusion struct {
	Ignored bool `json:"Ignored"`
	Secrets bool `json:"Secrets"`
}

// pathFilter marks ignored and secret files as omitted in the snapshots that a store exports or imports.
type pathFilter struct {
	pool    *object.Pool
	include inclusion
	// hasCredential selects further file versions to omit, unless include.Secrets is set.
	hasCredential credentialDetector
	// privateTree has this machine's ignored and secret paths. A path that is ignored there is ignored in every snapshot.
	privateTree object.Hash
	// protectsPrivate also marks those paths where a snapshot lacks them, so that restoring it does not delete them.
	protectsPrivate bool
	cache           map[filterKey]object.Hash
}

// filterKey is a directory to filter.
type filterKey struct {
	path            string
	tree            object.Hash
	protectsPrivate bool
}

// newOutgoingFilter returns the filter for an export. snapshots are this machine's captures, oldest first.
func newOutgoingFilter(pool *object.Pool, include inclusion, hasCredential credentialDetector, snapshots []object.Hash) (*pathFilter, error) {
	privateTree, err := buildPrivateTree(pool, detectNoCredentials, snapshots...)
	return &pathFilter{pool: pool, include: include, hasCredential: hasCredential, privateTree: privateTree, cache: map[filterKey]object.Hash{}}, err
}

// newIncomingFilter returns the filter for an import, which must neither replace nor delete the private files of w,
// whose latest capture is currentTree. w may be nil. Imported content is not scanned for credentials.
func newIncomingFilter(ctx context.Context, w *workspace.Workspace, pool *object.Pool, include inclusion, currentTree object.Hash) (*pathFilter, error) {
	f := &pathFilter{pool: pool, include: include, hasCredential: detectNoCredentials, protectsPrivate: true, cache: map[filterKey]object.Hash{}}
	setPrivateTree := func(hasCredential credentialDetector) (err error) {
		f.privateTree, err = buildPrivateTree(pool, hasCredential, currentTree)
		return err
	}
	if w == nil || w.Dir() == "" {
		return f, setPrivateTree(detectNoCredentials)
	}
	return f, withCredentialDetector(ctx, w, pool, currentTree, setPrivateTree)
}

func (f *pathFilter) isExcluded(path string, entry object.Entry, isIgnoredLocally bool) bool {
	if isSecret(path, entry) {
		return !f.include.Secrets
	}
	return (isIgnoredLocally || entry.IsIgnored()) && !f.include.Ignored || !f.include.Secrets && f.hasCredential(path, entry)
}

// filterBundle filters the snapshots and change sets of a received bundle, whose source may not have filtered them.
func (f *pathFilter) filterBundle(b *Bundle) error {
	if err := f.filterSnapshots(b); err != nil {
		return err
	}
	for i, link := range b.ChangeSets {
		changes, err := link.readChanges(f.pool)
		if err != nil {
			return err
		}
		if changes, err = f.filterChanges(changes); err != nil {
			return err
		}
		if b.ChangeSets[i].Body, err = f.pool.Save(object.EncodeChanges(changes)); err != nil {
			return err
		}
	}
	return nil
}

// filterSnapshots filters the bundle's current state and that of each point.
func (f *pathFilter) filterSnapshots(b *Bundle) error {
	if err := f.filterState(&b.Current); err != nil {
		return err
	}
	for i := range b.Points {
		if err := f.filterState(&b.Points[i].WorkspaceState); err != nil {
			return err
		}
	}
	return nil
}

// filterState filters a snapshot and its staged tree.
func (f *pathFilter) filterState(state *timeline.WorkspaceState) (err error) {
	state.Tree, err = f.filterTree(state.Tree)
	if err != nil || state.Staged.IsZero() {
		return err
	}
	// Each top-level directory of the staged tree has the layout of the workspace.
	stages, err := f.pool.Tree(state.Staged)
	if err != nil {
		return err
	}
	stages = slices.DeleteFunc(slices.Clone(stages), func(stage object.Child) bool { return stage.Kind != object.Dir })
	for i, stage := range stages {
		if stages[i].Hash, err = f.filterDirectory(filterKey{tree: stage.Hash}, f.privateTree); err != nil {
			return err
		}
	}
	state.Staged, err = f.pool.SaveTree(stages)
	return err
}

// filterTree filters a snapshot, which may be zero.
func (f *pathFilter) filterTree(tree object.Hash) (object.Hash, error) {
	if tree.IsZero() {
		return tree, nil
	}
	return f.filterDirectory(filterKey{"", tree, f.protectsPrivate}, f.privateTree)
}

// filterDirectory filters one directory. privateSubtree is the part of privateTree at key.path.
func (f *pathFilter) filterDirectory(key filterKey, privateSubtree object.Hash) (object.Hash, error) {
	if hash, ok := f.cache[key]; ok {
		return hash, nil
	}
	if len(f.cache) > maxDirectories {
		return object.Hash{}, newRejection("its snapshots have more than %d distinct directories", maxDirectories)
	}
	tree, err := f.pool.Tree(key.tree)
	if err != nil {
		return object.Hash{}, err
	}
	private, err := f.pool.Tree(privateSubtree)
	if err != nil {
		return object.Hash{}, err
	}
	filtered := slices.Clone(tree)
	for _, child := range private {
		if key.protectsPrivate && tree.Find(child.Name).Kind == object.Absent {
			filtered = append(filtered, object.Child{Name: child.Name})
		}
	}
	slices.SortFunc(filtered, compareNames)
	for i, child := range filtered {
		if filtered[i].Entry, err = f.filterEntry(object.Join(key.path, child.Name), child.Entry, private.Find(child.Name), key.protectsPrivate); err != nil {
			return object.Hash{}, err
		}
	}
	hash, err := f.pool.SaveTree(filtered)
	f.cache[key] = hash
	return hash, err
}

// filterEntry filters the entry at path. private is the entry of privateTree at that path, which may be absent.
func (f *pathFilter) filterEntry(path string, entry, private object.Entry, protectsPrivate bool) (_ object.Entry, err error) {
	if entry.Kind == object.Absent && private.Kind == object.Dir && !private.IsIgnored() {
		entry = object.Entry{Kind: object.Dir, Perm: private.Perm}
	}
	changesKind := private.Kind != object.Omitted && (entry.Kind == object.Dir) != (private.Kind == object.Dir)
	deletesPrivate := protectsPrivate && private.Kind != object.Absent && (entry.Kind == object.Absent || changesKind)
	switch {
	case entry.Kind == object.Omitted:
		return entry, nil
	case deletesPrivate || f.isExcluded(path, entry, isIgnored(private)):
		return object.Omit(object.LeftBehind), nil
	case entry.Kind == object.Dir:
		entry.Hash, err = f.filterDirectory(filterKey{path, entry.Hash, protectsPrivate}, private.Subtree())
	}
	entry.Perm &= 0o777
	return entry, err
}

// filterChanges returns changes without those to excluded paths, so that a rewind does not modify those paths.
func (f *pathFilter) filterChanges(changes []object.Change) (filtered []object.Change, err error) {
	for _, change := range changes {
		isIgnoredLocally := false
		for path := change.Path; path != "" && !isIgnoredLocally; path, _ = object.Split(path) {
			private, err := f.pool.Lookup(f.privateTree, path)
			if err != nil {
				return nil, err
			}
			isIgnoredLocally = isIgnored(private)
		}
		isExcluded := false
		for _, side := range []*object.Entry{&change.Old, &change.New} {
			isExcluded = isExcluded || side.Kind != object.Absent && f.isExcluded(change.Path, *side, isIgnoredLocally)
			side.Perm &= 0o777
			if side.Kind == object.Dir {
				side.Hash = object.Hash{} // The hash is unused, and would reveal the directory's content.
			}
		}
		if !isExcluded {
			filtered = append(filtered, change)
		}
	}
	return filtered, nil
}
