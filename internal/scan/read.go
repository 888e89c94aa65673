package scan

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"sync/atomic"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/parallel"
)

var errReplaced = errors.New("no longer a regular file")

type unreadFile struct {
	parent *directory
	item   *item
}

func (f *directory) unread(files []unreadFile) []unreadFile {
	for i := range f.items {
		if f.items[i].unread {
			files = append(files, unreadFile{f, &f.items[i]})
		}
	}
	for _, sub := range f.subs {
		files = sub.unread(files)
	}
	return files
}

func (s *scanner) readFiles(ctx context.Context, root *directory) error {
	files := root.unread(nil)
	var total int64
	for _, file := range files {
		total += file.item.Size
	}
	var done atomic.Int64
	return parallel.EachWaiting(ctx, files, func(file unreadFile) error {
		size := file.item.Size
		err := s.read(file.parent, file.item)
		if s.Progress != nil {
			s.Progress(done.Add(size), total)
		}
		return err
	})
}

func (s *scanner) read(f *directory, it *item) error {
	save := s.Pool.SaveFrom
	if s.HashOnly {
		save = hashOnly
	}
	// A file that is being written gets a few tries for a consistent read. After that its last read stands.
	const tries = 3
	ignored := it.Flags & object.Ignored
	path := object.Join(f.path, it.Name)
	if s.Recall != nil {
		if entry, ok := s.Recall(path, it.FileStat); ok {
			it.Entry, it.Racy = entry, it.FileStat.Racy(s.started)
			it.Flags = it.Flags&^object.Ignored | ignored
			return nil
		}
	}
	for range tries {
		entry, fileStat, steady, err := readEntry(s.root, path, it.FileStat, save)
		if err != nil {
			return it.failed(f, err)
		}
		it.Entry, it.FileStat, it.Racy = entry, fileStat, !steady || fileStat.Racy(s.started)
		if it.Flags |= ignored; steady {
			break
		}
	}
	return nil
}

type saveFunc func(content io.Reader, expected int64) (object.Hash, int64, error)

func hashOnly(content io.Reader, _ int64) (object.Hash, int64, error) { return object.SumOf(content) }

// readEntry reads the file or link that had the given FileStat. It is steady if it did not change meanwhile.
func readEntry(root disk.Dir, path string, fileStat disk.FileStat, save saveFunc) (entry object.Entry, after disk.FileStat, steady bool, err error) {
	if fileStat.IsLink() {
		target, err := root.Readlink(path)
		if err != nil {
			return entry, fileStat, false, err
		}
		entry.Kind = object.Link
		entry.Hash, entry.Size, err = save(strings.NewReader(target), fileStat.Size)
		return entry, fileStat, true, err
	}
	file, err := root.Open(path)
	if err != nil {
		return entry, fileStat, false, err
	}
	defer file.Close()
	// The limit ends the read of a file that grows without end.
	content := &sniffer{from: io.LimitReader(file, fileStat.Size+maxIgnoredSize)}
	entry.Hash, entry.Size, err = save(content, fileStat.Size)
	after, statErr := disk.StatFile(file)
	if statErr == nil && !after.IsRegular() {
		return entry, fileStat, false, errReplaced
	}
	if entry.Kind, entry.Perm = object.File, after.Perm(); content.database {
		entry.Flags = object.Database
	}
	return entry, after, after == fileStat, errors.Join(err, statErr)
}

// sniffer notes whether what it reads starts like a SQLite database.
type sniffer struct {
	from           io.Reader
	past, database bool
}

func (s *sniffer) Read(p []byte) (int, error) {
	n, err := s.from.Read(p)
	if !s.past {
		s.past, s.database = true, bytes.HasPrefix(p[:n], []byte("SQLite format 3\x00"))
	}
	return n, err
}

// Inspect reads the state of one path from the disk, trusting no cache and storing nothing.
// The caller must know that no parent of path is a link.
func Inspect(root disk.Dir, path string) (object.Entry, error) { return inspect(root, path, hashOnly) }

// Save is Inspect, and stores a file's or link's content too.
func Save(root disk.Dir, path string, pool *object.Pool) (object.Entry, error) {
	return inspect(root, path, pool.SaveFrom)
}

func inspect(root disk.Dir, path string, save saveFunc) (object.Entry, error) {
	var entry object.Entry
	fileStat, err := root.Stat(path)
	switch {
	case err != nil:
	case fileStat.IsDir():
		entry = object.Entry{Kind: object.Dir, Perm: fileStat.Perm()}
	case fileStat.IsRegular(), fileStat.IsLink():
		entry, _, _, err = readEntry(root, path, fileStat, save)
	default:
		entry = object.Omit(object.Special)
	}
	if disk.IsMissing(err) {
		return object.Entry{}, nil
	}
	if err != nil {
		return standIn(path, err)
	}
	return entry, nil
}
