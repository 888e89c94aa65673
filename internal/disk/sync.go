package disk

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// SyncBatch makes many files and directories durable with few waits for the disk.
// The zero value is empty. The Add methods are safe for concurrent use; Sync or Close must follow them.
type SyncBatch struct {
	mu          sync.Mutex
	directories map[string]bool
	pending     pendingFiles
}

// AddFile schedules the content and metadata of a completely written file. The caller may close file at once.
func (b *SyncBatch) AddFile(file *os.File) error { return b.addFile(file) }

// AddPath is AddFile for a regular file that is not open.
func (b *SyncBatch) AddPath(path string) error {
	file, err := os.OpenFile(path, syncOpenFlags, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	return b.addFile(file)
}

// AddDirectory schedules the entries that a directory has when Sync is called. It may be gone by then.
func (b *SyncBatch) AddDirectory(path string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.directories == nil {
		b.directories = map[string]bool{}
	}
	b.directories[path] = true
}

// Sync returns once all that was added is durable, and leaves the batch empty.
func (b *SyncBatch) Sync() error {
	defer b.Close()
	for path := range b.directories {
		err := b.addDirectory(path)
		if errors.Is(err, fs.ErrPermission) { // A directory can be writable and not readable.
			continue
		}
		if err != nil && !IsMissing(err) {
			return err
		}
	}
	return b.pending.sync()
}

// Close empties the batch without waiting for the disk.
func (b *SyncBatch) Close() {
	b.pending.close()
	b.directories, b.pending = nil, pendingFiles{}
}

// SyncDirectories makes the entries of the directories durable.
func SyncDirectories(paths ...string) error {
	var batch SyncBatch
	for _, path := range paths {
		batch.AddDirectory(path)
	}
	return batch.Sync()
}

// CoversFileSystems reports whether the batch has grown so large that Sync flushes whole file systems.
// Adding more from the same file systems then changes nothing.
func (b *SyncBatch) CoversFileSystems() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.pending.coversFileSystems()
}

// SyncTree makes root, the path to it and all below it durable. The tree must lie on one file system.
func SyncTree(root string) error {
	var batch SyncBatch
	defer batch.Close()
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case batch.CoversFileSystems():
			return fs.SkipAll
		case err != nil:
		case entry.IsDir():
			batch.AddDirectory(path)
		case entry.Type().IsRegular():
			err = batch.AddPath(path)
		}
		if errors.Is(err, fs.ErrPermission) {
			return batch.addFileSystem(root)
		}
		if IsMissing(err) && path != root {
			return nil
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := batch.Sync(); err != nil {
		return err
	}
	for dir := root; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		batch.AddDirectory(filepath.Dir(dir))
	}
	return batch.Sync()
}
