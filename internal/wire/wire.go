// Package wire reads and writes the varint framing that belay's binary formats share.
package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
)

// ErrTruncated means that the input ended inside a field.
var ErrTruncated = errors.New("truncated record")

// AppendBytes appends field with its length in front.
func AppendBytes[T ~string | ~[]byte](buf []byte, field T) []byte {
	return append(binary.AppendUvarint(buf, uint64(len(field))), field...)
}

// AppendNested is AppendBytes for a field that fill appends in place. Its length takes five bytes, whatever it is.
func AppendNested(buf []byte, fill func([]byte) []byte) []byte {
	const width = 5
	start := len(buf)
	buf = fill(append(buf, make([]byte, width)...))
	length := uint64(len(buf) - start - width)
	for i := range width {
		buf[start+i] = byte(length>>(7*i)) | 0x80
	}
	buf[start+width-1] &^= 0x80
	return buf
}

// Reader takes fields off the front of a buffer. After the first failure every
// field reads as empty, so a caller checks Err once, at the end.
type Reader struct {
	rest []byte
	err  error
}

// NewReader reads from data. The slices that it returns point into data.
func NewReader(data []byte) *Reader { return &Reader{rest: data} }

// More reports whether input is left.
func (r *Reader) More() bool { return len(r.rest) > 0 }

// Err returns ErrTruncated if any read ran past the end.
func (r *Reader) Err() error { return r.err }

// Take returns the next n bytes.
func (r *Reader) Take(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		r.rest, r.err = nil, ErrTruncated
		return nil
	}
	field := r.rest[:n:n]
	r.rest = r.rest[n:]
	return field
}

// TakeIf skips the next bytes if they are the given ones, and reports whether it did.
func (r *Reader) TakeIf(expected []byte) (taken bool) {
	r.rest, taken = bytes.CutPrefix(r.rest, expected)
	return taken
}

// Len returns the length of the input that is left.
func (r *Reader) Len() int { return len(r.rest) }

// Byte returns the next byte.
func (r *Reader) Byte() byte {
	if field := r.Take(1); field != nil {
		return field[0]
	}
	return 0
}

// Uvarint returns the next unsigned varint.
func (r *Reader) Uvarint() uint64 {
	value, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.rest, r.err = nil, ErrTruncated
		return 0
	}
	r.rest = r.rest[n:]
	return value
}

// Bytes returns a field that AppendBytes wrote.
func (r *Reader) Bytes() []byte { return r.Take(r.Uvarint()) }
