package snapshot

import (
	"io"
	"iter"

	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/scan"
)

// NewGitBlob returns a git blob that streams entry's content from pool.
func NewGitBlob(pool *object.Pool, entry object.Entry) gitrepo.Object {
	return gitrepo.Object{Kind: "blob", Size: entry.Size, Copy: func(w io.Writer) error { return pool.Copy(w, entry.Hash) }}
}

// ToGitMode returns git's mode for a file or link.
func ToGitMode(entry object.Entry) uint32 {
	switch {
	case entry.Kind == object.Link:
		return gitrepo.ModeLink
	case entry.Perm&0o100 != 0:
		return gitrepo.ModeExecutable
	}
	return gitrepo.ModeFile
}

// ApplyGitMode returns content with the kind and permissions of a git mode. An omitted entry is returned unchanged.
func ApplyGitMode(mode uint32, content object.Entry) object.Entry {
	switch {
	case content.Kind == object.Omitted:
	case mode == gitrepo.ModeLink:
		content.Kind = object.Link
	default:
		content.Perm = uint16(mode & 0o777)
	}
	return content
}

// JoinByName is a full outer join of items and tracked, which are sorted by name. The missing side is zero, except that the item always has the name.
func JoinByName(items iter.Seq[scan.Item], tracked []gitrepo.Child) iter.Seq2[scan.Item, gitrepo.Child] {
	return func(yield func(scan.Item, gitrepo.Child) bool) {
		for item := range items {
			var child gitrepo.Child
			for ; len(tracked) > 0 && tracked[0].Name <= item.Name; tracked = tracked[1:] {
				if tracked[0].Name == item.Name {
					child = tracked[0]
				} else if !yield(scan.Item{Name: tracked[0].Name}, tracked[0]) {
					return
				}
			}
			if !yield(item, child) {
				return
			}
		}
		for _, child := range tracked {
			if !yield(scan.Item{Name: child.Name}, child) {
				return
			}
		}
	}
}
