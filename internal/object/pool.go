package object

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/restic/chunker"
)

// Content longer than maxChunk is cut where a rolling hash says, into chunks of about 64 KiB,
// so that an edit to a large file stores only the chunks around it.
const (
	minChunk        = 32 << 10
	maxChunk        = 256 << 10
	chunkBits       = 15
	chunkPolynomial = chunker.Pol(0x3DA3358B4DC173)
)

// maxFresh is how much of an operation's first content is packed quickly, and kept at hand.
const maxFresh = 512 << 10

var buffers = sync.Pool{New: func() any { return new([maxChunk + 1]byte) }}

// Backend keeps packed objects. Its methods are called concurrently.
type Backend interface {
	Has(Hash) (bool, error)
	// Get returns ErrMissing for an unknown hash.
	Get(Hash) ([]byte, error)
	// Put must make objects durable in the order given: a list of chunks comes after its chunks.
	Put(hash Hash, packed []byte) error
}

// Pool reads and writes objects for the length of one operation. It is safe for concurrent use.
type Pool struct {
	backend Backend
	trees   sync.Map
	// fresh holds the content of the first few files saved, which publishing is about to ask for.
	fresh     sync.Map
	freshSize atomic.Int64
	saves     atomic.Int64
}

// NewPool returns a pool over backend.
func NewPool(backend Backend) *Pool { return &Pool{backend: backend} }

// Save stores data and returns its hash.
func (p *Pool) Save(data []byte) (Hash, error) { return p.save(data, Pack) }

func (p *Pool) save(data []byte, pack func([]byte) []byte) (Hash, error) {
	if len(data) > maxChunk {
		hash, _, err := p.saveChunked(bytes.NewReader(data))
		return hash, err
	}
	hash := Sum(data)
	// An operation's first few objects are nearly always new, and take less time to put than to ask after.
	const unasked = 64
	if p.saves.Add(1) > unasked || len(data) > minChunk {
		if known, err := p.backend.Has(hash); known || err != nil {
			return hash, err
		}
	}
	return hash, p.backend.Put(hash, pack(data))
}

// SaveTree stores a tree and returns its hash.
func (p *Pool) SaveTree(tree Tree) (Hash, error) { return p.SaveEncodedTree(tree.Encode()) }

// SaveEncodedTree is SaveTree for what Tree.Encode returned. A tree is mostly hashes, so it is not compressed.
func (p *Pool) SaveEncodedTree(data []byte) (Hash, error) { return p.save(data, packPlain) }

// SaveFrom stores what r yields, in bounded memory, and returns its hash and length. expected is the likely length.
func (p *Pool) SaveFrom(r io.Reader, expected int64) (Hash, int64, error) {
	var buf []byte
	keep := expected <= maxChunk && p.freshSize.Add(expected+1) <= maxFresh
	if keep {
		buf = make([]byte, expected+1)
	} else {
		pooled := buffers.Get().(*[maxChunk + 1]byte)
		defer buffers.Put(pooled)
		buf = pooled[:]
	}
	n, err := io.ReadFull(r, buf)
	if whole := io.MultiReader(bytes.NewReader(buf), r); err == nil && keep {
		return p.SaveFrom(whole, maxChunk+1) // It has grown.
	} else if err == nil {
		return p.saveChunked(whole)
	}
	if !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return Hash{}, 0, err
	}
	if !keep {
		hash, err := p.Save(buf[:n])
		return hash, int64(n), err
	}
	hash, err := p.save(buf[:n], packQuickly)
	p.fresh.Store(hash, buf[:n])
	return hash, int64(n), err
}

func (p *Pool) saveChunked(r io.Reader) (Hash, int64, error) {
	input, output := buffers.Get().(*[maxChunk + 1]byte), buffers.Get().(*[maxChunk + 1]byte)
	defer buffers.Put(input)
	defer buffers.Put(output)
	cutter := chunker.New(r, chunkPolynomial, chunker.WithBoundaries(minChunk, maxChunk),
		chunker.WithAverageBits(chunkBits), chunker.WithBuffer(input[:]))
	whole, list, size := sha256.New(), []byte{packedChunks}, int64(0)
	for {
		chunk, err := cutter.Next(output[:0])
		if errors.Is(err, io.EOF) {
			hash := Hash(whole.Sum(nil))
			return hash, size, p.backend.Put(hash, list)
		}
		if err != nil {
			return Hash{}, 0, err
		}
		hash, err := p.Save(chunk.Data)
		if err != nil {
			return Hash{}, 0, err
		}
		whole.Write(chunk.Data)
		list, size = append(list, hash[:]...), size+int64(len(chunk.Data))
	}
}

// Bytes returns an object's content, checked against its hash. The caller must not change it.
func (p *Pool) Bytes(hash Hash) ([]byte, error) {
	var pieces [][]byte
	err := p.read(hash, func(piece []byte) error {
		pieces = append(pieces, piece)
		return nil
	})
	if len(pieces) == 1 {
		return pieces[0], err
	}
	return slices.Concat(pieces...), err
}

// Copy streams an object's content to w. Damage shows only at the end, so
// what was written must be thrown away if Copy fails.
func (p *Pool) Copy(w io.Writer, hash Hash) error {
	return p.read(hash, func(piece []byte) error {
		_, err := w.Write(piece)
		return err
	})
}

func (p *Pool) read(hash Hash, use func(piece []byte) error) error {
	if data, ok := p.fresh.Load(hash); ok {
		return use(data.([]byte))
	}
	packed, err := p.get(hash)
	if err != nil {
		return err
	}
	digest, chunks := sha256.New(), Chunks(packed)
	for i := range max(len(chunks), 1) {
		if chunks != nil {
			if packed, err = p.get(chunks[i]); err != nil {
				return err
			}
		}
		piece, err := Unpack(packed)
		if err != nil {
			return fmt.Errorf("object %.12s: %w", hash, err)
		}
		digest.Write(piece)
		if err := use(piece); err != nil {
			return err
		}
	}
	if Hash(digest.Sum(nil)) != hash {
		return fmt.Errorf("object %.12s: %w: its content does not match its hash", hash, ErrCorrupt)
	}
	return nil
}

func (p *Pool) get(hash Hash) ([]byte, error) {
	packed, err := p.backend.Get(hash)
	if err != nil {
		return nil, fmt.Errorf("object %.12s: %w", hash, err)
	}
	return packed, nil
}
