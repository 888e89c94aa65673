package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/ncruces/go-sqlite3"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/object"
)

// ErrDiskFull means that storing more would leave the disk nearly full.
var ErrDiskFull = errors.New("the disk is nearly full")

const (
	// A batch spills above the first size. While it does, it fills up to the second, which
	// bounds its memory and how long it keeps other writers waiting.
	spillAbove, maxHeld = 4 << 20, 12 << 20
	// defaultReserveBytes is the disk space that new objects never take.
	defaultReserveBytes = 64 << 20
	// reducedReserveBytes replaces defaultReserveBytes after ReduceReserve. It is enough for a journal's rows.
	reducedReserveBytes = 1 << 20
)

// insertObject overwrites a row that differs, which repairs a damaged one at no cost to a new object.
// A chunk list (encoding 2) overwrites none: a collection may have marked the chunks of another store's list.
const insertObject = `INSERT INTO objects (hash, data) VALUES ($1, $2)
	ON CONFLICT (hash) DO UPDATE SET data = excluded.data WHERE data <> excluded.data AND substr(excluded.data, 1, 1) <> x'02'`

type packedObject struct {
	hash object.Hash
	data []byte
}

// Batch is an object.Backend that gathers new objects for the transaction that will refer to them.
// A large batch spills early, in short transactions; what a failure leaves of those is garbage.
type Batch struct {
	ctx context.Context
	db  *DB
	// scratch batches never reach the database.
	scratch bool
	// urgent batches may take the disk space that others leave free.
	urgent bool
	// reserveBytes is the disk space that the batch leaves free unless it is urgent.
	reserveBytes int64
	// remembers says that the batch shares the store's recent objects.
	remembers bool
	// remote is set on PostgreSQL.
	remote *remote

	// reading keeps lookups on one connection: opening another costs more than they do.
	reading  sync.Mutex
	has, get *sql.Stmt
	// misses counts the objects asked after since the store last had one.
	misses atomic.Int64

	spilling sync.Mutex
	mu       sync.Mutex
	queue    []packedObject
	size     int
	held     map[object.Hash][]byte
	// recovered holds the objects that are to overwrite damaged rows.
	recovered []packedObject
}

// NewBatch returns an empty batch, which the caller must close.
func (db *DB) NewBatch(ctx context.Context) *Batch {
	return &Batch{ctx: ctx, db: db, reserveBytes: defaultReserveBytes, held: map[object.Hash][]byte{}, remote: db.newRemote(db.Autocommit(ctx))}
}

// NewScratch returns a batch that reads from the store and keeps what is put in memory.
func (db *DB) NewScratch(ctx context.Context) *Batch {
	batch := db.NewBatch(ctx)
	batch.scratch = true
	return batch
}

// Remember has the batch keep its trees in memory for later ones, and read theirs from there. What it reads is then no proof of what the store holds.
func (b *Batch) Remember() { b.remembers = true }

// UseReserve lets the batch take the last of the disk. That disk space is kept for finishing
// a restore and for forgetting, without which a full disk would be a dead end.
func (b *Batch) UseReserve() { b.urgent = true }

// ReduceReserve lets the batch store whatever fits on the disk. It is for saving the files that an operation
// is about to replace, which may be the only way to free space.
func (b *Batch) ReduceReserve() { b.reserveBytes = reducedReserveBytes }

// KeepReserve reverses UseReserve.
func (b *Batch) KeepReserve() { b.urgent = false }

// Close drops what was not flushed.
func (b *Batch) Close() {
	for _, stmt := range []*sql.Stmt{b.has, b.get} {
		if stmt != nil {
			_ = stmt.Close()
		}
	}
}

func (b *Batch) lookup(stmt **sql.Stmt, query string, hash object.Hash, dest any) (err error) {
	b.reading.Lock()
	defer b.reading.Unlock()
	if err := b.ctx.Err(); err != nil {
		return err
	}
	if *stmt == nil {
		if *stmt, err = b.db.sql.PrepareContext(b.ctx, b.db.dialect(query)); err != nil {
			return err
		}
	}
	// A context would cost a goroutine for each lookup.
	return (*stmt).QueryRow(hash[:]).Scan(dest)
}

func (b *Batch) pending(hash object.Hash) []byte {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.held[hash]
}

// Has reports whether the batch or the store is known to hold the object. Putting one that it does hold is harmless.
func (b *Batch) Has(hash object.Hash) (bool, error) {
	if b.pending(hash) != nil {
		return true, nil
	}
	if b.scratch {
		return false, nil
	}
	if b.remote != nil {
		return b.remote.has(hash)
	}
	// In a long run of new objects, asking after each costs more than packing one now and then for nothing.
	const longRun, stillAsked = 256, 16
	if misses := b.misses.Add(1); misses > longRun && misses%stillAsked != 0 {
		return false, nil
	}
	var found int
	err := b.lookup(&b.has, `SELECT 1 FROM objects WHERE hash = $1`, hash, &found)
	if errors.Is(err, sql.ErrNoRows) {
		return false, nil
	}
	b.misses.Store(0)
	return err == nil, err
}

// Get returns a packed object.
func (b *Batch) Get(hash object.Hash) ([]byte, error) {
	data := b.pending(hash)
	if data != nil {
		return data, nil
	}
	if b.remote != nil {
		return b.remote.get(hash)
	}
	if b.remembers {
		if data = b.db.recent.get(hash); data != nil {
			return data, nil
		}
	}
	err := b.lookup(&b.get, `SELECT data FROM objects WHERE hash = $1`, hash, &data)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, object.ErrMissing
	}
	if errors.Is(err, sqlite3.CORRUPT) {
		return nil, fmt.Errorf("%w: %w", object.ErrCorrupt, err)
	}
	return data, err
}

// Put adds a packed object. It must not be called inside a transaction.
func (b *Batch) Put(hash object.Hash, data []byte) error {
	if b.pending(hash) != nil {
		return nil
	}
	if b.remembers && object.IsPlain(data) {
		b.db.recent.keep(hash, data)
	}
	b.mu.Lock()
	b.queue, b.size, b.held[hash] = append(b.queue, packedObject{hash, data}), b.size+cap(data), data
	size := b.size
	b.mu.Unlock()
	if size > maxHeld && !b.scratch {
		b.spilling.Lock()
	} else if size <= spillAbove || b.scratch || !b.spilling.TryLock() {
		return nil
	}
	defer b.spilling.Unlock()
	spilled := b.take(spillAbove)
	if err := b.db.UpdateNoSync(b.ctx, func(tx Tx) error { return b.insert(tx, spilled) }); err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, o := range spilled {
		delete(b.held, o.hash)
	}
	return nil
}

// take empties the queue if it holds more than least bytes.
func (b *Batch) take(least int) []packedObject {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.size <= least {
		return nil
	}
	taken := b.queue
	b.queue, b.size = nil, 0
	return taken
}

// Flush writes the batch's remaining objects in tx. If tx then fails, the batch is spent.
func (b *Batch) Flush(tx Tx) error {
	if err := b.flushRecovered(tx); err != nil {
		return err
	}
	if b.remote != nil {
		if err := b.remote.verify(tx); err != nil {
			return err
		}
	}
	return b.insert(tx, b.take(0))
}

func (b *Batch) insert(tx Tx, objects []packedObject) error {
	if len(objects) == 0 {
		return nil
	}
	if b.remote != nil {
		return b.remote.insert(tx, objects)
	}
	if err := tx.db.checkFreeSpace(objects, b.reserveBytes); err != nil && !b.urgent {
		return err
	}
	insert, err := tx.on.PrepareContext(tx.ctx, tx.db.dialect(insertObject))
	if err != nil {
		return tx.failed(err)
	}
	defer insert.Close()
	for _, o := range objects {
		if _, err := insert.Exec(o.hash[:], o.data); err != nil {
			return tx.failed(err)
		}
	}
	return nil
}

func (db *DB) checkFreeSpace(objects []packedObject, reserveBytes int64) error {
	if db.file == "" {
		return nil
	}
	need := reserveBytes
	for _, o := range objects {
		need += 2 * int64(len(o.data)) // Once in the log and once in the database.
	}
	dir := filepath.Dir(db.file)
	if free, err := disk.Free(dir); err == nil && free < need {
		return fmt.Errorf("%w: %d MiB are left under %s, and belay leaves %d MiB free",
			ErrDiskFull, free>>20, dir, reserveBytes>>20)
	}
	return nil
}
