package transfer

import (
	"context"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/parallel"
)

// objectValidator checks that a received session's objects exist and have their declared sizes,
// that no path escapes the workspace, and that nothing expands beyond the limits.
type objectValidator struct {
	pool          *object.Pool
	treeSizes     map[object.Hash]treeSize
	verifiedTrees map[object.Hash]bool
	// declaredSizes has the size of each distinct file that must still be verified.
	declaredSizes               map[object.Hash]int64
	contentBytes, metadataBytes int64
}

// treeSize is the size of a tree once it is checked out.
type treeSize struct{ pathCount, pathBytes, contentBytes, depth int64 }

// validateObjects rejects the bundle unless its objects are in pool and safe to check out.
// It does not read the files of verifiedTrees, which the store has validated or captured before.
func (b *Bundle) validateObjects(ctx context.Context, pool *object.Pool, verifiedTrees []object.Hash) error {
	v := &objectValidator{pool: pool, treeSizes: map[object.Hash]treeSize{}, verifiedTrees: map[object.Hash]bool{}, declaredSizes: map[object.Hash]int64{}}
	for _, tree := range b.listTrees() {
		if _, err := v.validateTree(tree, 0); err != nil {
			return err
		}
	}
	for _, link := range slices.Concat(b.Messages, b.ChangeSets) {
		size, err := v.measureMetadata(link.Body)
		if err != nil {
			return err
		}
		if size != link.Size {
			return newRejection("message or change set %d does not have its declared size", link.ID)
		}
	}
	buffer := make([]byte, min(len(b.ChangeSets), 1)*maxChangeSetBytes)
	if err := forEach(b.ChangeSets, func(link Link) error { return v.validateChangeSet(link, buffer) }); err != nil {
		return err
	}
	if err := forEach(verifiedTrees, v.skipVerifiedFiles); err != nil {
		return err
	}
	return parallel.Each(ctx, slices.Collect(maps.Keys(v.declaredSizes)), func(_ int, hash object.Hash) error {
		size, err := pool.Measure(hash, v.declaredSizes[hash])
		if err == nil && size != v.declaredSizes[hash] {
			return newRejection("object %.12s does not have its declared size", hash)
		}
		return err
	})
}

// skipVerifiedFiles removes the files of a verified tree from declaredSizes, where the sizes match.
func (v *objectValidator) skipVerifiedFiles(hash object.Hash) error {
	if v.verifiedTrees[hash] {
		return nil
	}
	v.verifiedTrees[hash] = true
	tree, err := v.pool.Tree(hash)
	if err != nil {
		return err
	}
	return forEach(tree, func(child object.Child) error {
		if child.HasContent() && v.declaredSizes[child.Hash] == child.Size {
			delete(v.declaredSizes, child.Hash)
		}
		return v.skipVerifiedFiles(child.Subtree())
	})
}

// measureMetadata returns the size of an object that is about to be read into memory, and counts it against the limit.
func (v *objectValidator) measureMetadata(hash object.Hash) (int64, error) {
	size, err := v.pool.Measure(hash, maxMetadataObjectBytes)
	if err != nil {
		return 0, err
	}
	return size, v.addMetadataBytes(size)
}

func (v *objectValidator) addMetadataBytes(size int64) error {
	v.metadataBytes += size
	if v.metadataBytes > maxMetadataBytes {
		return newRejection("its messages, change sets and trees exceed %d GiB", maxMetadataBytes>>30)
	}
	return nil
}

func (v *objectValidator) validateTree(hash object.Hash, depth int64) (treeSize, error) {
	total, isValidated := v.treeSizes[hash]
	if depth+total.depth > maxDepth {
		return total, newRejection("its directories are nested more than %d deep", maxDepth)
	}
	if isValidated || hash.IsZero() {
		return total, nil
	}
	if _, err := v.measureMetadata(hash); err != nil {
		return total, err
	}
	tree, err := v.pool.Tree(hash)
	if err != nil {
		return total, err
	}
	for _, child := range tree {
		if err := v.validateEntry(child.Name, child.Entry); err != nil {
			return total, err
		}
		subtree, err := v.validateTree(child.Subtree(), depth+1)
		if err != nil {
			return total, err
		}
		total.pathCount += 1 + subtree.pathCount
		total.pathBytes += int64(len(child.Name)+1)*(1+subtree.pathCount) + subtree.pathBytes
		total.contentBytes += child.Size + subtree.contentBytes
		total.depth = max(total.depth, subtree.depth+1)
		if total.pathCount > maxPaths || total.pathBytes > maxPathBytes || total.contentBytes > maxContentBytes {
			return total, newRejection("a snapshot has more than %d paths, %d MiB of names or %d GiB", maxPaths, maxPathBytes>>20, maxContentBytes>>30)
		}
	}
	v.treeSizes[hash] = total
	return total, nil
}

func (v *objectValidator) validateEntry(name string, entry object.Entry) error {
	const maxNameLength, maxLinkLength = 1024, 4096
	switch {
	case name == "" || name == "." || name == ".." || len(name) > maxNameLength || strings.Contains(name, "\x00"),
		entry.Kind != object.Omitted && entry.Kind != object.Absent && isUnsafeName(name):
		return newRejection("it has a file named %.100q", name)
	case entry.Perm > 0o777:
		return newRejection("%.100q has the setuid, setgid or sticky bit", name)
	case entry.Kind > object.Omitted, entry.Size < 0, entry.Size > object.MaxForeign, entry.Kind == object.Link && entry.Size > maxLinkLength:
		return newRejection("%.100q is larger than %d GiB, or malformed", name, object.MaxForeign>>30)
	case !entry.HasContent():
		return nil
	}
	size, isDeclared := v.declaredSizes[entry.Hash]
	if !isDeclared {
		v.declaredSizes[entry.Hash] = entry.Size
		v.contentBytes += entry.Size
	} else if size != entry.Size {
		return newRejection("%.100q does not have its declared size", name)
	}
	if v.contentBytes > maxContentBytes {
		return newRejection("its files exceed %d GiB", maxContentBytes>>30)
	}
	return nil
}

// isUnsafeName reports whether some file system would resolve name to .git, or to a path through .git or "..".
// macOS ignores format characters. Windows ignores trailing dots and spaces, and has streams and short names.
func isUnsafeName(name string) bool {
	visible := strings.Map(func(r rune) rune {
		if unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, name)
	for part := range strings.SplitSeq(visible, `\`) {
		file, _, _ := strings.Cut(part, ":")
		file = strings.TrimRight(file, ". ")
		if part == ".." || object.IsGitName(file) || strings.EqualFold(file, "git~1") {
			return true
		}
	}
	return false
}

// validateChangeSet first decompresses the change set into buffer, which bounds its size.
func (v *objectValidator) validateChangeSet(link Link, buffer []byte) error {
	body, err := v.pool.Bytes(link.Body)
	if err != nil {
		return err
	}
	unpacked, err := object.UnpackInto(buffer, body)
	if err != nil {
		return newRejection("change set %d is damaged, or longer than %d MiB", link.ID, maxChangeSetBytes>>20)
	}
	if err := v.addMetadataBytes(int64(len(unpacked))); err != nil {
		return err
	}
	changes, err := object.DecodeChanges(body)
	if err != nil {
		return err
	}
	return forEach(changes, v.validateChange)
}

func (v *objectValidator) validateChange(change object.Change) error {
	if strings.Count(change.Path, "/") > maxDepth {
		return newRejection("its directories are nested more than %d deep", maxDepth)
	}
	dir, name := object.Split(change.Path)
	if name != change.Path {
		for component := range strings.SplitSeq(dir, "/") {
			if err := v.validateEntry(component, object.Entry{Kind: object.Dir}); err != nil {
				return err
			}
		}
	}
	if err := v.validateEntry(name, change.Old); err != nil {
		return err
	}
	return v.validateEntry(name, change.New)
}
