package scan

import (
	"bytes"
	"errors"
	"hash/crc32"
	"iter"
	"os"
	"sync"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/object"
)

// The cache file is a preamble and then directory records, which are only ever appended.
// A record refers to those of its subdirectories by offset, so a scan appends just the
// directories that changed and their parents. The file is never synced: a slot or a record
// that fails its checksum is a miss.
//
//	preamble: magic(16) size when last rewritten(8) and two slots
//	slot:     tree(32) offset(8) cursor(16) keys of the hidden rules and of the index(8 each) checksum(4)
const (
	cacheMagic   = "belay stat v2\n\x00\x00"
	slotsStart   = len(cacheMagic) + 8
	slotSize     = 76
	preambleSize = slotsStart + 2*slotSize
)

// slot describes one finished scan.
type slot struct {
	tree   object.Hash
	offset int64
	// cursor is the change source's position before the scan began, if it had one.
	cursor        Cursor
	hidden, index uint64
}

func (s slot) encode() []byte {
	buf := append(make([]byte, 0, slotSize), s.tree[:]...)
	for _, field := range []uint64{uint64(s.offset), s.cursor.ChangeSource, s.cursor.Position, s.hidden, s.index} {
		buf = le.AppendUint64(buf, field)
	}
	return le.AppendUint32(buf, crc32.ChecksumIEEE(buf))
}

// decodeSlot returns the zero slot for one that is damaged, or is being written.
func decodeSlot(shared []byte) slot {
	data := [slotSize]byte(shared)
	if crc32.ChecksumIEEE(data[:slotSize-4]) != le.Uint32(data[slotSize-4:]) {
		return slot{}
	}
	return slot{object.Hash(data[:]), int64(le.Uint64(data[32:])), Cursor{le.Uint64(data[40:]), le.Uint64(data[48:])}, le.Uint64(data[56:]), le.Uint64(data[64:])}
}

// Cache is a workspace's stat cache, for the length of one scan and what follows from it.
//
// A hit means that an object need not be stored again, so the cache counts only if
// the store is known to hold its tree. The file names two trees, the last and the
// one before, because it is written ahead of a commit that may never come.
type Cache struct {
	path string
	file disk.Mapped
	// last is the scan of the committed tree, and slotIndex the index of its slot, or -1 if the file is of no use.
	last      slot
	slotIndex int
	// next is this scan, and fresh holds its records. Their offsets continue from the end of the file.
	next   slot
	fresh  []byte
	pooled *[recordBufferSize]byte
}

// recordBufferSize holds an ordinary turn's records. Untouched memory is free, and growing into fresh memory is not.
const recordBufferSize = 512 << 10

var recordBuffers = sync.Pool{New: func() any { return new([recordBufferSize]byte) }}

// OpenCache opens the cache at path, given a tree that the store holds. A missing or damaged file is an empty cache.
func OpenCache(path string, committedTree object.Hash) *Cache {
	c := &Cache{path: path, slotIndex: -1}
	file, err := disk.MapFile(path)
	if err == nil && len(file.Data) >= preambleSize && bytes.HasPrefix(file.Data, []byte(cacheMagic)) && !committedTree.IsZero() {
		for slotIndex := range 2 {
			if found := decodeSlot(file.Data[slotsStart+slotIndex*slotSize:]); found.tree == committedTree {
				c.last, c.slotIndex = found, slotIndex
			}
		}
	}
	if c.file = file; c.slotIndex < 0 {
		c.Close()
		c.fresh = make([]byte, preambleSize)
	}
	return c
}

// Close ends the life of every Item that came from the cache.
func (c *Cache) Close() {
	if c.file.Release != nil {
		c.file.Release()
	}
	if c.pooled != nil {
		recordBuffers.Put(c.pooled)
	}
	c.file, c.fresh, c.pooled = disk.Mapped{}, nil, nil
}

func (c *Cache) root() record { return c.record(c.last.offset, c.last.tree) }

// record returns the record of tree at offset in the file.
func (c *Cache) record(offset int64, tree object.Hash) record {
	if offset < int64(preambleSize) || offset >= int64(len(c.file.Data)) {
		return record{}
	}
	return record{offset, decodeRecord(c.file.Data[offset:], tree)}
}

// scanned returns the record of a directory of the finished scan. One that the scan skipped may prove damaged.
func (c *Cache) scanned(directory Item) record {
	start := directory.record - int64(len(c.file.Data))
	if start < 0 || start >= int64(len(c.fresh)) {
		return c.record(directory.record, directory.Hash)
	}
	return record{directory.record, decodeRecord(c.fresh[start:], directory.Hash)}
}

// add returns the offset of a record for the directory, which is its old one if that says the same.
func (c *Cache) add(f *directory, items []item) int64 {
	if c.fresh == nil {
		c.pooled = recordBuffers.Get().(*[recordBufferSize]byte)
		c.fresh = c.pooled[:0]
	}
	start := len(c.fresh)
	c.fresh = appendItems(appendHeader(c.fresh, f), start, items)
	if bytes.Equal(c.fresh[start:], f.old.data) {
		c.fresh = c.fresh[:start]
		return f.old.offset
	}
	return int64(len(c.file.Data) + start)
}

// List returns what a directory of the finished scan holds, sorted by name. Anything else holds nothing.
// Where the cache is damaged, the items come from pool, and have no FileStats.
func (c *Cache) List(pool *object.Pool, directory Item) (iter.Seq[Item], error) {
	found := c.scanned(directory)
	if !found.sound() {
		tree, err := pool.Tree(directory.Subtree())
		return func(yield func(Item) bool) {
			for _, child := range tree {
				if !yield(Item{Name: child.Name, Entry: child.Entry, Racy: true}) {
					return
				}
			}
		}, err
	}
	return func(yield func(Item) bool) {
		for rest := found.data[headerSize:]; len(rest) > 0; {
			var it Item
			if rest = it.decode(rest); it.Kind != object.Absent && !yield(it) {
				return
			}
		}
	}, nil
}

// Save writes the scan's records, once its change source, if any, watches their directories. The caller holds the workspace's lock.
func (c *Cache) Save(scanned Result, changeSource ChangeSource) error {
	const slack = 256 << 10
	if c.next.tree, c.next.offset = scanned.Tree, scanned.Root.record; changeSource == nil || changeSource.Cover(scanned.Visited) != nil {
		c.next.cursor = Cursor{}
	}
	switch {
	case len(c.fresh) == 0 && (c.next == c.last || changeSource == nil):
		return nil
	case c.slotIndex < 0:
		return c.replace(c.fresh)
	case uint64(len(c.file.Data)) > 2*le.Uint64(c.file.Data[len(cacheMagic):])+slack:
		var compact []byte
		compact, c.next.offset = c.copyRecords(make([]byte, preambleSize, len(c.file.Data)/2), scanned.Root)
		return c.replace(compact)
	}
	file, err := os.OpenFile(c.path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	slotIndex := 1 - c.slotIndex
	if c.next.tree == c.last.tree {
		slotIndex = c.slotIndex
	}
	if _, err = file.WriteAt(c.fresh, int64(len(c.file.Data))); err == nil {
		_, err = file.WriteAt(c.next.encode(), int64(slotsStart+slotIndex*slotSize))
	}
	return errors.Join(err, file.Close())
}

func (c *Cache) replace(content []byte) error {
	copy(content, append(le.AppendUint64([]byte(cacheMagic), uint64(len(content))), c.next.encode()...))
	return disk.Replace(c.path, content)
}

// copyRecords appends a directory's record and those below it to buf, and returns its new offset, or zero for a damaged one.
func (c *Cache) copyRecords(buf []byte, directory Item) ([]byte, int64) {
	old := c.scanned(directory)
	if !old.sound() {
		return buf, 0
	}
	items := old.items(nil)
	for i := range items {
		if items[i].Kind == object.Dir {
			buf, items[i].record = c.copyRecords(buf, items[i].Item)
		}
	}
	start := len(buf)
	return appendItems(append(buf, old.data[:headerSize]...), start, items), int64(start)
}
