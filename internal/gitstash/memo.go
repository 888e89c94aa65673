package gitstash

import (
	"slices"
	"strconv"

	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/wire"
)

// digest identifies the inputs from which something was computed.
type digest [16]byte

func computeDigest(parts ...[]byte) digest {
	sum := object.Sum(slices.Concat(parts...))
	return digest(sum[:])
}

func computeMemoKey(snapshot object.Hash, index gitrepo.OID, conv conversion, isOwnerOnly bool) digest {
	return computeDigest(snapshot[:], conv.id[:], strconv.AppendBool(nil, isOwnerOnly), []byte(index))
}

// computeBlobKey includes the indexed blob, because git's treatment of CRLF depends on it.
func computeBlobKey(f *stashFile) digest {
	return computeDigest(f.item.Hash[:], f.parent.conversion.id[:], []byte{byte(f.item.Kind)}, wire.AppendBytes(nil, f.indexed.OID), wire.AppendBytes(nil, f.pathReason), []byte(f.item.Name))
}

// directoryMemo is what the last publication computed for a directory. It holds its
// subdirectories' memos in encoded form, so those of unchanged directories are never decoded.
type directoryMemo struct {
	name                  string
	key                   digest
	work, untracked       gitrepo.OID
	blobs, subdirectories []byte
	// withheld encodes the withheld paths at any depth below the directory.
	withheld []byte
	// encoded is the whole memo. It is nil for a directory that is being computed.
	encoded []byte
}

func decodeMemo(encoded []byte) directoryMemo {
	r := wire.NewReader(encoded)
	m := directoryMemo{name: string(r.Bytes()), encoded: encoded}
	copy(m.key[:], r.Take(uint64(len(m.key))))
	m.work, m.untracked, m.blobs, m.subdirectories = gitrepo.OID(r.Bytes()), gitrepo.OID(r.Bytes()), r.Bytes(), r.Bytes()
	m.withheld = r.Bytes()
	if r.Err() != nil {
		return directoryMemo{}
	}
	return m
}

// memoBlob is the result for a file's content: a blob, or the reason why it has none.
type memoBlob struct {
	oid            gitrepo.OID
	withheldReason string
}

func appendMemoBlob(buf []byte, key digest, blob memoBlob) []byte {
	return wire.AppendBytes(wire.AppendBytes(append(buf, key[:]...), blob.oid), blob.withheldReason)
}

func appendWithheld(buf []byte, withheld Withheld) []byte {
	return wire.AppendBytes(wire.AppendBytes(buf, withheld.Path), withheld.Reason)
}

func decodeWithheld(encoded []byte) (withheld []Withheld) {
	for r := wire.NewReader(encoded); r.More(); {
		withheld = append(withheld, Withheld{string(r.Bytes()), string(r.Bytes())})
	}
	return withheld
}

// decodeChildren decodes the blobs and subdirectories of one directory.
func (m directoryMemo) decodeChildren() (map[digest]memoBlob, map[string]directoryMemo) {
	blobs, subdirectories := map[digest]memoBlob{}, map[string]directoryMemo{}
	for r := wire.NewReader(m.blobs); r.More(); {
		var key digest
		copy(key[:], r.Take(uint64(len(key))))
		blobs[key] = memoBlob{gitrepo.OID(r.Bytes()), string(r.Bytes())}
	}
	for r := wire.NewReader(m.subdirectories); r.More(); {
		sub := decodeMemo(r.Bytes())
		subdirectories[sub.name] = sub
	}
	return blobs, subdirectories
}

// appendMemo appends the directory's memo with its length in front, once it and its subdirectories have their trees.
func (f *stashDirectory) appendMemo(buf []byte) []byte {
	if f.encoded != nil {
		return wire.AppendBytes(buf, f.encoded)
	}
	// A small file that only looks changed is quick to hash again, and a copied checkout holds nothing else.
	const minMemoizedBytes = 32 << 10
	var blobs []byte
	for _, file := range f.files {
		if file.OID != file.indexed.OID || file.withheldReason != "" || file.item.Size > minMemoizedBytes || file.parent.conversion.filter || file.needsGit {
			blobs = appendMemoBlob(blobs, file.key, memoBlob{file.OID, file.withheldReason})
		}
		if len(file.findings) > 0 && file.withheldReason == "" {
			blobs = appendMemoBlob(blobs, file.committedKey, memoBlob{})
		}
	}
	return wire.AppendNested(buf, func(buf []byte) []byte {
		buf = append(wire.AppendBytes(buf, f.name), f.key[:]...)
		buf = wire.AppendBytes(wire.AppendBytes(wire.AppendBytes(buf, f.work), f.untracked), blobs)
		buf = wire.AppendNested(buf, func(buf []byte) []byte {
			for _, sub := range f.subdirectories {
				buf = sub.appendMemo(buf)
			}
			return buf
		})
		return wire.AppendBytes(buf, f.withheld)
	})
}
