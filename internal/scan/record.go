package scan

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
	"unsafe"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/object"
)

// A record is one directory in the cache: a header, then an item for each name. Fields are little-endian.
//
//	header: checksum(4) length(4) tree(32) rules key(8) racy(1) FileStat(36)
//	item:   FileStat or summary(36) hash(32) size or record(8) kind flags reason decision racy(1 each) perm(2) name length(2) name
const (
	fileStatSize = 36
	headerSize   = 49 + fileStatSize
	itemSize     = fileStatSize + 49
)

var le = binary.LittleEndian

// record is a view of one directory's record. The zero record stands for none.
type record struct {
	offset int64
	data   []byte
}

func (r record) sound() bool             { return r.data != nil }
func (r record) tree() object.Hash       { return object.Hash(r.data[8:]) }
func (r record) rulesKey() uint64        { return le.Uint64(r.data[40:]) }
func (r record) racy() bool              { return r.data[48] != 0 }
func (r record) fileStat() disk.FileStat { return decodeFileStat(r.data[49:]) }

// rulesKey identifies all that the decisions in a directory depend on.
func (f *directory) rulesKey() uint64 { return le.Uint64(f.rules.id[:]) + uint64(f.zone) }

// items appends the record's items to into. Their names point into the record.
func (r record) items(into []item) []item {
	if !r.sound() {
		return into
	}
	into = slices.Grow(into, len(r.data)/itemSize)
	for rest := r.data[headerSize:]; len(rest) > 0; {
		into = append(into, item{})
		rest = into[len(into)-1].decode(rest)
	}
	return into
}

// decode fills in a zero Item from the start of data, and returns the rest.
func (it *Item) decode(data []byte) []byte {
	fixed := data[fileStatSize:itemSize]
	name := data[itemSize : itemSize+int(le.Uint16(fixed[47:]))]
	it.Name, it.Hash = unsafe.String(unsafe.SliceData(name), len(name)), object.Hash(fixed)
	it.Kind, it.Flags, it.Reason = object.Kind(fixed[40]), object.Flags(fixed[41]), object.Reason(fixed[42])
	it.decision, it.Racy, it.Perm = decision(fixed[43]), fixed[44] != 0, le.Uint16(fixed[45:])
	if it.Kind == object.Dir {
		it.record, it.summary = int64(le.Uint64(fixed[32:])), decodeSummary(data)
	} else {
		it.Size, it.FileStat = int64(le.Uint64(fixed[32:])), decodeFileStat(data)
	}
	return data[itemSize+len(name):]
}

func appendHeader(buf []byte, f *directory) []byte {
	buf = append(append(buf, make([]byte, 8)...), f.hash[:]...)
	return appendFileStat(append(le.AppendUint64(buf, f.rulesKey()), bit(f.racy)), f.fileStat)
}

// appendItems finishes the record whose header is at buf[start:].
func appendItems(buf []byte, start int, items []item) []byte {
	buf = slices.Grow(buf, (itemSize+24)*len(items))
	for i := range items {
		it := &items[i]
		if it.Kind == object.Dir {
			buf = appendSummary(buf, it.summary)
		} else {
			buf = appendFileStat(buf, it.FileStat)
		}
		buf = le.AppendUint64(append(buf, it.Hash[:]...), uint64(it.Size|it.record))
		buf = append(buf, byte(it.Kind), byte(it.Flags), byte(it.Reason), byte(it.decision), bit(it.Racy))
		buf = append(le.AppendUint16(le.AppendUint16(buf, it.Perm), uint16(len(it.Name))), it.Name...)
	}
	le.PutUint32(buf[start+4:], uint32(len(buf)-start))
	le.PutUint32(buf[start:], crc32.ChecksumIEEE(buf[start+4:]))
	return buf
}

// decodeRecord returns the record at the start of data, or nil if it is damaged or is not that of tree.
func decodeRecord(data []byte, tree object.Hash) []byte {
	if len(data) < headerSize {
		return nil
	}
	length := int64(le.Uint32(data[4:]))
	if length < headerSize || length > int64(len(data)) || object.Hash(data[8:]) != tree || le.Uint32(data) != crc32.ChecksumIEEE(data[4:length]) {
		return nil
	}
	return data[:length]
}

func appendFileStat(buf []byte, s disk.FileStat) []byte {
	buf = le.AppendUint64(le.AppendUint64(le.AppendUint64(buf, uint64(s.Size)), uint64(s.Mtime)), uint64(s.Ctime))
	return le.AppendUint32(le.AppendUint64(buf, s.Inode), s.Mode)
}

func appendSummary(buf []byte, s summary) []byte {
	buf = le.AppendUint64(le.AppendUint64(le.AppendUint64(buf, s.rules), uint64(s.names)), uint64(s.ignored))
	return append(append(buf, byte(s.traits)), make([]byte, fileStatSize-25)...)
}

func decodeSummary(data []byte) summary {
	return summary{le.Uint64(data), int64(le.Uint64(data[8:])), int64(le.Uint64(data[16:])), traits(data[24])}
}

func decodeFileStat(data []byte) disk.FileStat {
	data = data[:fileStatSize]
	return disk.FileStat{
		Size: int64(le.Uint64(data)), Mtime: int64(le.Uint64(data[8:])), Ctime: int64(le.Uint64(data[16:])),
		Inode: le.Uint64(data[24:]), Mode: le.Uint32(data[32:]),
	}
}

func bit(set bool) byte {
	if set {
		return 1
	}
	return 0
}
