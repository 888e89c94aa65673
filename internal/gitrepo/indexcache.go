package gitrepo

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/disk"
)

// IndexCache keeps one repository's parsed index from one operation to the next. The zero value is empty.
type IndexCache struct {
	mu     sync.Mutex
	path   string
	format Format
	held   *indexFile
	timer  *time.Timer
}

// indexFile is an index file, mapped until its last user lets go.
type indexFile struct {
	disk.Mapped
	// parsed is nil if only git can read the file.
	parsed *Index
	users  atomic.Int32
}

// openIndexFile copies a file that is to be kept, since a mapping would keep its drive from being unmounted.
func openIndexFile(path string, format Format, keep bool) (*indexFile, error) {
	mapped, err := disk.MapFile(path)
	if err != nil {
		return nil, err
	}
	if keep {
		defer mapped.Release()
		mapped.Data, mapped.Release = slices.Clone(mapped.Data), func() {}
	}
	file := &indexFile{Mapped: mapped}
	if parsed, err := parseIndex(mapped.Data, format); err == nil {
		file.parsed, parsed.written = parsed, mapped.FileStat.Mtime
	}
	file.users.Store(1)
	return file, nil
}

func (f *indexFile) release() {
	if f.users.Add(-1) == 0 {
		f.Release()
	}
}

// open returns the index file as it is now. c may be nil.
func (c *IndexCache) open(path string, format Format) (*indexFile, error) {
	if c == nil {
		return openIndexFile(path, format, false)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	now, _ := disk.Stat(path)
	if c.held != nil && c.held.FileStat == now && c.format == format {
		c.held.users.Add(1)
		return c.held, nil
	}
	c.forget()
	c.path, c.format = path, format
	began := time.Now()
	keep := !now.Racy(began)
	file, err := openIndexFile(path, format, keep)
	if err == nil && keep && file.FileStat == now {
		c.held = file
		file.users.Add(1)
	}
	return file, err
}

func (c *IndexCache) forget() {
	if c.held != nil {
		c.held.release()
	}
	c.held = nil
}

// Changed says that git has written the index, which is then parsed ahead of its next use.
func (c *IndexCache) Changed() {
	const racyInterval = 22 * time.Millisecond // Until then its FileStat is racy.
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timer != nil {
		c.timer.Stop()
	}
	path, format := c.path, c.format
	c.timer = time.AfterFunc(racyInterval, func() {
		if file, err := c.open(path, format); err == nil {
			if file.parsed != nil {
				file.parsed.Digest()
			}
			file.release()
		}
	})
}

// Close empties the cache.
func (c *IndexCache) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.forget(); c.timer != nil {
		c.timer.Stop()
	}
}
