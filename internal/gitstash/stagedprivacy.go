package gitstash

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/scan"
	"github.com/belay/belay/internal/secret"
	"github.com/belay/belay/internal/snapshot"
)

// stagedFile is an index entry that differs from HEAD.
type stagedFile struct {
	path   string
	inHead gitrepo.Blob
	// cleanBlob is the staged blob, if a scan has found no credential in it.
	cleanBlob gitrepo.OID
	// withheldReason is set if the file's name or content keeps it out of published commits.
	withheldReason string
}

// inspectStaged scans the staged files that previous has not found clean. inHead holds HEAD's version
// of each staged path, and stored the store's copy of each staged blob. The result is sorted by path.
func inspectStaged(c *snapshot.Capture, index *gitrepo.Index, inHead map[string]gitrepo.Blob, stored map[gitrepo.OID]object.Entry, previous []stagedFile) ([]stagedFile, error) {
	if c.Repo.Head().Commit == "" { // Nothing is published before the first commit.
		return nil, nil
	}
	cleanBlobs, deleted := map[string]gitrepo.OID{}, map[string]gitrepo.OID{}
	for _, file := range previous {
		cleanBlobs[file.path] = file.cleanBlob
	}
	for path, blob := range inHead {
		if !index.Tracks(path) {
			deleted[path] = blob.OID
		}
	}
	inspector := stagedInspector{c.Pool, c.Repo.NewObjectReader(), deleted}
	defer inspector.reader.Close()
	var files []stagedFile
	for _, path := range slices.Sorted(maps.Keys(inHead)) {
		entries := index.Entries(path)
		if len(entries) == 0 {
			continue
		}
		// Of a conflict, the published index has our side.
		entry := entries[max(slices.IndexFunc(entries, func(e gitrepo.Entry) bool { return e.Stage() == 2 }), 0)]
		file := stagedFile{path: path, inHead: inHead[path]}
		switch {
		case IsSecret(path):
			file.withheldReason = reasonSecretName
		case entry.IntentToAdd(), entry.Mode == gitrepo.ModeSubmodule, entry.Mode == gitrepo.ModeLink:
		case cleanBlobs[path] == entry.OID:
			file.cleanBlob = entry.OID
		default:
			if err := inspector.inspectBlob(&file, entry.OID, stored[entry.OID]); err != nil {
				return nil, fmt.Errorf("scan the staged %s: %w", path, err)
			}
		}
		files = append(files, file)
	}
	return files, nil
}

// hasUntrackedFile reports whether index lacks a path that HEAD has, or that was staged in previous.
func hasUntrackedFile(index *gitrepo.Index, inHead map[string]gitrepo.Blob, previous []stagedFile) bool {
	for path := range inHead {
		if !index.Tracks(path) {
			return true
		}
	}
	return slices.ContainsFunc(previous, func(file stagedFile) bool { return !index.Tracks(file.path) })
}

type stagedInspector struct {
	pool   *object.Pool
	reader *gitrepo.ObjectReader
	// deleted holds HEAD's blob of each path that the index lacks.
	deleted map[string]gitrepo.OID
}

// inspectBlob scans file's staged blob, of which storedCopy is the store's copy.
func (s stagedInspector) inspectBlob(file *stagedFile, blob gitrepo.OID, storedCopy object.Entry) error {
	if storedCopy.Kind == object.Omitted {
		file.withheldReason = storedCopy.Reason.String()
		return nil
	}
	content, err := s.pool.Bytes(storedCopy.Hash)
	if object.IsDamage(err) {
		content, err = s.reader.ReadObject(blob)
	}
	if err != nil {
		return err
	}
	findings := secret.Find(file.path, content)
	if len(findings) == 0 {
		file.cleanBlob = blob
		return nil
	}
	committed := []gitrepo.OID{file.inHead.OID}
	if file.inHead.OID == "" {
		committed = selectRenameSources(file.path, blob, s.deleted)
	}
	file.withheldReason, err = describeUncommitted(s.reader, findings, committed...)
	return err
}

// withholdStaged returns HEAD's version of each staged file that must not be published, and the reasons.
func (b *stashBuilder) withholdStaged() (overrides map[string]gitrepo.Blob, withheld []Withheld, err error) {
	if len(b.staging.files) == 0 {
		return nil, nil, nil
	}
	isOwnerOnly := map[string]bool{}
	if err := b.findOwnerOnlyStaged(b.Root, 0, b.staging.files, isOwnerOnly); err != nil {
		return nil, nil, err
	}
	overrides = map[string]gitrepo.Blob{}
	isExcluded, unfiltered := b.Directory.Rules.CompileExclusions(), findUnfiltered(b.Directory, b.index)
	for _, file := range b.staging.files {
		switch {
		case file.withheldReason != "":
		case isOwnerOnly[file.path]:
			file.withheldReason = reasonOwnerOnly
		case unfiltered[file.path] != "":
			file.withheldReason = reasonUnfiltered
		case isExcluded(file.path):
			file.withheldReason = object.Excluded.String()
		default:
			continue
		}
		overrides[file.path] = file.inHead
		withheld = append(withheld, Withheld{file.path, file.withheldReason})
	}
	return overrides, withheld, nil
}

// findOwnerOnlyStaged adds to isOwnerOnly those of files that have a private mode in the work tree, or are in a directory that has.
// All files are below directory, whose path with its final slash is prefixLength bytes long.
func (b *stashBuilder) findOwnerOnlyStaged(directory scan.Item, prefixLength int, files []stagedFile, isOwnerOnly map[string]bool) error {
	filesByName := map[string][]stagedFile{}
	for _, file := range files {
		name, _, _ := strings.Cut(file.path[min(prefixLength, len(file.path)):], "/")
		filesByName[name] = append(filesByName[name], file)
	}
	items, err := b.ListItems(directory)
	if err != nil {
		return err
	}
	for item := range items {
		below := filesByName[item.Name]
		for _, file := range below {
			if b.modes.isPrivate(item.Entry, file.inHead.Mode != 0) {
				isOwnerOnly[file.path] = true
			}
		}
		if item.Kind == object.Dir && len(below) > 0 {
			if err := b.findOwnerOnlyStaged(item, prefixLength+len(item.Name)+1, below, isOwnerOnly); err != nil {
				return err
			}
		}
	}
	return nil
}
