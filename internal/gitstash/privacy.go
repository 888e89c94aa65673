package gitstash

import (
	"errors"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/scan"
	"github.com/belay/belay/internal/secret"
)

// Withheld is a path whose uncommitted content is in the snapshot and not in the published commit.
type Withheld struct{ Path, Reason string }

// The reasons for withholding content, apart from describeUncommitted's.
const (
	reasonSecretName = "named like a secret"
	reasonOwnerOnly  = "only its owner can read it"
	reasonUnfiltered = "staged before it had a filter"
	reasonTooLarge   = "larger than 100 MiB"
)

// maxScannedSize bounds the memory for scanning one file. A larger file is withheld.
const maxScannedSize = scan.MaxFileSize

// modePolicy decides which permissions mark a file or directory as private.
//
// Under umask 077 every file is owner-only, so that mode says nothing. The process's own umask may be an agent's
// or the watcher's, so the policy reads the user's from the modes of files that the user's git has created.
type modePolicy struct {
	// hasStrictUmask says that git last wrote the index under a umask such as 077, and
	// hadStrictUmask that it created the repository, and so checked out the tracked files, under one.
	hasStrictUmask, hadStrictUmask bool
}

func readModePolicy(repo *gitrepo.Repo) modePolicy {
	isOwnerOnly := func(path string) bool {
		fileStat, err := disk.Stat(path)
		return err == nil && fileStat.Perm()&0o044 == 0
	}
	return modePolicy{isOwnerOnly(filepath.Join(repo.GitDir, "index")), isOwnerOnly(filepath.Join(repo.CommonDir, "objects"))}
}

func hasOwnerOnlyMode(entry object.Entry) bool {
	return entry.Kind == object.File && entry.Perm&0o044 == 0 || entry.Kind == object.Dir && entry.Perm&0o011 == 0
}

func (p modePolicy) isOwnerOnlyByDefault(isTracked bool) bool {
	return p.hasStrictUmask || p.hadStrictUmask && isTracked
}

// isPrivate reports whether entry is owner-only, and more restricted than the umask would have made it.
func (p modePolicy) isPrivate(entry object.Entry, isTracked bool) bool {
	if p.isOwnerOnlyByDefault(isTracked) {
		return hasOwnerOnlyMode(entry) && entry.Kind == object.File && entry.Perm&0o200 == 0
	}
	return hasOwnerOnlyMode(entry)
}

// isPrivateInTree reports whether the snapshot tree has a private mode at filePath or at one of its parent directories.
func (p modePolicy) isPrivateInTree(pool *object.Pool, tree object.Hash, filePath string, isTracked bool) bool {
	for ; filePath != ""; filePath, _ = object.Split(filePath) {
		// A damaged snapshot has no modes to offer.
		if entry, err := pool.Lookup(tree, filePath); err == nil && p.isPrivate(entry, isTracked) {
			return true
		}
	}
	return false
}

// describeUncommitted returns the reason for withholding a file with those findings, or "" if the committed blobs hold them all.
func describeUncommitted(reader *gitrepo.ObjectReader, findings []secret.Finding, committed ...gitrepo.OID) (string, error) {
	for _, oid := range committed {
		if oid == "" || len(findings) == 0 {
			continue
		}
		content, err := reader.ReadObject(oid)
		if err != nil && !errors.Is(err, gitrepo.ErrUnreadableObject) { // A partial clone may lack the blob.
			return "", err
		}
		findings = secret.RemoveKnown(findings, content)
	}
	if len(findings) == 0 {
		return "", nil
	}
	return "looks like a credential: " + findings[0].Rule, nil
}

// selectRenameSources returns the blobs, among those of the deleted paths, from which a new file was most likely renamed.
func selectRenameSources(newPath string, newBlob gitrepo.OID, deleted map[string]gitrepo.OID) []gitrepo.OID {
	const maxSources = 32
	var sameName, others []gitrepo.OID
	for _, oldPath := range slices.Sorted(maps.Keys(deleted)) {
		switch oldBlob := deleted[oldPath]; {
		case oldBlob == newBlob:
			return []gitrepo.OID{oldBlob}
		case path.Base(oldPath) == path.Base(newPath):
			sameName = append(sameName, oldBlob)
		default:
			others = append(others, oldBlob)
		}
	}
	sources := slices.Concat(sameName, others)
	return sources[:min(len(sources), maxSources)]
}
