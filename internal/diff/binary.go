package diff

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
)

const (
	// base85 is git's alphabet, which is not that of encoding/ascii85.
	base85 = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~"
	// lengthMarks[n-1] begins a line that encodes n bytes.
	lengthMarks = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
)

// writeLiteral writes one direction of a binary patch: the whole of data, deflated.
func writeLiteral(w io.Writer, data []byte) {
	var deflated bytes.Buffer
	z := zlib.NewWriter(&deflated)
	_, _ = z.Write(data) // A bytes.Buffer returns no errors.
	_ = z.Close()

	fmt.Fprintf(w, "literal %d\n", len(data))
	var line []byte
	for chunk := range slices.Chunk(deflated.Bytes(), len(lengthMarks)) {
		line = appendBase85(append(line[:0], lengthMarks[len(chunk)-1]), chunk)
		fmt.Fprintf(w, "%s\n", line)
	}
	fmt.Fprintln(w)
}

func appendBase85(dst, data []byte) []byte {
	for group := range slices.Chunk(data, 4) {
		var padded [4]byte
		copy(padded[:], group)
		n := binary.BigEndian.Uint32(padded[:])
		var digits [5]byte
		for i := range slices.Backward(digits[:]) {
			digits[i], n = base85[n%85], n/85
		}
		dst = append(dst, digits[:]...)
	}
	return dst
}
