package scan

import "sync"

// PathIndex says which paths a repository tracks. They are relative to its work tree.
type PathIndex interface {
	Tracks(path string) bool
	TracksBelow(dir string) bool
}

// nestedRepository is a PathIndex for a submodule or another repository in the workspace. It takes workspace paths.
type nestedRepository struct {
	dir string
	// loadIndex reads the index on first use, which only an ignored or left-out path causes.
	loadIndex func() PathIndex
}

// enterNestedRepository makes the index of the repository at f decide what is tracked below f.
func (s *scanner) enterNestedRepository(f *directory) {
	if s.ReadNestedIndex != nil {
		f.nested = &nestedRepository{f.path, sync.OnceValue(func() PathIndex { return s.ReadNestedIndex(f.path) })}
	}
}

func (r *nestedRepository) Tracks(path string) bool {
	return r.loadIndex().Tracks(path[len(r.dir)+1:])
}

func (r *nestedRepository) TracksBelow(dir string) bool {
	return r.loadIndex().TracksBelow(dir[len(r.dir)+1:])
}

// getIndex returns the index that covers the entries of f.
func (s *scanner) getIndex(f *directory) PathIndex {
	if f.nested != nil {
		return f.nested
	}
	return s.Tracker
}
