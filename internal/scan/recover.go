package scan

import (
	"bytes"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/object"
)

// FindCachedTree rebuilds the encoded tree with that hash from any record, current or superseded,
// in the stat cache at path. The result is verified against hash.
func FindCachedTree(path string, hash object.Hash) (encoded []byte, found bool) {
	const hashOffset = 8 // The offset of the tree's hash in a record.
	file, err := disk.MapFile(path)
	if err != nil {
		return nil, false
	}
	if file.Release != nil {
		defer file.Release()
	}
	if !bytes.HasPrefix(file.Data, []byte(cacheMagic)) {
		return nil, false
	}
	for start := preambleSize; start+headerSize <= len(file.Data); start++ {
		distance := bytes.Index(file.Data[start+hashOffset:], hash[:])
		if distance < 0 {
			break
		}
		start += distance
		candidate := record{int64(start), decodeRecord(file.Data[start:], hash)}
		if !candidate.sound() {
			continue
		}
		if encoded = encodeTree(candidate.items(nil)); object.Sum(encoded) == hash {
			return encoded, true
		}
	}
	return nil, false
}

func encodeTree(items []item) (encoded []byte) {
	for _, it := range items {
		if it.Kind != object.Absent {
			encoded = object.AppendChild(encoded, it.Name, it.Entry)
		}
	}
	return encoded
}
