package disk

import (
	"io/fs"
	"time"

	"golang.org/x/sys/unix"
)

// ReadInode describes path without following a link at its end.
// Birth is zero, since macOS moves it back with the modification time, as when an archive is extracted.
func ReadInode(path string) (Inode, error) {
	var stat unix.Stat_t
	if err := retry(func() error { return unix.Lstat(path, &stat) }); err != nil {
		return Inode{}, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	return Inode{Modified: time.Unix(stat.Mtim.Unix()), Changed: time.Unix(stat.Ctim.Unix()), LinkCount: int64(stat.Nlink)}, nil
}
