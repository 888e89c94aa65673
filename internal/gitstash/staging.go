package gitstash

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/snapshot"
	"github.com/belay/belay/internal/wire"
)

// Staging holds the staged changes and the result of their scan. It is cached until HEAD or the index's content changes.
type Staging struct {
	snapshot.StoredStaging
	key   object.Hash
	files []stagedFile
}

// StoreStaging saves the staged changes to c's pool. committedTree is the tree from the last call whose transaction was committed.
// A damaged repository must not fail a capture, so if git cannot list the changes it sets c.NoRepo and returns a zero Staging.
func StoreStaging(ctx context.Context, c *snapshot.Capture, committedTree object.Hash) (Staging, error) {
	if c.Repo == nil {
		return Staging{}, nil
	}
	index, err := c.Repo.Index()
	if err != nil {
		c.NoRepo = err
		return Staging{}, ctx.Err()
	}
	cachePath := filepath.Join(c.Directory.CacheDir, "staged")
	key := object.Sum(fmt.Appendf(nil, "%s %s", c.Repo.Head().Commit, index.Digest()))
	cached := readCachedStaging(cachePath, key, committedTree)
	if cached.key == key {
		return cached, nil
	}
	staged, err := c.Repo.Staged()
	if err != nil {
		c.NoRepo = err
		return Staging{}, ctx.Err()
	}
	staging := Staging{key: key}
	if staging.StoredStaging, err = c.StoreStaged(index, staged, cached.Blobs); err != nil {
		return Staging{}, err
	}
	if staging.files, err = inspectStaged(c, index, staged, staging.Blobs, cached.files); err != nil {
		return Staging{}, err
	}
	if hasUntrackedFile(index, staged, cached.files) { // An existing ignore rule may now apply to it.
		requestChecks(c.Directory, checkPaths)
	}
	_ = disk.WriteSealed(cachePath, staging.encode()) // Without the cache, the next call runs git again.
	return staging, nil
}

func (s Staging) encode() []byte {
	buf := binary.AppendUvarint(slices.Concat([]byte(privacyVersion), s.key[:], s.Tree[:]), uint64(len(s.files)))
	for _, file := range s.files {
		buf = binary.AppendUvarint(wire.AppendBytes(wire.AppendBytes(buf, file.path), file.inHead.OID), uint64(file.inHead.Mode))
		buf = wire.AppendBytes(wire.AppendBytes(buf, file.cleanBlob), file.withheldReason)
	}
	for oid, entry := range s.Blobs {
		if entry.Kind == object.File {
			buf = binary.AppendUvarint(append(wire.AppendBytes(buf, oid), entry.Hash[:]...), uint64(entry.Size))
		}
	}
	return buf
}

// readCachedStaging returns a zero Staging unless the cache at path is for committedTree.
// It decodes the blobs only if the cached key differs from expectedKey, since only then are they needed.
func readCachedStaging(path string, expectedKey, committedTree object.Hash) Staging {
	data, isCurrent := bytes.CutPrefix(disk.ReadSealed(path), []byte(privacyVersion))
	if !isCurrent || len(data) < 2*len(expectedKey) || !bytes.HasPrefix(data[len(expectedKey):], committedTree[:]) {
		return Staging{}
	}
	staging := Staging{StoredStaging: snapshot.StoredStaging{Tree: committedTree, Blobs: map[gitrepo.OID]object.Entry{}}, key: object.Hash(data)}
	r := wire.NewReader(data[2*len(expectedKey):])
	for range r.Uvarint() {
		file := stagedFile{path: string(r.Bytes()), inHead: gitrepo.Blob{OID: gitrepo.OID(r.Bytes())}}
		file.inHead.Mode, file.cleanBlob, file.withheldReason = uint32(r.Uvarint()), gitrepo.OID(r.Bytes()), string(r.Bytes())
		staging.files = append(staging.files, file)
	}
	for staging.key != expectedKey && r.More() {
		oid, entry := gitrepo.OID(r.Bytes()), object.Entry{Kind: object.File}
		copy(entry.Hash[:], r.Take(uint64(len(entry.Hash))))
		entry.Size = int64(r.Uvarint())
		staging.Blobs[oid] = entry
	}
	return staging
}
