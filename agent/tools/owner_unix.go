//go:build unix

package tools

import (
	"io/fs"
	"os"
	"syscall"
)

// copyOwner gives f the owner and group of old, where the process is allowed to.
func copyOwner(f *os.File, old fs.FileInfo) {
	if stat, ok := old.Sys().(*syscall.Stat_t); ok {
		_ = f.Chown(int(stat.Uid), int(stat.Gid))
	}
}
