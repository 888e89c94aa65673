package snapshot

import (
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/belay/belay/internal/failpoint"
	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/scan"
)

// What is staged is stored as an ordinary tree, with each path where the index
// differs from HEAD under one or more of the directories 0, 1, 2 and 3 (git's stages),
// intent and removed. A file's content is its blob. A submodule is a file with
// no permissions that holds the commit's id.
const (
	stagedIntent  = "intent"
	stagedRemoved = "removed"
)

// StoredStaging is the store's copy of the staged changes.
type StoredStaging struct {
	Tree object.Hash
	// Blobs holds the store's copy of each staged blob.
	Blobs map[gitrepo.OID]object.Entry
}

// StoreStaged saves the index entries at the paths of staged to the capture's pool. It does not read the blobs in known again.
func (c *Capture) StoreStaged(index *gitrepo.Index, staged map[string]gitrepo.Blob, known map[gitrepo.OID]object.Entry) (result StoredStaging, err error) {
	if result.Blobs, err = c.storeBlobs(index, staged, known); err != nil {
		return result, err
	}
	marker := object.Entry{Kind: object.File}
	if marker.Hash, err = c.Pool.Save(nil); err != nil {
		return result, err
	}
	edits := object.Edits{}
	for path := range staged {
		entries := index.Entries(path)
		if len(entries) == 0 {
			edits[stagedRemoved+"/"+path] = marker
		}
		for _, entry := range entries {
			if entry.IntentToAdd() {
				edits[stagedIntent+"/"+path] = marker
			} else {
				edits[strconv.Itoa(entry.Stage())+"/"+path] = ApplyGitMode(entry.Mode, result.Blobs[entry.OID])
			}
		}
	}
	result.Tree, _, err = c.Pool.Edit(object.Hash{}, edits)
	return result, err
}

// storeBlobs copies the staged blobs out of the repository, since git gc drops them once they are no longer staged.
func (c *Capture) storeBlobs(index *gitrepo.Index, staged map[string]gitrepo.Blob, known map[gitrepo.OID]object.Entry) (map[gitrepo.OID]object.Entry, error) {
	stored := map[gitrepo.OID]object.Entry{}
	save := func(oid gitrepo.OID, size int64, content io.Reader) (err error) {
		entry := object.Entry{Kind: object.File}
		switch {
		case content == nil:
			entry = object.Omit(object.Unreadable)
		case size > scan.MaxFileSize:
			entry = object.Omit(object.TooLarge)
		default:
			entry.Hash, entry.Size, err = c.Pool.SaveFrom(content, size)
		}
		stored[oid] = entry
		return err
	}
	unread := map[gitrepo.OID]bool{}
	for path := range staged {
		for _, entry := range index.Entries(path) {
			switch copied, ok := known[entry.OID]; {
			case entry.IntentToAdd():
			case ok:
				stored[entry.OID] = copied
			case entry.Mode == gitrepo.ModeSubmodule:
				if err := save(entry.OID, 0, strings.NewReader(entry.OID.String())); err != nil {
					return nil, err
				}
			default:
				unread[entry.OID] = true
			}
		}
	}
	return stored, c.Repo.ReadObjects(slices.Collect(maps.Keys(unread)), save)
}

// diffStagedPaths returns, for each path whose staging differs between two trees, its changed entries in the stage directories.
func diffStagedPaths(pool *object.Pool, from, to object.Hash) (map[string][]object.Change, error) {
	changes, err := pool.Diff(from, to)
	paths := map[string][]object.Change{}
	for _, change := range changes {
		if _, path, ok := strings.Cut(change.Path, "/"); ok && (change.TouchesContent() || change.Omission() != 0) {
			paths[path] = append(paths[path], change)
		}
	}
	return paths, err
}

// MatchRestagedPaths returns a test for the paths whose staging differs between two trees.
func MatchRestagedPaths(pool *object.Pool, from, to object.Hash) (func(path string) bool, error) {
	paths, err := diffStagedPaths(pool, from, to)
	return func(path string) bool { return paths[path] != nil }, err
}

// PlanStaging returns the staging that is as in target for the selected paths, and as in current for the others.
// It is zero if that is the current one, or if either is unknown.
func PlanStaging(pool *object.Pool, current, target object.Hash, selected func(path string) bool) (object.Hash, error) {
	if current.IsZero() || target.IsZero() {
		return object.Hash{}, nil
	}
	paths, err := diffStagedPaths(pool, current, target)
	if err != nil {
		return object.Hash{}, err
	}
	edits := object.Edits{}
	for path, changes := range paths {
		known := true
		for _, change := range changes {
			known = known && change.Omission() == 0
		}
		for _, change := range changes {
			if known && selected(path) {
				edits[change.Path] = change.New
			}
		}
	}
	if len(edits) == 0 {
		return object.Hash{}, nil
	}
	planned, _, err := pool.Edit(current, edits)
	return planned, err
}

// Restage changes the index from the staging in current to that in target. Doing it twice does no harm.
func Restage(repo *gitrepo.Repo, pool *object.Pool, current, target object.Hash) error {
	paths, err := diffStagedPaths(pool, current, target)
	if err != nil || len(paths) == 0 {
		return err
	}
	inHead, err := repo.Staged()
	if err != nil {
		return err
	}
	writer := repo.NewWriter()
	expected := map[string]gitrepo.Staging{}
	for path := range paths {
		staging, found, err := loadStaging(writer, pool, target, path)
		if err != nil {
			return err
		}
		if blob, differs := inHead[path]; !found && differs {
			staging.Stages[0], found = blob, true
		}
		if found {
			expected[path] = staging
		}
	}
	if err := writer.Commit(); err != nil {
		return err
	}
	if err := failpoint.At("git.index"); err != nil {
		return err
	}
	return repo.Stage(expected)
}

// loadStaging returns what a staging tree says of path, with its blobs written to the repository.
func loadStaging(writer *gitrepo.Writer, pool *object.Pool, tree object.Hash, path string) (staging gitrepo.Staging, found bool, err error) {
	for _, stageDir := range []string{"0", "1", "2", "3", stagedIntent, stagedRemoved} {
		entry, err := pool.Lookup(tree, stageDir+"/"+path)
		if err != nil {
			return staging, false, err
		}
		if !entry.HasContent() {
			continue
		}
		found, staging.IntentToAdd = true, stageDir == stagedIntent
		if stage, err := strconv.Atoi(stageDir); err == nil {
			if staging.Stages[stage], err = writeStaged(writer, pool, entry); err != nil {
				return staging, false, err
			}
		}
	}
	return staging, found, nil
}

func writeStaged(writer *gitrepo.Writer, pool *object.Pool, entry object.Entry) (gitrepo.Blob, error) {
	if entry.Kind == object.File && entry.Perm == 0 {
		commit, err := pool.Bytes(entry.Hash)
		return gitrepo.Blob{Mode: gitrepo.ModeSubmodule, OID: gitrepo.ParseOID(string(commit))}, err
	}
	oid, err := writer.Write(NewGitBlob(pool, entry))
	return gitrepo.Blob{Mode: ToGitMode(entry), OID: oid}, err
}

// ForgetStaged returns a staging tree with whatever it holds at path omitted.
func ForgetStaged(pool *object.Pool, tree object.Hash, path string) (_ object.Hash, err error) {
	for stage := 0; stage <= 3 && err == nil; stage++ {
		tree, err = pool.Forget(tree, strconv.Itoa(stage)+"/"+path)
	}
	return tree, err
}
