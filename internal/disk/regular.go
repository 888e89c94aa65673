package disk

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
)

// ErrNotRegular means that a path leads to a directory, FIFO, socket or device.
var ErrNotRegular = errors.New("not a regular file")

// OpenRegular opens the regular file at path for reading, following symbolic links. Unlike os.Open it
// never blocks on a FIFO or a device: for any other file type it returns an error that matches ErrNotRegular.
func OpenRegular(path string) (*os.File, FileStat, error) {
	file, err := openNonblocking(path)
	if err != nil {
		return nil, FileStat{}, err
	}
	fileStat, err := StatFile(file)
	if err == nil && !fileStat.IsRegular() {
		err = ErrNotRegular
	}
	if err != nil {
		_ = file.Close()
		return nil, FileStat{}, &fs.PathError{Op: "read", Path: path, Err: err}
	}
	return file, fileStat, nil
}

// ReadRegular returns the content of the file that OpenRegular opens.
func ReadRegular(path string) ([]byte, error) {
	file, fileStat, err := OpenRegular(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	const maxPreallocation = 1 << 30
	content := bytes.NewBuffer(make([]byte, 0, min(fileStat.Size, maxPreallocation)+bytes.MinRead))
	_, err = content.ReadFrom(file)
	return content.Bytes(), err
}
