//go:build unix

package disk

import (
	"io/fs"
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Dir is an open directory. Names are looked up from its descriptor, which spares the kernel the walk down to it.
type Dir struct{ fd int }

func retry(call func() error) error {
	for {
		if err := call(); err != unix.EINTR { //nolint:errorlint // System calls return bare errnos.
			return err
		}
	}
}

func openAt(dir int, path string, flags int) (fd int, err error) {
	err = retry(func() error {
		fd, err = unix.Openat(dir, path, flags|unix.O_RDONLY|unix.O_CLOEXEC, 0)
		return err
	})
	if err != nil {
		return -1, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return fd, nil
}

// OpenDir opens the directory at path.
func OpenDir(path string) (Dir, error) {
	fd, err := openAt(unix.AT_FDCWD, path, unix.O_DIRECTORY)
	return Dir{fd}, err
}

// Sub opens a directory below d. It fails if path names a link.
func (d Dir) Sub(path string) (Dir, error) {
	fd, err := openAt(d.fd, path, unix.O_DIRECTORY|unix.O_NOFOLLOW)
	return Dir{fd}, err
}

// Close releases the directory.
func (d Dir) Close() error { return unix.Close(d.fd) }

// Names lists the directory, unsorted, and stops once it has more than limit names. It may be called once.
func (d Dir) Names(limit int) ([]string, error) {
	var names []string
	var buf [16 << 10]byte
	for len(names) <= limit {
		var n int
		err := retry(func() (err error) {
			n, err = unix.ReadDirent(d.fd, buf[:])
			return err
		})
		if err != nil || n <= 0 {
			return names, err
		}
		_, _, names = unix.ParseDirent(buf[:n], -1, names)
	}
	return names, nil
}

// Stat describes path without following a link at its end.
func (d Dir) Stat(path string) (FileStat, error) {
	var st unix.Stat_t
	if err := retry(func() error { return unix.Fstatat(d.fd, path, &st, unix.AT_SYMLINK_NOFOLLOW) }); err != nil {
		return FileStat{}, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	return toFileStat(&st), nil
}

// Open opens a file for reading. It follows no link at the end of path, and does not wait on a pipe.
func (d Dir) Open(path string) (*os.File, error) {
	fd, err := openAt(d.fd, path, unix.O_NOFOLLOW|unix.O_NONBLOCK)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), path), nil
}

// Create makes a file that must be new. Unlike os.OpenFile, it spends no calls on finding out that the file cannot be polled.
func Create(path string, perm uint32) (*os.File, error) { return Dir{unix.AT_FDCWD}.Create(path, perm) }

// Create is the function of that name, for a path below d.
func (d Dir) Create(path string, perm uint32) (*os.File, error) {
	var fd int
	err := retry(func() (err error) {
		fd, err = unix.Openat(d.fd, path, unix.O_RDWR|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, perm)
		return err
	})
	if err != nil {
		return nil, &fs.PathError{Op: "create", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

// SetMtime sets the time at which a file was last written.
func (d Dir) SetMtime(path string, mtime time.Time) error {
	when := unix.NsecToTimespec(mtime.UnixNano())
	return unix.UtimesNanoAt(d.fd, path, []unix.Timespec{when, when}, 0)
}

// OwnerOf returns the ownership of what path leads to, which is zero if nothing does.
func OwnerOf(path string) Ownership {
	var st unix.Stat_t
	_ = unix.Stat(path, &st)
	return Ownership{int64(st.Dev), int64(st.Uid), int64(st.Gid)}
}

// Readlink returns a link's target.
func (d Dir) Readlink(path string) (string, error) {
	var buf [4096]byte
	n, err := unix.Readlinkat(d.fd, path, buf[:])
	if err != nil {
		return "", &fs.PathError{Op: "readlink", Path: path, Err: err}
	}
	return string(buf[:n]), nil
}

// StatFile describes an open file.
func StatFile(file *os.File) (FileStat, error) {
	var st unix.Stat_t
	err := retry(func() error { return unix.Fstat(int(file.Fd()), &st) })
	return toFileStat(&st), err
}

// Stat describes what path leads to.
func Stat(path string) (FileStat, error) {
	var st unix.Stat_t
	err := retry(func() error { return unix.Stat(path, &st) })
	return toFileStat(&st), err
}

func toFileStat(st *unix.Stat_t) FileStat {
	return FileStat{Size: st.Size, Mtime: st.Mtim.Nano(), Ctime: st.Ctim.Nano(), Inode: st.Ino, Mode: widen(st.Mode)}
}

func widen[T uint16 | uint32](mode T) uint32 { return uint32(mode) }

// Map returns a file's content without copying it. The file must never shrink
// in place, and nothing may refer to the content after release.
func Map(file *os.File, size int64) (data []byte, release func(), err error) {
	if size == 0 {
		return nil, func() {}, nil
	}
	// Some FUSE and 9P mounts, such as a container's shared directories, refuse a shared mapping.
	data, err = unix.Mmap(int(file.Fd()), 0, int(size), unix.PROT_READ, unix.MAP_PRIVATE)
	if err != nil {
		return nil, nil, &fs.PathError{Op: "map", Path: file.Name(), Err: err}
	}
	return data, func() { _ = unix.Munmap(data) }, nil
}

// Free returns how many bytes an ordinary user can still write on path's file system.
func Free(path string) (int64, error) {
	var st unix.Statfs_t
	err := unix.Statfs(path, &st)
	return int64(st.Bavail * uint64(st.Bsize)), err
}

// Owner returns a file's owner and group when this process, being root, could hand a file to them.
func Owner(info fs.FileInfo) (uid, gid int, ok bool) {
	st, ok := info.Sys().(*syscall.Stat_t)
	if !ok || os.Geteuid() != 0 || st.Uid == 0 && st.Gid == 0 {
		return 0, 0, false
	}
	return int(st.Uid), int(st.Gid), true
}
