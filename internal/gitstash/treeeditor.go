package gitstash

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/object"
)

// commitText is the content of a commit object.
type commitText string

// findHeaders returns the values of the commit's headers of that name.
func (c commitText) findHeaders(name string) (values []string) {
	headers, _, _ := strings.Cut(string(c), "\n\n")
	for line := range strings.SplitSeq(headers, "\n") {
		if value, found := strings.CutPrefix(line, name+" "); found {
			values = append(values, value)
		}
	}
	return values
}

func (c commitText) getTree() gitrepo.OID {
	return gitrepo.ParseOID(append(c.findHeaders("tree"), "")[0])
}

func (c commitText) getCommitTime() time.Time {
	fields := strings.Fields(append(c.findHeaders("committer"), "")[0])
	if len(fields) < 2 {
		return time.Time{}
	}
	seconds, _ := strconv.ParseInt(fields[len(fields)-2], 10, 64) // An invalid time matches no point.
	return time.Unix(seconds, 0)
}

// replaceHeader returns the commit with replacement in the header of that name that holds old.
func (c commitText) replaceHeader(name string, old, replacement gitrepo.OID) commitText {
	return commitText(strings.Replace(string(c), name+" "+old.String(), name+" "+replacement.String(), 1))
}

// changeKey identifies the uncommitted content of a file. old is the base commit's blob, and zero if that has none.
type changeKey struct {
	path     string
	old, new gitrepo.Blob
}

// publishedChange is uncommitted content in one or more published refs.
type publishedChange struct {
	changeKey
	// firstRef is the first ref in which it was found, and firstSide the tree of that ref.
	firstRef  *publishedRef
	firstSide stashSide
	// isPrivate says that it is to be withdrawn, and isPreserved that the store has it or must not get it.
	isPrivate, isPreserved bool
}

// treeDiff is the difference of one directory from the base commit. Refs with equal trees share it.
type treeDiff struct {
	tree           gitrepo.OID
	changes        []*publishedChange
	deleted        map[string]gitrepo.OID
	subdirectories map[string]*treeDiff
	// hasPrivate caches containsPrivate.
	hasPrivate *bool
	// preservedPrivate and preservedAll say that preserveChanges has visited the private changes, or all.
	preservedPrivate, preservedAll bool
}

type diffKey struct {
	directory  string
	base, tree gitrepo.OID
}

// treeEditor compares and rewrites git trees in memory. Its cost follows the number of distinct trees, not of refs.
type treeEditor struct {
	format gitrepo.Format
	reader *gitrepo.ObjectReader
	writer *gitrepo.Writer

	diffs   map[diffKey]*treeDiff
	changes map[changeKey]*publishedChange
	// newChanges lists the changes that compareTrees has found since it was last cleared.
	newChanges []*publishedChange
	// parsed is a bounded cache, and written holds the trees that the repository does not have yet.
	parsed    map[gitrepo.OID]map[string]gitrepo.Blob
	written   map[gitrepo.OID]gitrepo.Object
	rewritten map[rewriteKey]gitrepo.OID
}

type rewriteKey struct {
	diff     *treeDiff
	fallback gitrepo.OID
}

func newTreeEditor(repo *gitrepo.Repo) *treeEditor {
	return &treeEditor{
		format: repo.Config.Format, reader: repo.NewObjectReader(), writer: repo.NewWriter(),
		diffs: map[diffKey]*treeDiff{}, changes: map[changeKey]*publishedChange{}, rewritten: map[rewriteKey]gitrepo.OID{},
		parsed: map[gitrepo.OID]map[string]gitrepo.Blob{}, written: map[gitrepo.OID]gitrepo.Object{},
	}
}

// readTree returns a tree's entries by name. An empty oid is an empty tree. The caller must not change the result.
func (e *treeEditor) readTree(oid gitrepo.OID) (map[string]gitrepo.Blob, error) {
	const maxParsedTrees = 256
	if entries, found := e.parsed[oid]; found || oid == "" {
		return entries, nil
	}
	data, err := e.readTreeObject(oid)
	if err != nil {
		return nil, err
	}
	list, err := e.format.ParseTree(data)
	if err != nil {
		return nil, fmt.Errorf("parse tree %s: %w", oid, err)
	}
	entries := make(map[string]gitrepo.Blob, len(list))
	for _, entry := range list {
		entries[entry.Name] = entry.Blob
	}
	if len(e.parsed) >= maxParsedTrees {
		clear(e.parsed)
	}
	e.parsed[oid] = entries
	return entries, nil
}

func (e *treeEditor) readTreeObject(oid gitrepo.OID) ([]byte, error) {
	tree, isWritten := e.written[oid]
	if !isWritten {
		return e.reader.ReadObject(oid)
	}
	var data bytes.Buffer
	err := tree.Copy(&data)
	return data.Bytes(), err
}

// splitEntry returns a tree entry as a file or link, and as a subtree. Both are zero for a submodule.
func splitEntry(entry gitrepo.Blob) (file gitrepo.Blob, subtree gitrepo.OID) {
	switch entry.Mode {
	case gitrepo.ModeTree:
		return gitrepo.Blob{}, entry.OID
	case gitrepo.ModeSubmodule:
		return gitrepo.Blob{}, ""
	}
	return entry, ""
}

// compareTrees returns how key.tree differs from key.base.
func (e *treeEditor) compareTrees(key diffKey) (*treeDiff, error) {
	if key.base == key.tree {
		return &treeDiff{tree: key.tree}, nil
	}
	if diff, found := e.diffs[key]; found {
		return diff, nil
	}
	baseEntries, err := e.readTree(key.base)
	if err != nil {
		return nil, err
	}
	entries, err := e.readTree(key.tree)
	if err != nil {
		return nil, err
	}
	var names []string
	for name, entry := range entries {
		if entry != baseEntries[name] {
			names = append(names, name)
		}
	}
	for name := range baseEntries {
		if entries[name].Mode == 0 {
			names = append(names, name)
		}
	}
	diff := &treeDiff{tree: key.tree, deleted: map[string]gitrepo.OID{}, subdirectories: map[string]*treeDiff{}}
	for _, name := range names {
		if err := e.compareEntries(diff, object.Join(key.directory, name), baseEntries[name], entries[name]); err != nil {
			return nil, err
		}
	}
	e.diffs[key] = diff
	return diff, nil
}

// compareEntries adds to diff how entry differs from baseEntry at path.
func (e *treeEditor) compareEntries(diff *treeDiff, path string, baseEntry, entry gitrepo.Blob) error {
	oldFile, oldSubtree := splitEntry(baseEntry)
	newFile, newSubtree := splitEntry(entry)
	if newFile.OID == "" && oldFile.OID != "" {
		diff.deleted[path] = oldFile.OID
	} else if newFile.OID != oldFile.OID {
		key := changeKey{path, oldFile, newFile}
		if e.changes[key] == nil {
			e.changes[key] = &publishedChange{changeKey: key}
			e.newChanges = append(e.newChanges, e.changes[key])
		}
		diff.changes = append(diff.changes, e.changes[key])
	}
	if oldSubtree == newSubtree {
		return nil
	}
	subdirectory, err := e.compareTrees(diffKey{path, oldSubtree, newSubtree})
	_, name := object.Split(path)
	diff.subdirectories[name] = subdirectory
	return err
}

// collectDeleted adds the deleted files at and below the directory to deleted.
func (d *treeDiff) collectDeleted(deleted map[string]gitrepo.OID) {
	maps.Copy(deleted, d.deleted)
	for _, subdirectory := range d.subdirectories {
		subdirectory.collectDeleted(deleted)
	}
}

// containsPrivate reports whether a change at or below the directory is private. All changes must have been classified.
func (d *treeDiff) containsPrivate() bool {
	if d.hasPrivate == nil {
		found := slices.ContainsFunc(d.changes, func(change *publishedChange) bool { return change.isPrivate })
		for _, subdirectory := range d.subdirectories {
			found = found || subdirectory.containsPrivate()
		}
		d.hasPrivate = &found
	}
	return *d.hasPrivate
}

// removePrivate writes diff's tree with each private file as the tree fallback has it, and returns its id, or "" if it is empty.
func (e *treeEditor) removePrivate(diff *treeDiff, fallback gitrepo.OID) (gitrepo.OID, error) {
	if !diff.containsPrivate() {
		return diff.tree, nil
	}
	if oid, found := e.rewritten[rewriteKey{diff, fallback}]; found {
		return oid, nil
	}
	original, err := e.readTree(diff.tree)
	if err != nil {
		return "", err
	}
	fallbackEntries, err := e.readTree(fallback)
	if err != nil {
		return "", err
	}
	entries := maps.Clone(original)
	for _, change := range diff.changes {
		if _, name := object.Split(change.path); change.isPrivate {
			entries[name], _ = splitEntry(fallbackEntries[name])
		}
	}
	for name, subdirectory := range diff.subdirectories {
		if !subdirectory.containsPrivate() {
			continue
		}
		_, fallbackSubtree := splitEntry(fallbackEntries[name])
		subtree, err := e.removePrivate(subdirectory, fallbackSubtree)
		if err != nil {
			return "", err
		}
		entries[name] = gitrepo.Blob{Mode: gitrepo.ModeTree, OID: subtree}
	}
	var list []gitrepo.TreeEntry
	for name, entry := range entries {
		if entry.OID != "" {
			list = append(list, gitrepo.TreeEntry{Name: name, Blob: entry})
		}
	}
	var oid gitrepo.OID
	if len(list) > 0 {
		oid = e.writeTree(list)
	}
	e.rewritten[rewriteKey{diff, fallback}] = oid
	return oid, nil
}

func (e *treeEditor) writeTree(entries []gitrepo.TreeEntry) gitrepo.OID {
	tree := e.format.NameTree(entries)
	e.written[tree.OID] = tree.Object
	e.writer.WriteAs(tree.OID, tree.Object)
	return tree.OID
}
