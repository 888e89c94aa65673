package gitstash

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/snapshot"
)

// RescuedFiles is a snapshot with files that only a ref held: the workspace's last capture, with those files added.
type RescuedFiles struct {
	// Source is the git revision that held the files, such as REF^3.
	Source string
	Tree   object.Hash
	Files  []object.Change
}

// rescueFiles stores each file that ref is about to lose, unless its point's snapshot has an intact copy.
func (p *withdrawalPlanner) rescueFiles(ref *publishedRef) ([]RescuedFiles, error) {
	var rescued []RescuedFiles
	// The index goes first, since the work side repeats staged content that the snapshot's files may lack.
	for _, side := range []stashSide{indexSide, workSide, untrackedSide} {
		files := object.Edits{}
		if err := p.preserveChanges(ref, side, ref.diffs[side], files); err != nil {
			return nil, err
		}
		if len(files) == 0 {
			continue
		}
		overlay, _, err := p.Pool.Edit(object.Hash{}, files)
		if err != nil {
			return nil, fmt.Errorf("store the rescued files' tree: %w", err)
		}
		tree, err := overlayTree(p.Pool, p.Tree, overlay)
		if err != nil {
			return nil, fmt.Errorf("add the rescued files to the last capture: %w", err)
		}
		suffix := [sideCount]string{indexSide: "^2", untrackedSide: "^3"}[side]
		set := RescuedFiles{Source: ref.Name + suffix, Tree: tree}
		for _, path := range slices.Sorted(maps.Keys(files)) {
			set.Files = append(set.Files, object.Change{Path: path, New: files[path]})
		}
		rescued = append(rescued, set)
	}
	return rescued, nil
}

// preserveChanges stores the files of diff that ref loses and the store lacks, and adds them to files.
func (p *withdrawalPlanner) preserveChanges(ref *publishedRef, side stashSide, diff *treeDiff, files object.Edits) error {
	if diff.preservedAll || !ref.isDropped && (diff.preservedPrivate || !diff.containsPrivate()) {
		return nil
	}
	diff.preservedPrivate, diff.preservedAll = true, ref.isDropped
	for _, change := range diff.changes {
		if change.isPreserved || !change.isPrivate && !ref.isDropped {
			continue
		}
		change.isPreserved = true
		if err := p.preserveChange(ref, side, change, files); err != nil {
			return fmt.Errorf("rescue %s: %w", change.path, err)
		}
	}
	for _, subdirectory := range diff.subdirectories {
		if err := p.preserveChanges(ref, side, subdirectory, files); err != nil {
			return err
		}
	}
	return nil
}

func (p *withdrawalPlanner) preserveChange(ref *publishedRef, side stashSide, change *publishedChange, files object.Edits) error {
	point, err := p.findPoint(ref)
	if err != nil {
		return err
	}
	isStored := side != indexSide && p.hasIntactCopy(point.Tree, change.path) ||
		side == indexSide && (p.hasIntactCopy(point.Staged, "0/"+change.path) || p.hasIntactCopy(point.Staged, "2/"+change.path))
	if isStored {
		return nil
	}
	content, err := p.reader.ReadObject(change.new.OID)
	if errors.Is(err, gitrepo.ErrUnreadableObject) { // The ref has no copy to lose.
		return nil
	} else if err != nil {
		return err
	}
	entry := snapshot.ApplyGitMode(change.new.Mode, object.Entry{Kind: object.File})
	entry.Perm &= 0o700
	if entry.Hash, entry.Size, err = p.Pool.SaveFrom(bytes.NewReader(content), int64(len(content))); err != nil {
		return err
	}
	files[change.path] = entry
	return nil
}

// hasIntactCopy reports whether tree has readable content at path, or the user has had that content deleted.
func (p *withdrawalPlanner) hasIntactCopy(tree object.Hash, path string) bool {
	entry, err := p.Pool.Lookup(tree, path)
	return err == nil && (entry.Reason == object.Forgotten || entry.HasContent() && p.Pool.Copy(io.Discard, entry.Hash) == nil)
}

// overlayTree returns base with the entries of overlay, which replace whatever is in their way. An unreadable base counts as empty.
func overlayTree(pool *object.Pool, base, overlay object.Hash) (object.Hash, error) {
	baseTree, _ := pool.Tree(base)
	added, err := pool.Tree(overlay)
	if err != nil {
		return object.Hash{}, err
	}
	merged := slices.DeleteFunc(slices.Clone(baseTree), func(child object.Child) bool { return added.Find(child.Name).Kind != object.Absent })
	for _, child := range added {
		if existing := baseTree.Find(child.Name); child.Kind == object.Dir && existing.Kind == object.Dir {
			if existing.Hash, err = overlayTree(pool, existing.Hash, child.Hash); err != nil {
				return object.Hash{}, err
			}
			child.Entry = existing
		}
		merged = append(merged, child)
	}
	slices.SortFunc(merged, func(a, b object.Child) int { return strings.Compare(a.Name, b.Name) })
	return pool.SaveTree(merged)
}
