package object

import (
	"errors"
	"fmt"
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
)

// Errors that say the store has been damaged.
var (
	ErrCorrupt = errors.New("stored data is damaged")
	ErrMissing = errors.New("stored data is missing")
)

// A packed object's first byte says how to read the rest.
const (
	packedPlain byte = iota
	packedZstd
	// packedChunks starts a list of the hashes of an object's chunks.
	packedChunks
	packedSnappy
)

// The coders are pooled here, where the last one used is the next: in a short-lived process, touching a
// fresh one's memory costs more than its work. Their options are constant and valid.
var (
	encoders = sync.Pool{New: func() any {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(maxChunk),
			zstd.WithEncoderCRC(false), zstd.WithLowerEncoderMem(true), zstd.WithEncoderConcurrency(1))
		return e
	}}
	decoders = sync.Pool{New: func() any {
		d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(1<<30), zstd.WithDecoderConcurrency(1))
		return d
	}}
)

// Pack compresses data, unless that would not make it smaller.
func Pack(data []byte) []byte {
	if len(data) > 512 {
		encoder := encoders.Get().(*zstd.Encoder)
		defer encoders.Put(encoder)
		packed := encoder.EncodeAll(data, append(make([]byte, 0, len(data)/3), packedZstd))
		if len(packed) <= len(data) {
			return packed
		}
	}
	return packPlain(data)
}

// packQuickly is Pack for the few small things that a short-lived process stores.
// Snappy shrinks them less than zstd, in less time than zstd takes to set itself up.
func packQuickly(data []byte) []byte {
	packed := make([]byte, 1+s2.MaxEncodedLen(len(data)))
	packed[0] = packedSnappy
	if n := len(s2.EncodeSnappy(packed[1:], data)); n < len(data) {
		return packed[:1+n]
	}
	return packPlain(data)
}

func packPlain(data []byte) []byte { return append([]byte{packedPlain}, data...) }

// Unpack reverses Pack.
func Unpack(packed []byte) (data []byte, err error) {
	switch {
	case len(packed) == 0:
		err = errors.New("it is empty")
	case packed[0] == packedPlain:
		data = packed[1:]
	case packed[0] == packedZstd:
		decoder := decoders.Get().(*zstd.Decoder)
		defer decoders.Put(decoder)
		data, err = decoder.DecodeAll(packed[1:], nil)
	case packed[0] == packedSnappy:
		data, err = snappy.Decode(nil, packed[1:])
	default:
		err = errors.New("its encoding is unknown")
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrCorrupt, err)
	}
	return data, nil
}

// IsPlain reports whether an object is packed as it is, as every tree is.
func IsPlain(packed []byte) bool { return len(packed) > 0 && packed[0] == packedPlain }

// Chunks returns the chunks that a packed object consists of, or nil if it is in one piece.
func Chunks(packed []byte) []Hash {
	if len(packed) == 0 || packed[0] != packedChunks {
		return nil
	}
	var chunks []Hash
	for rest := packed[1:]; len(rest) >= len(Hash{}); rest = rest[len(Hash{}):] {
		chunks = append(chunks, Hash(rest))
	}
	return chunks
}
