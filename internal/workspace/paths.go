package workspace

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/scan"
)

// PathNote is a path and the reason why it was omitted, kept or refused.
type PathNote struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// FileChange is a file or link whose content differs between two trees.
type FileChange struct {
	object.Change
	// Status is "added", "modified" or "deleted".
	Status string
}

// ListFileChanges returns the changes that affect content.
func ListFileChanges(changes []object.Change) (files []FileChange) {
	for _, change := range changes {
		status := "modified"
		switch {
		case !change.TouchesContent():
			continue
		case !change.Old.HasContent():
			status = "added"
		case !change.New.HasContent():
			status = "deleted"
		}
		files = append(files, FileChange{change, status})
	}
	return files
}

// noteSkipped returns a note for each path that a scan skipped. The result is never nil.
func noteSkipped(skipped []scan.Skipped) []PathNote {
	notes := make([]PathNote, len(skipped))
	for i, s := range skipped {
		notes[i] = PathNote{s.Path, s.Reason.String()}
	}
	return notes
}

// ListPaths returns the path of each note.
func ListPaths(notes []PathNote) []string {
	paths := make([]string, len(notes))
	for i, note := range notes {
		paths[i] = note.Path
	}
	return paths
}

// NewNotes returns a note with reason for each of paths.
func NewNotes(paths []string, reason string) []PathNote {
	var notes []PathNote
	for _, path := range paths {
		notes = append(notes, PathNote{path, reason})
	}
	return notes
}

// RemoveTree is os.RemoveAll for a tree that may hold read-only directories.
func RemoveTree(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}

// ListOmissions returns a note for each path that tree omits.
func ListOmissions(pool *object.Pool, tree object.Hash) ([]PathNote, error) {
	changes, err := pool.Diff(object.Hash{}, tree)
	return NoteOmissions(changes), err
}

// NoteOmissions returns a note for each of changes that has an omitted side.
func NoteOmissions(changes []object.Change) (notes []PathNote) {
	for _, change := range changes {
		if reason := change.Omission(); reason != 0 {
			notes = append(notes, PathNote{change.Path, reason.String()})
		}
	}
	return notes
}
