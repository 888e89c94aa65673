package store

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/belay/belay/internal/object"
)

// ErrSwept means that a collection on another machine deleted an object that a batch counted on. Nothing was committed,
// and the same work with a new batch stores the object again.
var ErrSwept = fmt.Errorf("%w: a collection has deleted an object that was about to be used", ErrUnavailable)

// remote is the part of a Batch that talks to PostgreSQL, where each query is a round trip, and where no lock
// keeps objects from being deleted until the batch's transaction: a paused machine would hold it for ever.
type remote struct {
	tx Tx

	mu sync.Mutex
	// counted holds the objects that the batch takes to be stored: it has looked them up, read them or written them.
	counted map[object.Hash]struct{}
	fetched map[object.Hash][]byte
}

func (db *DB) newRemote(tx Tx) *remote {
	if db.sqlite {
		return nil
	}
	return &remote{tx: tx, counted: map[object.Hash]struct{}{}, fetched: map[object.Hash][]byte{}}
}

func (r *remote) countOn(hash object.Hash) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.counted[hash] = struct{}{}
}

func (r *remote) atHand(hash object.Hash) []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.fetched[hash]
}

func (r *remote) has(hash object.Hash) (found bool, err error) {
	if found = r.atHand(hash) != nil; !found {
		found, err = scalar[bool](r.tx, `SELECT EXISTS (SELECT 1 FROM objects WHERE hash = $1)`, hash[:])
	}
	if found {
		r.countOn(hash)
	}
	return found, err
}

func (r *remote) get(hash object.Hash) (data []byte, err error) {
	if data = r.atHand(hash); data == nil {
		data, err = scalar[[]byte](r.tx, `SELECT data FROM objects WHERE hash = $1`, hash[:])
	}
	if err == nil {
		r.countOn(hash)
	} else if errors.Is(err, ErrNotFound) {
		err = object.ErrMissing
	}
	return data, err
}

// insert adds the objects in one statement. Two writers of equal objects wait for each other in the same order.
func (r *remote) insert(tx Tx, objects []packedObject) error {
	slices.SortFunc(objects, func(a, b packedObject) int { return bytes.Compare(a.hash[:], b.hash[:]) })
	hashes, data := make([][]byte, len(objects)), make([][]byte, len(objects))
	for i, o := range objects {
		hashes[i], data[i] = o.hash[:], o.data
		r.countOn(o.hash)
	}
	return tx.exec(`INSERT INTO objects (hash, data) SELECT * FROM unnest($1::bytea[], $2::bytea[]) ON CONFLICT DO NOTHING`, hashes, data)
}

// verify checks that all that the batch counts on is there. Nothing can be deleted from then until tx has ended.
func (r *remote) verify(tx Tx) error {
	r.mu.Lock()
	counted := slices.Collect(maps.Keys(r.counted))
	r.mu.Unlock()
	if len(counted) == 0 {
		return nil
	}
	found, err := scalar[int](tx, `SELECT count(*) FROM objects WHERE hash = ANY($1)`, hashArray(counted))
	if err == nil && found < len(counted) {
		return ErrSwept
	}
	return err
}

func hashArray(hashes []object.Hash) [][]byte {
	array := make([][]byte, len(hashes))
	for i := range hashes {
		array[i] = hashes[i][:]
	}
	return array
}

// Prefetch reads the objects below the trees ahead of need, with a few queries for each level and not one for each
// object. It stops at a bound on memory, and what lies beyond that is read when it is asked for.
func (b *Batch) Prefetch(pool *object.Pool, trees ...object.Hash) error {
	remainingBytes := 64 << 20
	var files []object.Hash
	for b.remote != nil && len(trees)+len(files) > 0 {
		for some := range slices.Chunk(slices.Concat(trees, files), 256) {
			size, err := b.remote.fetch(some)
			if remainingBytes -= size; err != nil || remainingBytes < 0 {
				return err
			}
		}
		level := trees
		trees, files = nil, nil
		for _, hash := range level {
			tree, err := pool.Tree(hash)
			if err != nil {
				return err
			}
			for _, child := range tree {
				if child.Kind == object.Dir {
					trees = append(trees, child.Hash)
				} else if child.HasContent() {
					files = append(files, child.Hash)
				}
			}
		}
	}
	return nil
}

// fetch reads those of the objects that are not at hand, and returns the size of all of them.
func (r *remote) fetch(hashes []object.Hash) (size int, err error) {
	hashes = slices.DeleteFunc(hashes, func(hash object.Hash) bool {
		size += len(r.atHand(hash))
		return r.atHand(hash) != nil
	})
	var hash object.Hash
	var data []byte
	err = r.tx.each([]any{&hash, &data}, func() error {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.fetched[hash], size = data, size+len(data)
		return nil
	}, `SELECT hash, data FROM objects WHERE hash = ANY($1)`, hashArray(hashes))
	return size, err
}
