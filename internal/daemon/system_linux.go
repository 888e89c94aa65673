package daemon

import (
	"strconv"
	"syscall"
)

// getDirectoryID returns the device and inode of dir, or "" if it does not exist.
func getDirectoryID(dir string) string {
	var info syscall.Stat_t
	if syscall.Stat(dir, &info) != nil {
		return ""
	}
	return strconv.FormatUint(uint64(info.Dev), 36) + "-" + strconv.FormatUint(info.Ino, 36) //nolint:unconvert // Dev is narrower on some processors.
}
