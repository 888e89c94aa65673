//go:build unix

package disk

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// IsLocked reports whether a process holds a record lock or an exclusive flock on the file or directory at path.
// Like any open and close, it releases the record locks that this process has on the file.
func (d Dir) IsLocked(path string) bool {
	fd, err := openAt(d.fd, path, unix.O_NOFOLLOW|unix.O_NONBLOCK)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	lock := unix.Flock_t{Type: unix.F_WRLCK}
	if unix.FcntlFlock(uintptr(fd), getLockCommand, &lock) == nil && lock.Type != unix.F_UNLCK {
		return true
	}
	err = unix.Flock(fd, unix.LOCK_SH|unix.LOCK_NB)
	if err == nil {
		_ = unix.Flock(fd, unix.LOCK_UN) // A child that is being started can hold a copy of fd.
	}
	return errors.Is(err, unix.EWOULDBLOCK)
}

// IsOpen reports whether a process, this one included, has the regular file at path open or locked.
func IsOpen(path string) bool {
	info, err := os.Lstat(path)
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	return hasOpenDescriptor(path, info) || Dir{unix.AT_FDCWD}.IsLocked(path)
}
