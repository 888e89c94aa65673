package transfer

import (
	"context"
	"slices"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/wire"
)

// Objects are copied in batches that are committed separately, so a retry sends only the remainder.
// A hash list is a concatenation of hashes. A batch is a sequence of pairs of a hash and its packed object.
const (
	hashSize            = len(object.Hash{})
	maxHashesPerRequest = 8192
	targetBatchBytes    = 4 << 20
)

// copyObjects copies the objects in the hash list that the destination does not have.
func (c *coordinator) copyObjects(ctx context.Context, hashes []byte) error {
	for offered := range slices.Chunk(hashes, maxHashesPerRequest*hashSize) {
		// The response has one flag per hash, so the destination cannot request an object that was not offered.
		flags, err := c.destination(ctx, verbMissing, encodeRequest(c.header, offered))
		if err != nil {
			return err
		}
		if len(flags)*hashSize != len(offered) {
			return newRejection("the list of objects is damaged")
		}
		var missing []byte
		for i, flag := range flags {
			if flag != 0 {
				missing = append(missing, offered[i*hashSize:][:hashSize]...)
			}
		}
		for len(missing) > 0 {
			if missing, err = c.copyBatch(ctx, missing); err != nil {
				return err
			}
		}
	}
	return nil
}

// copyBatch copies the objects of a non-empty prefix of the hash list, and returns the remaining hashes.
func (c *coordinator) copyBatch(ctx context.Context, hashes []byte) ([]byte, error) {
	batch, err := c.source(ctx, verbFetch, encodeRequest(c.header, hashes))
	if err != nil {
		return nil, err
	}
	for r, isFirst := wire.NewReader(batch), true; isFirst || r.More(); isFirst = false {
		hash, _ := r.Take(uint64(hashSize)), r.Bytes()
		if r.Err() != nil || len(hashes) == 0 || !slices.Equal(hash, hashes[:hashSize]) {
			return nil, newRejection("the source sent objects that were not requested")
		}
		hashes = hashes[hashSize:]
		c.objectCount++
	}
	c.byteCount += int64(len(batch))
	if c.byteCount > maxContentBytes {
		return nil, newRejection("its objects exceed %d GiB", maxContentBytes>>30)
	}
	_, err = c.destination(ctx, verbPut, encodeRequest(c.header, batch))
	return hashes, err
}

// findMissingObjects returns one byte per hash in hashList, which is 1 if the store does not have the object.
func (e *endpoint) findMissingObjects(ctx context.Context, hashList []byte) ([]byte, error) {
	hashes := make([]object.Hash, min(len(hashList)/hashSize, maxHashesPerRequest))
	for i := range hashes {
		hashes[i] = object.Hash(hashList[i*hashSize:])
	}
	isStored, err := e.workspace.Autocommit(ctx).Holds(hashes)
	flags := make([]byte, len(hashes))
	for i, hash := range hashes {
		if !isStored[hash] {
			flags[i] = 1
		}
	}
	return flags, err
}

// readObjects returns a batch with the objects of a prefix of the hash list.
func (e *endpoint) readObjects(ctx context.Context, hashes []byte) (response []byte, err error) {
	err = e.workspace.Store.WithBatch(ctx, func(batch *store.Batch) error {
		for ; len(hashes) >= hashSize && len(response) < targetBatchBytes; hashes = hashes[hashSize:] {
			packed, err := batch.Get(object.Hash(hashes))
			if err != nil {
				return rejectIfDamaged(err)
			}
			response = wire.AppendBytes(append(response, hashes[:hashSize]...), packed)
		}
		return nil
	})
	return response, err
}

// storeObjects verifies each object of the batch in payload against its hash, and stores it.
func (e *endpoint) storeObjects(ctx context.Context, payload []byte) error {
	return e.workspace.Store.WithBatch(ctx, func(batch *store.Batch) error {
		pool := object.NewPool(batch)
		for r := wire.NewReader(payload); r.More(); {
			hash, packed := r.Take(uint64(hashSize)), r.Bytes()
			if r.Err() != nil {
				return newRejection("an object is truncated")
			}
			if err := pool.Admit(object.Hash(hash), packed); err != nil {
				return rejectIfDamaged(err)
			}
		}
		return e.workspace.Store.DB.UpdateNoSync(ctx, batch.Flush)
	})
}

// chunkListDetector records which of the objects that are read through it are chunk lists.
type chunkListDetector struct {
	object.Backend
	isChunkList map[object.Hash]bool
}

func (d chunkListDetector) Get(hash object.Hash) ([]byte, error) {
	packed, err := d.Backend.Get(hash)
	if object.Chunks(packed) != nil {
		d.isChunkList[hash] = true
	}
	return packed, err
}

// listObjects returns the hash list of the bundle's objects, with each chunk list after its chunks. pool must read from backend.
func (b *Bundle) listObjects(backend object.Backend, pool *object.Pool) (hashes []byte, err error) {
	detector := chunkListDetector{backend, map[object.Hash]bool{}}
	marker := object.NewMarker(object.NewPool(detector))
	var marked []object.Hash
	marker.OnMark = func(hash object.Hash) { marked = append(marked, hash) }
	if err := b.markObjects(marker, pool); err != nil {
		return nil, err
	}
	for _, isChunkList := range []bool{false, true} {
		for _, hash := range marked {
			if detector.isChunkList[hash] == isChunkList {
				hashes = append(hashes, hash[:]...)
			}
		}
	}
	return hashes, nil
}

func (b *Bundle) markObjects(marker *object.Marker, pool *object.Pool) error {
	if err := forEach(b.listTrees(), marker.Tree); err != nil {
		return err
	}
	for _, link := range slices.Concat(b.Messages, b.ChangeSets) {
		if err := marker.Content(object.Entry{Kind: object.File, Hash: link.Body, Size: link.Size}); err != nil {
			return err
		}
	}
	return forEach(b.ChangeSets, func(link Link) error {
		changes, err := link.readChanges(pool)
		if err != nil {
			return err
		}
		return marker.Changes(changes)
	})
}
