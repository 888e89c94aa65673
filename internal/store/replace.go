package store

import "github.com/belay/belay/internal/object"

// ReplaceObject stores a packed object, overwriting any row with that hash.
func (tx Tx) ReplaceObject(hash object.Hash, packed []byte) error {
	return tx.exec(`INSERT INTO objects (hash, data) VALUES ($1, $2) ON CONFLICT (hash) DO UPDATE SET data = excluded.data`, hash[:], packed)
}

// SetTreeSource gives batches a second source for damaged trees. find must verify what it returns against hash.
// It must be called before the first batch is created.
func (db *DB) SetTreeSource(find func(hash object.Hash) (data []byte, found bool)) {
	db.findTree = find
}

// RecoverTree implements object.TreeRecoverer. Flush overwrites the damaged rows with the recovered tree.
func (b *Batch) RecoverTree(hash object.Hash) (data []byte, found bool) {
	if b.db.findTree == nil {
		return nil, false
	}
	if data, found = b.db.findTree(hash); !found {
		return nil, false
	}
	_, err := object.NewPool(treeReplacer{b}).SaveEncodedTree(data)
	return data, err == nil
}

// treeReplacer is an object.Backend that queues each object as a replacement in a batch.
type treeReplacer struct{ *Batch }

func (treeReplacer) Has(object.Hash) (bool, error) { return false, nil }

func (r treeReplacer) Put(hash object.Hash, packed []byte) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.recovered, r.held[hash] = append(r.recovered, packedObject{hash, packed}), packed
	return nil
}

// HasRecovered reports whether Flush has recovered trees to write.
func (b *Batch) HasRecovered() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.recovered) > 0
}

func (b *Batch) flushRecovered(tx Tx) error {
	b.mu.Lock()
	recovered := b.recovered
	b.recovered = nil
	b.mu.Unlock()
	for _, o := range recovered {
		if err := tx.ReplaceObject(o.hash, o.data); err != nil {
			return err
		}
	}
	return nil
}
