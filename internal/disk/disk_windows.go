package disk

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/windows"
)

// Dir is a directory in which names are looked up.
type Dir struct{ path string }

// OpenDir opens the directory at path.
func OpenDir(path string) (Dir, error) {
	_, err := os.Stat(path)
	return Dir{path}, err
}

// Sub opens a directory below d.
func (d Dir) Sub(path string) (Dir, error) { return OpenDir(filepath.Join(d.path, path)) }

// Close releases the directory.
func (d Dir) Close() error { return nil }

// Names lists the directory, unsorted.
func (d Dir) Names(int) ([]string, error) {
	file, err := os.Open(d.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.Readdirnames(-1)
}

// Stat describes path without following a link at its end.
func (d Dir) Stat(path string) (FileStat, error) {
	return toFileStat(os.Lstat(filepath.Join(d.path, path)))
}

// Open opens a file for reading.
func (d Dir) Open(path string) (*os.File, error) { return os.Open(filepath.Join(d.path, path)) }

// Create makes a file that must be new.
func Create(path string, perm uint32) (*os.File, error) {
	return os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, fs.FileMode(perm))
}

// Create is the function of that name, for a path below d.
func (d Dir) Create(path string, perm uint32) (*os.File, error) {
	if !filepath.IsLocal(path) { // A name such as NUL is a device.
		return nil, &fs.PathError{Op: "create", Path: path, Err: fs.ErrInvalid}
	}
	return Create(filepath.Join(d.path, path), perm)
}

// SetMtime sets the time at which a file was last written.
func (d Dir) SetMtime(path string, mtime time.Time) error {
	return os.Chtimes(filepath.Join(d.path, path), mtime, mtime)
}

// OwnerOf returns the zero Ownership.
func OwnerOf(string) Ownership { return Ownership{} }

// Readlink returns a link's target.
func (d Dir) Readlink(path string) (string, error) { return os.Readlink(filepath.Join(d.path, path)) }

// StatFile describes an open file.
func StatFile(file *os.File) (FileStat, error) { return toFileStat(file.Stat()) }

// Stat describes what path leads to.
func Stat(path string) (FileStat, error) { return toFileStat(os.Stat(path)) }

func toFileStat(info fs.FileInfo, err error) (FileStat, error) {
	if err != nil {
		return FileStat{}, err
	}
	fileStat := FileStat{Size: info.Size(), Mtime: info.ModTime().UnixNano(), Mode: uint32(info.Mode().Perm())}
	switch info.Mode().Type() {
	case 0:
		fileStat.Mode |= typeRegular
	case fs.ModeDir:
		fileStat.Mode |= typeDir
	case fs.ModeSymlink:
		fileStat.Mode |= typeLink
	}
	return fileStat, nil
}

// Map returns a file's content. It is a copy, because Windows cannot replace a mapped file.
func Map(file *os.File, size int64) (data []byte, release func(), err error) {
	data = make([]byte, size)
	_, err = io.ReadFull(file, data)
	return data, func() {}, err
}

// Free returns how many bytes the user can still write on path's volume.
func Free(path string) (int64, error) {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return 0, err
	}
	var free uint64
	err = windows.GetDiskFreeSpaceEx(name, &free, nil, nil)
	return int64(free), err
}

// Owner reports that files have no owner to hand them to.
func Owner(fs.FileInfo) (uid, gid int, ok bool) { return 0, 0, false }
