package gitstash

import (
	"context"
	"iter"
	"slices"

	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/scan"
	"github.com/belay/belay/internal/snapshot"
)

// maxUntrackedSize keeps large files, which would bloat the repository, out of the published commit.
const maxUntrackedSize = 10 << 20

// stashTrees are the three trees of a stash. An empty id is an empty tree.
type stashTrees struct {
	index, work, untracked gitrepo.OID
	// root is what the next publication can reuse, if anything.
	root     *stashDirectory
	withheld []Withheld
}

// stashBuilder computes a stash's trees from a snapshot and the index.
//
// A directory's part of them depends only on its snapshot tree, its index tree and
// the attributes above it. It is memoized under those, so a turn visits only
// the directories on the way to a change.
type stashBuilder struct {
	*snapshot.Capture
	staging Staging
	index   *gitrepo.Index
	writer  *gitrepo.Writer
	budget  *publishBudget
	modes   modePolicy
	// unknown lists the files whose blobs neither the index nor the memo could give.
	unknown []*stashFile
	// hasUnstableFile says that a blob may not be that of the snapshot's content.
	hasUnstableFile bool
}

// stashDirectory is a directory that is being computed, or that the memo already holds.
type stashDirectory struct {
	directoryMemo
	path       string
	index      *gitrepo.Directory
	conversion conversion
	// isOwnerOnly says that only the owner can enter this directory or one above it.
	isOwnerOnly bool
	knownBlobs  map[digest]memoBlob
	// indexEntries holds tracked entries that go in as the index has them.
	indexEntries   []gitrepo.TreeEntry
	files          []*stashFile
	subdirectories []*stashDirectory
}

// build writes the blobs, and computes the trees.
func (b *stashBuilder) build(ctx context.Context, memo directoryMemo, conv conversion) (stashTrees, error) {
	overrides, withheldStaged, err := b.withholdStaged()
	if err != nil {
		return stashTrees{}, err
	}
	index := b.index.Root(overrides)
	root, err := b.planDirectory("", b.Root, index, conv, false, memo)
	if err != nil {
		return stashTrees{}, err
	}
	if err := b.resolveBlobs(ctx); err != nil {
		return stashTrees{}, err
	}
	b.hashTrees(root)
	trees := stashTrees{index.Tree(), root.work, root.untracked, root, listWithheld(withheldStaged, root)}
	if b.hasUnstableFile {
		trees.root = nil
	}
	for _, tree := range index.Unwritten() {
		b.writer.WriteAs(tree.OID, tree.Object)
	}
	return trees, nil
}

// planDirectory visits a directory. Either dir, its snapshot, or index may be missing.
func (b *stashBuilder) planDirectory(path string, dir scan.Item, index *gitrepo.Directory, conv conversion, isOwnerOnly bool, memo directoryMemo) (*stashDirectory, error) {
	key := computeMemoKey(dir.Subtree(), index.Tree(), conv, isOwnerOnly)
	if memo.key == key {
		return &stashDirectory{directoryMemo: memo}, nil
	}
	f := &stashDirectory{path: path, index: index, conversion: conv, isOwnerOnly: isOwnerOnly}
	_, f.name = object.Split(path)
	f.key = key
	items, err := b.ListItems(dir)
	if err != nil {
		return nil, err
	}
	if path != "" && index == nil && findItem(items, ".git").Kind != object.Absent {
		return f, nil // Git leaves an untracked repository out of a stash.
	}
	if f.conversion, err = b.readConversion(path, items, conv); err != nil {
		return nil, err
	}
	f.work, f.untracked = memo.work, memo.untracked // Until it is computed, these are trees that are known to exist.
	return f, b.planEntries(f, items, memo)
}

// findItem is fast for a name that sorts early.
func findItem(items iter.Seq[scan.Item], name string) object.Entry {
	for item := range items {
		if item.Name == name {
			return item.Entry
		} else if item.Name > name {
			break
		}
	}
	return object.Entry{}
}

func (b *stashBuilder) planEntries(f *stashDirectory, items iter.Seq[scan.Item], memo directoryMemo) error {
	blobs, subdirectories := memo.decodeChildren()
	f.knownBlobs = blobs
	tracked := f.index.List()
	f.indexEntries = make([]gitrepo.TreeEntry, 0, len(tracked))
	for item, child := range snapshot.JoinByName(items, tracked) {
		if !b.planEntry(f, item, child) {
			continue
		}
		sub, err := b.planDirectory(object.Join(f.path, item.Name), item, child.Directory, f.conversion, f.isOwnerOnly || hasOwnerOnlyMode(item.Entry), subdirectories[item.Name])
		if err != nil {
			return err
		}
		f.subdirectories = append(f.subdirectories, sub)
	}
	return nil
}

// planEntry classifies one name, and reports whether it is a directory that must be visited.
func (b *stashBuilder) planEntry(f *stashDirectory, item scan.Item, child gitrepo.Child) (shouldDescend bool) {
	isEntry := child.Mode != 0
	switch {
	case item.Kind == object.Omitted && child.Directory.Tree() != "":
		f.indexEntries = appendTree(f.indexEntries, child.Name, child.Directory.Tree())
		return false
	case isEntry && b.usesIndexEntry(item, child.Entry):
		if !child.IntentToAdd() {
			f.indexEntries = append(f.indexEntries, gitrepo.TreeEntry{Name: child.Name, Blob: child.Blob})
		}
		return false
	case isEntry && item.HasContent():
		b.planFile(f, item, child.Entry)
		return false
	case child.Directory == nil && (item.IsIgnored() || !gitrepo.SafeName(item.Name, item.Kind == object.Link)):
		return false
	case item.HasContent() && !item.IsIgnored() && item.Size <= maxUntrackedSize:
		b.planFile(f, item, gitrepo.Entry{})
	case item.Kind == object.Dir && child.Directory == nil && b.modes.isPrivate(item.Entry, false):
		f.withheld = appendWithheld(f.withheld, Withheld{object.Join(f.path, item.Name), reasonOwnerOnly})
		return false
	}
	return item.Kind == object.Dir || child.Directory != nil
}

// usesIndexEntry reports whether a tracked path goes in as the index has it, whatever is on the disk.
func (b *stashBuilder) usesIndexEntry(item scan.Item, entry gitrepo.Entry) bool {
	// In a sparse checkout, git drops the skip flag of a file that exists on disk.
	skipped := entry.SkipWorktree() && (!b.Repo.Config.Sparse || item.Kind == object.Absent)
	if skipped || entry.AssumeUnchanged() || item.Kind == object.Omitted || entry.Mode == gitrepo.ModeSubmodule && item.Kind == object.Dir {
		return true
	}
	return item.HasContent() && !item.Racy && b.index.IsCacheValid(entry, item.FileStat) && b.getIndexMode(item, entry) == entry.Mode
}

// getIndexMode returns the mode that git add would give a file, which the settings may take from its entry.
func (b *stashBuilder) getIndexMode(item scan.Item, entry gitrepo.Entry) uint32 {
	config := b.Repo.Config
	switch {
	case item.Kind == object.Link:
	case !config.Symlinks && entry.Mode == gitrepo.ModeLink, !config.FileMode && entry.Mode == gitrepo.ModeExecutable:
		return entry.Mode
	case !config.FileMode:
		return gitrepo.ModeFile
	}
	return snapshot.ToGitMode(item.Entry)
}

func (b *stashBuilder) hashTrees(f *stashDirectory) {
	if f.encoded != nil {
		return
	}
	work, untracked := f.indexEntries, []gitrepo.TreeEntry(nil)
	for _, file := range f.files {
		entry := gitrepo.TreeEntry{Name: file.item.Name, Blob: file.Blob}
		if file.withheldReason != "" {
			entry.Blob = file.indexed
			f.withheld = appendWithheld(f.withheld, Withheld{file.path(), file.withheldReason})
		}
		switch {
		case entry.OID == "":
		case file.indexed.Mode != 0:
			work = append(work, entry)
		default:
			untracked = append(untracked, entry)
		}
	}
	for _, sub := range f.subdirectories {
		b.hashTrees(sub)
		f.withheld = append(f.withheld, sub.withheld...)
		work, untracked = appendTree(work, sub.name, sub.work), appendTree(untracked, sub.name, sub.untracked)
	}
	f.work, f.untracked = b.hashTree(work, f.index.Tree(), f.work), b.hashTree(untracked, f.untracked)
}

func appendTree(entries []gitrepo.TreeEntry, name string, tree gitrepo.OID) []gitrepo.TreeEntry {
	if tree == "" {
		return entries
	}
	return append(entries, gitrepo.TreeEntry{Name: name, Blob: gitrepo.Blob{Mode: gitrepo.ModeTree, OID: tree}})
}

// hashTree returns the id of a tree that is not empty, and has it written unless it is one of those that exist.
func (b *stashBuilder) hashTree(entries []gitrepo.TreeEntry, existing ...gitrepo.OID) gitrepo.OID {
	if len(entries) == 0 {
		return ""
	}
	tree := b.Repo.Config.Format.NameTree(entries)
	if !slices.Contains(existing, tree.OID) {
		b.writer.WriteAs(tree.OID, tree.Object)
	}
	return tree.OID
}
