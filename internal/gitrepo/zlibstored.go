package gitrepo

import (
	"encoding/binary"
	"hash"
	"hash/adler32"
	"io"
	"math"
	"slices"
)

// storedStream writes a zlib stream of uncompressed blocks. The zlib packages can do that
// too, but first set up a compressor, whose memory costs more than a whole turn's writing.
type storedStream struct {
	// out must keep its first error, as a bufio.Writer does.
	out io.Writer
	sum hash.Hash32
}

func newStoredStream(out io.Writer) storedStream {
	_, _ = out.Write([]byte{0x78, 0x01})
	return storedStream{out, adler32.New()}
}

func (s storedStream) block(last byte, data []byte) error {
	size := uint16(len(data))
	_, _ = s.out.Write(binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint16([]byte{last}, size), ^size))
	_, err := s.out.Write(data)
	return err
}

func (s storedStream) Write(data []byte) (int, error) {
	for block := range slices.Chunk(data, math.MaxUint16) {
		if err := s.block(0, block); err != nil {
			return 0, err
		}
	}
	return s.sum.Write(data)
}

func (s storedStream) Close() error {
	_ = s.block(1, nil)
	_, err := s.out.Write(s.sum.Sum(nil))
	return err
}
