package object

import (
	"errors"
	"fmt"
	"sync"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
)

// MaxForeign bounds the content of one object from another store.
const MaxForeign = 1 << 30

var cappedDecoder = sync.OnceValue(func() *zstd.Decoder {
	d, _ := zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxWindow(maxChunk)) // The options are valid.
	return d
})

// UnpackInto is Unpack for data that is not trusted. It fails rather than yield more than len(buffer) bytes.
func UnpackInto(buffer, packed []byte) ([]byte, error) {
	size := len(packed) - 1
	switch {
	case size < 0:
	case packed[0] == packedZstd:
		return cappedDecoder().DecodeAll(packed[1:], buffer[:0:len(buffer)])
	case packed[0] == packedSnappy:
		size, _ = snappy.DecodedLen(packed[1:]) // Unpack reports a bad length.
	}
	if size > len(buffer) {
		return nil, fmt.Errorf("it unpacks to more than %d bytes", len(buffer))
	}
	return Unpack(packed)
}

// Admit stores a packed object from another store, if it is what its hash says. A list's chunks must be there already.
func (p *Pool) Admit(hash Hash, packed []byte) error {
	if err := p.verify(hash, packed); err != nil {
		return fmt.Errorf("object %.12s: %w: %w", hash, ErrCorrupt, err)
	}
	return p.backend.Put(hash, packed)
}

func (p *Pool) verify(hash Hash, packed []byte) error {
	chunks := Chunks(packed)
	if chunks == nil {
		buffer := buffers.Get().(*[maxChunk + 1]byte)
		defer buffers.Put(buffer)
		data, err := UnpackInto(buffer[:maxChunk], packed)
		if err == nil && Sum(data) != hash {
			err = errors.New("its content does not match its hash")
		}
		return err
	}
	if len(chunks) > MaxForeign/minChunk+1 {
		return errors.New("it has too many chunks")
	}
	// Marker counts on only large content being in chunks.
	size, err := NewPool(withOne{p.backend, hash, packed}).Measure(hash, MaxForeign)
	if err == nil && (size <= maxChunk || int64(len(chunks)) > size/minChunk+1) {
		err = errors.New("it is cut into chunks that are too small")
	}
	return err
}

// withOne is a backend as it would be with one more object.
type withOne struct {
	Backend
	hash   Hash
	packed []byte
}

func (b withOne) Get(hash Hash) ([]byte, error) {
	if hash != b.hash {
		return b.Backend.Get(hash)
	}
	return b.packed, nil
}

// Measure returns the length of an object's content, checked against its hash. It gives up beyond limit.
func (p *Pool) Measure(hash Hash, limit int64) (size int64, err error) {
	err = p.read(hash, func(piece []byte) error {
		if size += int64(len(piece)); size > limit {
			return fmt.Errorf("object %.12s: %w: it is longer than %d bytes", hash, ErrCorrupt, limit)
		}
		return nil
	})
	return size, err
}
