package store

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/ncruces/go-sqlite3/driver"
	"github.com/ncruces/go-sqlite3/vfs"

	"github.com/belay/belay/internal/disk"
)

// ErrReadOnly means that the store can be read but not written.
var ErrReadOnly = errors.New("the state directory is read-only")

// IsReadOnlyDir reports whether dir has a database that this process may not write.
func IsReadOnlyDir(dir string) bool {
	file, err := os.OpenFile(filepath.Join(dir, FileName), os.O_RDWR, 0)
	if err == nil {
		_ = file.Close()
	}
	return disk.IsWriteDenied(err)
}

// IsReadOnly reports whether the store was opened by OpenReadOnly.
func (db *DB) IsReadOnly() bool { return db.readOnly }

// OpenReadOnly opens the SQLite store in dir without writing to dir. It sees the commits that are still in the WAL.
func OpenReadOnly(ctx context.Context, dir string) (*DB, error) {
	db, err := openReadOnly(ctx, filepath.Join(dir, FileName))
	if err != nil {
		return nil, fmt.Errorf("open the read-only store in %s: %w", dir, err)
	}
	return db, nil
}

func openReadOnly(ctx context.Context, file string) (*DB, error) {
	source, err := buildReadOnlyURI(file)
	if err != nil {
		return nil, err
	}
	vfs.Register(readOnlyVFSName, readOnlyVFS{vfs.Find("os").(vfs.VFSFilename)})
	conns, err := driver.Open(source, configure)
	if err != nil {
		return nil, err
	}
	db := &DB{sql: conns, sqlite: true, file: file, readOnly: true}
	format, err := db.format(ctx)
	if err == nil && format < len(migrations) {
		err = fmt.Errorf("%w, and its format %d must first be migrated to %d; open a writable copy", ErrReadOnly, format, len(migrations))
	} else if err == nil {
		err = checkFormat(format, len(migrations))
	}
	if err != nil {
		return nil, errors.Join(err, conns.Close())
	}
	return db, nil
}

// buildReadOnlyURI chooses how SQLite reads file. A process that has the database open keeps both its
// WAL and its shared memory file in existence, so if either is missing there is no writer to lock against.
func buildReadOnlyURI(file string) (string, error) {
	walSize, err := getFileSize(file + "-wal")
	if err != nil {
		return "", err
	}
	sharedMemorySize, err := getFileSize(file + "-shm")
	if err != nil {
		return "", err
	}
	query := "mode=ro&vfs=" + readOnlyVFSName
	if walSize < 0 {
		query += "&immutable=1"
	} else if sharedMemorySize < 0 {
		query += "&unlocked=1&_pragma=locking_mode(exclusive)" // This keeps the WAL's index in private memory.
	}
	path := "/" + strings.TrimPrefix(filepath.ToSlash(file), "/")
	return (&url.URL{Scheme: "file", Path: path, RawQuery: query}).String(), nil
}

const readOnlyVFSName = "belay-read-only"

// readOnlyVFS opens a WAL for reading. SQLite asks for write access to it even on a read-only connection.
type readOnlyVFS struct{ vfs.VFSFilename }

func (v readOnlyVFS) OpenFilename(name *vfs.Filename, flags vfs.OpenFlag) (vfs.File, vfs.OpenFlag, error) {
	if flags&vfs.OPEN_WAL != 0 {
		flags = flags&^(vfs.OPEN_READWRITE|vfs.OPEN_CREATE) | vfs.OPEN_READONLY
	}
	file, flags, err := v.VFSFilename.OpenFilename(name, flags)
	if err == nil && flags&vfs.OPEN_MAIN_DB != 0 && name.URIBoolean("unlocked", false) {
		file = unlockedFile{file}
	}
	return file, flags, err
}

// unlockedFile grants every lock, since an exclusive one needs write access. SQLite's own nolock option would ignore the WAL.
type unlockedFile struct{ vfs.File }

func (unlockedFile) Lock(vfs.LockLevel) error   { return nil }
func (unlockedFile) Unlock(vfs.LockLevel) error { return nil }

func (readOnlyVFS) Delete(string, bool) error { return ErrReadOnly }
