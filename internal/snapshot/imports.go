package snapshot

import (
	"bytes"
	"errors"
	"slices"

	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/timeline"
)

// WithoutImports takes out of the changes since the last capture what a pull, merge or branch switch brought in.
// A file that was also edited keeps those edits, as changes before and after the import.
// It returns apart the changes that may or may not have been imported.
func (c *Capture) WithoutImports(changes []object.Change, last timeline.Workspace) (own, uncertain []object.Change, err error) {
	if c.degraded != nil && last.Head != (timeline.Head{}) && (last.Head.Commit != c.Head().Commit || last.Merging != c.Merging()) {
		return nil, changes, nil // HEAD may have moved, and git cannot say how.
	}
	if c.Repo == nil || last.Head == (timeline.Head{}) {
		return changes, nil, nil
	}
	from := gitrepo.Head{Commit: gitrepo.ParseOID(last.Head.Commit), Merging: gitrepo.ParseOID(last.Merging)}
	imported, err := c.Repo.Imported(from)
	if errors.Is(err, gitrepo.ErrNoReflog) {
		importedPaths := listCoveredPaths(imported)
		own = slices.DeleteFunc(slices.Clone(changes), func(change object.Change) bool { return importedPaths[change.Path] })
		return own, slices.DeleteFunc(changes, func(change object.Change) bool { return !importedPaths[change.Path] }), nil
	}
	var merged map[string]gitrepo.Difference
	if err == nil {
		merged, err = c.listMergePaths(from)
	}
	if err == nil {
		own, err = c.subtractImports(changes, imported, listCoveredPaths(merged))
	}
	if _, fromGit := errors.AsType[*gitrepo.Error](err); fromGit {
		return nil, changes, nil // History may have been rewritten and pruned. The files are saved all the same.
	}
	return own, nil, err
}

// listMergePaths returns the paths of a merge that stopped at a conflict, or was then given up. HEAD shows neither.
func (c *Capture) listMergePaths(from gitrepo.Head) (map[string]gitrepo.Difference, error) {
	actual := c.Repo.Head()
	switch {
	case actual.Merging == from.Merging:
	case actual.Merging != "":
		return c.Repo.MergeBrings(actual.Merging)
	case actual.Commit == from.Commit:
		return c.Repo.MergeBrings(from.Merging)
	}
	return nil, nil
}

// listCoveredPaths returns the paths of the differences, and the directories above them.
func listCoveredPaths(differences map[string]gitrepo.Difference) map[string]bool {
	covered := map[string]bool{}
	for path := range differences {
		for ; path != "" && !covered[path]; path, _ = object.Split(path) {
			covered[path] = true
		}
	}
	return covered
}

func (c *Capture) subtractImports(changes []object.Change, imported map[string]gitrepo.Difference, merged map[string]bool) ([]object.Change, error) {
	var own []object.Change
	importedPaths := listCoveredPaths(imported)
	for _, change := range changes {
		difference, isFile := imported[change.Path]
		switch {
		case merged[change.Path], isInSubmodule(imported, change.Path):
		case !importedPaths[change.Path]:
			own = append(own, change)
		case isFile && change.Omission() == 0 && change.Old.Kind != object.Dir && change.New.Kind != object.Dir:
			before, err := c.getCheckedOutEntry(change.Path, difference.Old, change.Old)
			if err != nil {
				return nil, err
			}
			after, err := c.getCheckedOutEntry(change.Path, difference.New, change.New)
			if err != nil {
				return nil, err
			}
			parts := []object.Change{{Path: change.Path, Old: change.Old, New: before}, {Path: change.Path, Old: after, New: change.New}}
			own = append(own, slices.DeleteFunc(parts, func(part object.Change) bool { return part.Old.Same(part.New) })...)
		}
	}
	return own, nil
}

// isInSubmodule reports whether path lies in a submodule that the differences move. They do not list its files.
func isInSubmodule(differences map[string]gitrepo.Difference, path string) bool {
	for dir, _ := object.Split(path); dir != "" && len(differences) > 0; dir, _ = object.Split(dir) {
		if moved := differences[dir]; moved.Old.Mode == gitrepo.ModeSubmodule || moved.New.Mode == gitrepo.ModeSubmodule {
			return true
		}
	}
	return false
}

// getCheckedOutEntry returns the entry that git would write for a blob. It runs git only if candidate has other content.
func (c *Capture) getCheckedOutEntry(path string, blob gitrepo.Blob, candidate object.Entry) (object.Entry, error) {
	if blob.Mode == 0 || blob.Mode == gitrepo.ModeSubmodule {
		return object.Entry{}, nil
	}
	if candidate.HasContent() {
		data, err := c.Pool.Bytes(candidate.Hash)
		if err != nil {
			return candidate, err
		}
		for _, form := range [][]byte{data, bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))} {
			if oid, _ := c.Repo.Config.Format.Hash(gitrepo.NewObject("blob", form)); oid == blob.OID {
				return candidate, nil
			}
		}
	}
	data, err := c.Repo.CheckedOut(path, blob.OID)
	if err != nil {
		return candidate, err
	}
	entry := ApplyGitMode(blob.Mode, object.Entry{Kind: object.File, Size: int64(len(data))})
	if entry.Kind == candidate.Kind {
		entry.Perm = candidate.Perm
	}
	entry.Hash, err = c.Pool.Save(data)
	return entry, err
}
