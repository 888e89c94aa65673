//go:build unix

package disk

import (
	"os"

	"golang.org/x/sys/unix"
)

func openNonblocking(path string) (*os.File, error) {
	fd, err := openAt(unix.AT_FDCWD, path, unix.O_NONBLOCK|unix.O_NOCTTY)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), path), nil
}
