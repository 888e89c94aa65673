package snapshot

import (
	"encoding/binary"
	"sync"

	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/object"
)

// tracker is a scan.Tracker. It reads the index only if the scan meets something ignored, or the checkout is sparse.
type tracker struct {
	repo *gitrepo.Repo
	// index memoizes ReadIndexOrFallback.
	index func() *gitrepo.Index
	// previous, if set, adds the paths that were tracked before the index became unreadable.
	previous *previousSnapshot
}

// newTracker returns the tracker of repo, which may be nil.
func newTracker(repo *gitrepo.Repo) tracker {
	return tracker{repo: repo, index: sync.OnceValue(func() *gitrepo.Index { return ReadIndexOrFallback(repo) })}
}

// ReadIndexOrFallback returns repo's index. If that is unreadable it returns HEAD's tree as an index, or else an empty one. repo may be nil.
func ReadIndexOrFallback(repo *gitrepo.Repo) *gitrepo.Index {
	if repo != nil {
		if index, err := repo.Index(); err == nil {
			return index
		}
		if index, err := repo.ReadHeadIndex(); err == nil {
			return index
		}
	}
	return gitrepo.EmptyIndex(gitrepo.Format{})
}

// withPreviousSnapshot returns t with the last snapshot, tree in pool, as a fallback. tree may be zero.
func (t tracker) withPreviousSnapshot(pool *object.Pool, tree object.Hash) tracker {
	t.previous = &previousSnapshot{pool: pool, tree: tree}
	return t
}

func (t tracker) usesPreviousSnapshot() bool {
	if t.repo == nil || t.previous == nil {
		return false
	}
	_, err := t.repo.Index()
	return err != nil
}

func (t tracker) Tracks(path string) bool {
	return t.index().Tracks(path) || t.usesPreviousSnapshot() && t.previous.hasUnignoredFile(path)
}

func (t tracker) TracksBelow(dir string) bool {
	return t.index().TracksBelow(dir) || t.usesPreviousSnapshot() && t.previous.hasUnignoredDirectory(dir)
}

func (t tracker) Key() uint64 {
	if t.usesPreviousSnapshot() {
		return hashDigest(t.index().Digest() + string(t.previous.tree[:]))
	}
	return hashDigest(t.index().Digest())
}

func (t tracker) HiddenRulesKey() uint64 {
	if t.repo == nil || !t.repo.Config.Sparse {
		return 0
	}
	return hashDigest(t.index().FlagDigest())
}

func hashDigest(digest string) uint64 {
	sum := object.Sum([]byte(digest))
	return binary.LittleEndian.Uint64(sum[:])
}

func (t tracker) HiddenRules(dir string) (id object.Hash, text func() ([]byte, error)) {
	if t.repo == nil || !t.repo.Config.Sparse || t.repo.OpenError() != nil { // Only git can read the blob.
		return id, nil
	}
	entries := t.index().Entries(object.Join(dir, ".gitignore"))
	if len(entries) != 1 || !entries[0].SkipWorktree() {
		return id, nil
	}
	return object.Sum([]byte(entries[0].OID)), func() ([]byte, error) { return t.repo.ReadBlob(entries[0].OID) }
}

// previousSnapshot substitutes for an unreadable index: a path that an ignore rule
// matches, and that the last snapshot did not flag as ignored, was tracked at that time.
type previousSnapshot struct {
	pool *object.Pool
	tree object.Hash
}

// findEntry returns the zero Entry for a path that the snapshot lacks, or whose tree cannot be read.
func (s *previousSnapshot) findEntry(path string) object.Entry {
	entry, _ := s.pool.Lookup(s.tree, path)
	return entry
}

func (s *previousSnapshot) hasUnignoredFile(path string) bool {
	entry := s.findEntry(path)
	return entry.HasContent() && !entry.IsIgnored()
}

func (s *previousSnapshot) hasUnignoredDirectory(dir string) bool {
	entry := s.findEntry(dir)
	isNestedRepository := s.findEntry(object.Join(dir, ".git")).Kind == object.Omitted
	return entry.Kind == object.Dir && !entry.IsIgnored() && !isNestedRepository
}
