// Package object defines belay's content-addressed data: blobs, their chunks, and the trees that make a snapshot.
package object

import (
	"crypto/sha256"
	"database/sql/driver"
	"encoding/hex"
	"fmt"
	"io"
)

// Hash is the SHA-256 of an object's whole, uncompressed content. The zero Hash names no object.
type Hash [sha256.Size]byte

// Sum returns the hash of data.
func Sum(data []byte) Hash { return sha256.Sum256(data) }

// SumOf returns the hash and length of what r yields.
func SumOf(r io.Reader) (Hash, int64, error) {
	buf := buffers.Get().(*[maxChunk + 1]byte)
	defer buffers.Put(buf)
	digest := sha256.New()
	size, err := io.CopyBuffer(digest, struct{ io.Reader }{r}, buf[:128<<10])
	return Hash(digest.Sum(nil)), size, err
}

// IsZero reports whether h names no object.
func (h Hash) IsZero() bool { return h == Hash{} }

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// MarshalText writes the hash in hex.
func (h Hash) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (h *Hash) UnmarshalText(text []byte) error {
	raw, err := hex.DecodeString(string(text))
	if err != nil {
		return err
	}
	return h.Scan(raw)
}

// Value stores the zero Hash as NULL.
func (h Hash) Value() (driver.Value, error) {
	if h.IsZero() {
		return nil, nil
	}
	return h[:], nil
}

// Scan reads what Value stored.
func (h *Hash) Scan(column any) error {
	raw, _ := column.([]byte)
	if column != nil && len(raw) != len(h) {
		return fmt.Errorf("%w: a hash of %d bytes", ErrCorrupt, len(raw))
	}
	*h = Hash{}
	copy(h[:], raw)
	return nil
}
