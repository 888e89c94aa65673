package disk

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Identity returns what tells the directory at path from every other, and stays the same when it is renamed.
// It is empty if nothing is there, or if the file system keeps no birth times: inode numbers alone are reused.
func Identity(path string) string {
	const requiredMask = unix.STATX_INO | unix.STATX_BTIME
	var st unix.Statx_t
	if err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, requiredMask, &st); err != nil || st.Mask&requiredMask != requiredMask || st.Btime.Sec <= 0 {
		return ""
	}
	return fmt.Sprintf("%d %d.%09d", st.Ino, st.Btime.Sec, st.Btime.Nsec)
}
