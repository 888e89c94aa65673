package gitrepo

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"slices"
	"sort"
	"strings"

	"github.com/klauspost/compress/zlib"
)

const (
	packSignature      = "PACK\x00\x00\x00\x02"
	packIndexSignature = "\xfftOc\x00\x00\x00\x02"
	packIndexNamesAt   = len(packIndexSignature) + 256*4
)

func getPackKind(kind string) int64 {
	return int64(slices.Index([]string{"", "commit", "tree", "blob"}, kind))
}

// packEntry is what a pack's index says of one object.
type packEntry struct {
	oid    OID
	offset int64
	crc    uint32
}

// packEncoder writes the entries of one pack.
type packEncoder struct {
	out    *bufio.Writer // It keeps its first error for Flush.
	offset int64
	crc    uint32
	zip    *zlib.Writer
	// storedBytes counts the bytes that compression could have shrunk.
	storedBytes int64
}

func (e *packEncoder) Write(data []byte) (int, error) {
	e.offset += int64(len(data))
	e.crc = crc32.Update(e.crc, crc32.IEEETable, data)
	return e.out.Write(data)
}

func (e *packEncoder) encode(o Named) (packEntry, error) {
	entry := packEntry{oid: o.OID, offset: e.offset}
	e.crc = 0
	// The kind sits above the size's low four bits, in what is otherwise a varint.
	_, _ = e.Write(binary.AppendUvarint(nil, uint64(o.Size>>4<<7|getPackKind(o.Kind)<<4|o.Size&15)))
	stream := e.openStream(o.Size)
	if err := o.Copy(stream); err != nil {
		return entry, err
	}
	err := stream.Close()
	entry.crc = e.crc
	return entry, err
}

// openStream starts an object's zlib stream. Small objects, and the first few others,
// cost less to write uncompressed. Most of them become deltas when packs are merged.
func (e *packEncoder) openStream(size int64) io.WriteCloser {
	const maxSmallSize, maxStoredBytes = 1 << 10, 256 << 10
	if size <= maxSmallSize {
		return newStoredStream(e)
	}
	e.storedBytes += size
	if e.storedBytes <= maxStoredBytes {
		return newStoredStream(e)
	}
	if e.zip == nil {
		e.zip, _ = zlib.NewWriterLevel(nil, zlib.BestSpeed) // The level is valid.
	}
	e.zip.Reset(e)
	return e.zip
}

// writePack writes the objects in git's pack format, with no deltas, and returns their entries and the pack's checksum.
func (f Format) writePack(w io.Writer, objects []Named) ([]packEntry, OID, error) {
	digest := f.newHash()
	encoder := &packEncoder{out: bufio.NewWriterSize(io.MultiWriter(w, digest), 64<<10)}
	_, _ = encoder.Write(binary.BigEndian.AppendUint32([]byte(packSignature), uint32(len(objects))))
	entries := make([]packEntry, len(objects))
	for i, o := range objects {
		var err error
		if entries[i], err = encoder.encode(o); err != nil {
			return nil, "", err
		}
	}
	if err := encoder.out.Flush(); err != nil {
		return nil, "", err
	}
	checksum := digest.Sum(nil)
	_, err := w.Write(checksum)
	return entries, OID(checksum), err
}

// encodePackIndex returns version 2 of the index of a pack. It sorts entries.
func (f Format) encodePackIndex(entries []packEntry, packChecksum OID) []byte {
	slices.SortFunc(entries, func(a, b packEntry) int { return strings.Compare(string(a.oid), string(b.oid)) })
	data := append(make([]byte, 0, packIndexNamesAt+(len(entries)+2)*(f.size()+8)), packIndexSignature...)
	count := 0
	for firstByte := range 256 {
		for count < len(entries) && int(entries[count].oid[0]) == firstByte {
			count++
		}
		data = binary.BigEndian.AppendUint32(data, uint32(count))
	}
	for _, entry := range entries {
		data = append(data, entry.oid...)
	}
	for _, entry := range entries {
		data = binary.BigEndian.AppendUint32(data, entry.crc)
	}
	var largeOffsets []byte
	for _, entry := range entries {
		offset := uint32(entry.offset)
		if entry.offset > math.MaxInt32 {
			offset = 1<<31 | uint32(len(largeOffsets)/8)
			largeOffsets = binary.BigEndian.AppendUint64(largeOffsets, uint64(entry.offset))
		}
		data = binary.BigEndian.AppendUint32(data, offset)
	}
	data = append(append(data, largeOffsets...), packChecksum...)
	digest := f.newHash()
	digest.Write(data)
	return digest.Sum(data)
}

// packIndex is the sorted object ids of one pack.
type packIndex struct {
	names   []byte
	oidSize int
}

func (f Format) parsePackIndex(data []byte) (packIndex, error) {
	if len(data) < packIndexNamesAt || !bytes.HasPrefix(data, []byte(packIndexSignature)) {
		return packIndex{}, errors.New("not a version 2 pack index")
	}
	count := int64(binary.BigEndian.Uint32(data[packIndexNamesAt-4:]))
	if int64(len(data)-packIndexNamesAt) < count*int64(f.size()+8) {
		return packIndex{}, fmt.Errorf("a pack index of %d bytes cannot hold %d objects", len(data), count)
	}
	return packIndex{data[packIndexNamesAt:][:int(count)*f.size()], f.size()}, nil
}

func (x packIndex) contains(oid OID) bool {
	_, found := sort.Find(len(x.names)/x.oidSize, func(i int) int { return bytes.Compare([]byte(oid), x.names[i*x.oidSize:][:x.oidSize]) })
	return found
}

func (x packIndex) listObjects() (oids []OID) {
	for name := range slices.Chunk(x.names, x.oidSize) {
		oids = append(oids, OID(name))
	}
	return oids
}
