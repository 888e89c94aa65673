package gitstash

import (
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/wire"
)

// A blob that was staged before its path had a clean filter stays in the index as it is. A withdrawal
// records such blobs, so that later checkpoints withhold them without asking git about filters.

// indexedBlob is a blob at a path of the index.
type indexedBlob struct {
	path string
	oid  gitrepo.OID
}

func (b indexedBlob) isIn(index *gitrepo.Index) bool {
	return slices.ContainsFunc(index.Entries(b.path), func(entry gitrepo.Entry) bool { return entry.OID == b.oid })
}

func getUnfilteredPath(directory snapshot.Directory) string {
	return filepath.Join(directory.CacheDir, "unfiltered")
}

// findUnfiltered returns the recorded blobs that index still has.
func findUnfiltered(directory snapshot.Directory, index *gitrepo.Index) map[string]gitrepo.OID {
	unfiltered := map[string]gitrepo.OID{}
	for reader := wire.NewReader(disk.ReadSealed(getUnfilteredPath(directory))); reader.More(); {
		if blob := (indexedBlob{string(reader.Bytes()), gitrepo.OID(reader.Bytes())}); blob.isIn(index) {
			unfiltered[blob.path] = blob.oid
		}
	}
	return unfiltered
}

// recordUnfiltered adds those of blobs that repo's index has to the record. The caller holds the workspace's lock.
func recordUnfiltered(directory snapshot.Directory, repo *gitrepo.Repo, blobs []indexedBlob) error {
	if len(blobs) == 0 {
		return nil
	}
	index, err := repo.Index()
	if err != nil {
		return err
	}
	unfiltered := findUnfiltered(directory, index)
	for _, blob := range blobs {
		if blob.isIn(index) {
			unfiltered[blob.path] = blob.oid
		}
	}
	var data []byte
	for path, oid := range unfiltered {
		data = wire.AppendBytes(wire.AppendBytes(data, path), oid)
	}
	return disk.WriteSealed(getUnfilteredPath(directory), data)
}
