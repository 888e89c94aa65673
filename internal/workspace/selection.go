package workspace

import (
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/object"
)

// Selection is a set of paths in a workspace, with their descendants.
type Selection []string

// ParseSelection validates and cleans paths, which are relative to the workspace's root.
func (w *Workspace) ParseSelection(paths []string) (Selection, error) {
	var selected Selection
	for _, path := range paths {
		if path != "" && !filepath.IsLocal(path) {
			return nil, Errorf(ErrInvalid, "%s is outside the workspace %s", path, w.Dir())
		}
		if path = filepath.ToSlash(filepath.Clean(path)); path == "." {
			path = ""
		}
		selected = append(selected, path)
	}
	return selected, nil
}

// Contains reports whether path is selected or lies below a selected path.
func (s Selection) Contains(path string) bool {
	return slices.ContainsFunc(s, func(selected string) bool { return object.Under(selected, path) })
}

// Allows is Contains, except that the empty selection allows every path.
func (s Selection) Allows(path string) bool { return len(s) == 0 || s.Contains(path) }

// ReachesInto reports whether a selected path is dir or lies below it.
func (s Selection) ReachesInto(dir string) bool {
	return slices.ContainsFunc(s, func(path string) bool { return object.Under(dir, path) })
}
