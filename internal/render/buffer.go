package render

import "errors"

// ErrTooLong is the error of a write that exceeds a LimitedBuffer's MaxBytes.
var ErrTooLong = errors.New("the text is too long to show")

// LimitedBuffer keeps the first MaxBytes bytes that are written to it.
type LimitedBuffer struct {
	MaxBytes int
	Data     []byte
}

// Write appends as much of data as fits, and returns ErrTooLong if that is not all of it.
func (b *LimitedBuffer) Write(data []byte) (int, error) {
	n := min(len(data), b.MaxBytes-len(b.Data))
	b.Data = append(b.Data, data[:n]...)
	if n < len(data) {
		return n, ErrTooLong
	}
	return n, nil
}
