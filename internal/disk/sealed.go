package disk

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
)

// A sealed file is a small cache: a checksum, a length, and the content. It is written in place,
// because replacing a file by rename makes ext4 flush it. One that a crash has torn reads as empty.

// WriteSealed writes a sealed file. The caller holds a lock on it.
func WriteSealed(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	header := binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, crc32.ChecksumIEEE(data)), uint32(len(data)))
	if _, err = file.Write(header); err == nil {
		_, err = file.Write(data)
	}
	return errors.Join(err, file.Close())
}

// ReadSealed returns a sealed file's content, or nil if it is missing or damaged.
func ReadSealed(path string) []byte {
	sealed, _ := ReadRegular(path)
	if len(sealed) < 8 {
		return nil
	}
	data, size := sealed[8:], int64(binary.LittleEndian.Uint32(sealed[4:]))
	if size > int64(len(data)) || crc32.ChecksumIEEE(data[:size]) != binary.LittleEndian.Uint32(sealed) {
		return nil
	}
	return data[:size]
}
