package disk

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Identity returns what tells the directory at path from every other, and stays the same when it is renamed.
// It is empty if nothing is there, or if the file system keeps no birth times: inode numbers alone are reused.
func Identity(path string) string {
	var st unix.Stat_t
	if err := unix.Lstat(path, &st); err != nil || st.Btim.Sec <= 0 {
		return ""
	}
	return fmt.Sprintf("%d %d.%09d", st.Ino, st.Btim.Sec, st.Btim.Nsec)
}
