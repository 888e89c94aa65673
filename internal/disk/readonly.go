package disk

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
)

// IsWriteDenied reports whether err comes from permissions or from a read-only file system.
func IsWriteDenied(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS)
}

// isUncreatable reports whether err says that the lock's file does not exist and cannot be created. Nobody holds such a lock.
func (l Lock) isUncreatable(err error) bool {
	if !IsWriteDenied(err) && !IsMissing(err) {
		return false
	}
	_, err = os.Lstat(l.Path())
	return IsMissing(err)
}
