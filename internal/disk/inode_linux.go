package disk

import (
	"io/fs"
	"time"

	"golang.org/x/sys/unix"
)

// ReadInode describes path without following a link at its end.
func ReadInode(path string) (Inode, error) {
	var stat unix.Statx_t
	err := retry(func() error {
		return unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BASIC_STATS|unix.STATX_BTIME, &stat)
	})
	if err != nil {
		return Inode{}, &fs.PathError{Op: "statx", Path: path, Err: err}
	}
	toTime := func(timestamp unix.StatxTimestamp) time.Time { return time.Unix(timestamp.Sec, int64(timestamp.Nsec)) }
	inode := Inode{Modified: toTime(stat.Mtime), Changed: toTime(stat.Ctime), LinkCount: int64(stat.Nlink)}
	if stat.Mask&unix.STATX_BTIME != 0 && stat.Btime.Sec > 0 {
		inode.Birth = toTime(stat.Btime)
	}
	return inode, nil
}
