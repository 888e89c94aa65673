package gitrepo

import (
	"path/filepath"

	"github.com/belay/belay/internal/disk"
)

// ReadNestedIndex returns the index of the repository whose work tree is rootDir, without starting git or reading its settings.
// The result is empty if the index is missing, damaged, split or sparse.
func ReadNestedIndex(rootDir string) *Index {
	location, err := Locate(rootDir)
	if err != nil {
		return EmptyIndex(Format{})
	}
	data, _ := disk.ReadRegular(filepath.Join(location.GitDir, "index")) // Without data, no format parses.
	for _, format := range []Format{{}, {SHA256: true}} {
		if index, err := parseIndex(data, format); err == nil {
			return index
		}
	}
	return EmptyIndex(Format{})
}
