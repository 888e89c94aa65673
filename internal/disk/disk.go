// Package disk holds the file system calls that differ between platforms.
package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// The type bits of FileStat.Mode. They have their Unix values on every platform.
const (
	typeMask    = 0o170000
	typeDir     = 0o040000
	typeRegular = 0o100000
	typeLink    = 0o120000
)

// FileStat is what stat says of a file. If two FileStats are equal and neither is
// racy, the file did not change between them. Ctime and Inode are zero on Windows.
type FileStat struct {
	Size  int64
	Mtime int64
	Ctime int64
	Inode uint64
	Mode  uint32
}

// IsDir reports whether the FileStat is a directory's.
func (s FileStat) IsDir() bool { return s.Mode&typeMask == typeDir }

// IsRegular reports whether the FileStat is a regular file's.
func (s FileStat) IsRegular() bool { return s.Mode&typeMask == typeRegular }

// IsLink reports whether the FileStat is a symbolic link's.
func (s FileStat) IsLink() bool { return s.Mode&typeMask == typeLink }

// Perm returns the permission bits, with setuid, setgid and sticky.
func (s FileStat) Perm() uint16 { return uint16(s.Mode & 0o7777) }

// Racy reports whether the file, read no earlier than since, could have been
// written again within the same tick of the file system's clock.
func (s FileStat) Racy(since time.Time) bool {
	tick := 20 * time.Millisecond
	if s.Ctime%int64(10*time.Millisecond) == 0 { // Only coarse clocks, such as FAT's, give round times.
		tick = 2 * time.Second
	}
	earliest := since.Add(-tick).UnixNano()
	// Archives leave mtimes far in the future, which say nothing about recent writes.
	return s.Ctime >= earliest || s.Mtime >= earliest && s.Mtime <= time.Now().Add(tick).UnixNano()
}

// Ownership is what git's index notes of a file beside its FileStat. It is zero on Windows.
type Ownership struct{ Device, User, Group int64 }

// FileMode turns permission bits as Perm returns them into Go's form.
func FileMode(perm uint16) fs.FileMode {
	mode := fs.FileMode(perm & 0o777)
	for i, bit := range [...]fs.FileMode{fs.ModeSticky, fs.ModeSetgid, fs.ModeSetuid} {
		if perm&(0o1000<<i) != 0 {
			mode |= bit
		}
	}
	return mode
}

// IsMissing reports whether err says that nothing is at a path, also because a parent is not a directory.
func IsMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// Replace writes a private file so that readers see the old or the new content, whole. It is not
// synced. The caller holds a lock on path: the temporary name is fixed, so a kill leaves no litter.
func Replace(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return errors.Join(err, os.RemoveAll(path+".new"))
	}
	return os.Rename(path+".new", path)
}

// Within reports whether path is dir or lies below it, and returns the rest with forward slashes.
func Within(dir, path string) (string, bool) {
	rel, err := filepath.Rel(dir, path)
	return filepath.ToSlash(rel), err == nil && filepath.IsLocal(rel)
}

// Resolve returns the absolute path with symbolic links followed as far as it exists.
func Resolve(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	resolved, err := filepath.EvalSymlinks(path)
	if parent := filepath.Dir(path); errors.Is(err, fs.ErrNotExist) && parent != path {
		resolved, err = Resolve(parent)
		return filepath.Join(resolved, filepath.Base(path)), err
	}
	return resolved, err
}
