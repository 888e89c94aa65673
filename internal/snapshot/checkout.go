package snapshot

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/failpoint"
	"github.com/belay/belay/internal/gitrepo"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/parallel"
	"github.com/belay/belay/internal/scan"
)

// Checkout is what WriteTree wrote. It spares a capture, and git, reading it all again.
type Checkout struct {
	// Omitted lists what the snapshot leaves out.
	Omitted []object.Change
	files   map[string]*writtenFile
}

type writtenFile struct {
	object.Child
	fileStat disk.FileStat
	// hasSourceFile reports that the source directory's file at the same path had the same content when it was last read.
	hasSourceFile bool
	// blob is git's id for that content, if the source directory's index gives it.
	blob gitrepo.OID
	// damaged reports that neither the store nor the source directory has an intact copy.
	damaged bool
}

// Recall returns the state of a file that WriteTree wrote, if it still has fileStat. c may be nil.
func (c *Checkout) Recall(path string, fileStat disk.FileStat) (object.Entry, bool) {
	if c == nil || c.files[path] == nil || c.files[path].fileStat != fileStat {
		return object.Entry{}, false
	}
	if file := c.files[path]; file.Size != fileStat.Size || file.Kind == object.File && file.Perm != fileStat.Perm() { // Some file systems keep no modes.
		return object.Entry{}, false
	}
	return c.files[path].Entry, true
}

// Holds returns the FileStat of a file that is known to hold the blob of an index entry.
func (c *Checkout) Holds(entry gitrepo.Entry) (disk.FileStat, bool) {
	file := c.files[entry.Path]
	if file == nil || file.blob != entry.OID || ToGitMode(file.Entry) != entry.Mode {
		return disk.FileStat{}, false
	}
	return file.fileStat, true
}

// treeWriter checks out one snapshot.
type treeWriter struct {
	Checkout
	pool *object.Pool
	root *os.Root
	dir  disk.Dir
	// source, if set, is a capture of a workspace whose files can be copied, and sourceDir its root directory.
	source        *Capture
	sourceDir     disk.Dir
	index         *gitrepo.Index
	cannotReflink atomic.Bool
	// mtime is slightly in the past, since git reads again every file that is as new as its index, to the second.
	mtime time.Time

	directories []object.Child
	// writers write the files while the rest of the snapshot is still being planned.
	writers *errgroup.Group
	ctx     context.Context
}

// WriteTree writes a whole snapshot into a directory that holds none of it, and is nobody else's yet. Files that source, which
// may be nil, has at the same path are copied from there, and so share their blocks where the file system can do that.
func (d Directory) WriteTree(ctx context.Context, pool *object.Pool, tree object.Hash, source *Capture) (_ *Checkout, err error) {
	w := &treeWriter{Checkout: Checkout{files: map[string]*writtenFile{}}, pool: pool, source: source, mtime: time.Now().Add(-2 * time.Second)}
	if w.root, err = os.OpenRoot(d.Root); err != nil {
		return nil, err
	}
	defer w.root.Close()
	if w.dir, err = disk.OpenDir(d.Root); err != nil {
		return nil, err
	}
	defer w.dir.Close()
	var sourceItem scan.Item
	var tracked *gitrepo.Directory
	if source != nil {
		if w.sourceDir, err = disk.OpenDir(source.Directory.Root); err != nil {
			return nil, err
		}
		defer w.sourceDir.Close()
		w.index = ReadIndexOrFallback(source.Repo)
		sourceItem, tracked = source.Root, w.index.PrivateRoot()
	}
	w.writers, w.ctx = errgroup.WithContext(ctx)
	w.writers.SetLimit(parallel.Workers() + 1)
	planErr := w.planDirectory("", tree, sourceItem, tracked)
	if err := cmp.Or(w.writers.Wait(), planErr); err != nil {
		return nil, err
	}
	for _, directory := range slices.Backward(w.directories) {
		if fileStat, _ := w.dir.Stat(directory.Name); fileStat.Perm() == directory.Perm {
			continue
		}
		if err := w.root.Chmod(directory.Name, disk.FileMode(directory.Perm)); err != nil {
			return nil, wrapWriteError(directory.Name, err)
		}
	}
	w.listDamagedFiles()
	return &w.Checkout, nil
}

// listDamagedFiles moves the files that could not be written from an intact copy to Omitted.
func (w *treeWriter) listDamagedFiles() {
	for path, file := range w.files {
		if file.damaged {
			w.Omitted = append(w.Omitted, object.Change{Path: path, New: object.Omit(object.Damaged)})
			delete(w.files, path)
		}
	}
	slices.SortFunc(w.Omitted, func(a, b object.Change) int { return strings.Compare(a.Path, b.Path) })
}

// planDirectory makes the directories in a tree, and has the files written. sourceItem and tracked are the source's scan and index at the same path.
func (w *treeWriter) planDirectory(dir string, hash object.Hash, sourceItem scan.Item, tracked *gitrepo.Directory) error {
	const batchSize = 256
	tree, err := w.pool.Tree(hash)
	if err != nil {
		return err
	}
	sourceItems, err := w.listSourceItems(sourceItem, tracked)
	if err != nil {
		return err
	}
	var files []writtenFile
	for _, child := range tree {
		path, other := object.Join(dir, child.Name), sourceItems[child.Name]
		if _, err := w.pool.Tree(child.Subtree()); object.IsDamage(err) {
			child.Entry = object.Omit(object.Damaged)
		}
		switch child.Kind {
		case object.Omitted:
			w.Omitted = append(w.Omitted, object.Change{Path: path, New: child.Entry})
		case object.Dir:
			if err := cmp.Or(failpoint.At("apply.write"), w.root.Mkdir(path, disk.FileMode(child.Perm|ownerAll).Perm())); err != nil {
				return wrapWriteError(path, err)
			}
			w.directories = append(w.directories, object.Child{Name: path, Entry: child.Entry})
			if err := w.planDirectory(path, child.Hash, other.item, other.indexed.Directory); err != nil {
				return err
			}
		default:
			files = append(files, w.newWrittenFile(child, other))
		}
	}
	for i := range files {
		w.files[object.Join(dir, files[i].Name)] = &files[i]
	}
	for batch := range slices.Chunk(files, batchSize) {
		w.writers.Go(func() error { return w.writeBatch(dir, batch) })
	}
	return w.ctx.Err()
}

// sourceEntry is what the source directory's scan and index have under one name.
type sourceEntry struct {
	item    scan.Item
	indexed gitrepo.Child
}

func (w *treeWriter) listSourceItems(directory scan.Item, tracked *gitrepo.Directory) (map[string]sourceEntry, error) {
	if directory.Kind != object.Dir {
		return nil, nil
	}
	items, err := w.source.ListItems(directory)
	sourceItems := make(map[string]sourceEntry, len(tracked.List()))
	for item, child := range JoinByName(items, tracked.List()) {
		sourceItems[item.Name] = sourceEntry{item, child}
	}
	return sourceItems, err
}

func (w *treeWriter) newWrittenFile(child object.Child, other sourceEntry) writtenFile {
	file := writtenFile{Child: child}
	if other.item.Kind == child.Kind && other.item.Hash == child.Hash && !other.item.Racy {
		if file.hasSourceFile = true; w.index.IsCacheValid(other.indexed.Entry, other.item.FileStat) {
			file.blob = gitrepo.OID(strings.Clone(string(other.indexed.OID))) // It outlives the mapped index.
		}
	}
	return file
}

func (w *treeWriter) writeBatch(directory string, files []writtenFile) error {
	dir, err := w.dir.Sub(cmp.Or(directory, "."))
	if err != nil {
		return wrapWriteError(directory, err)
	}
	defer dir.Close()
	for i := range files {
		file, path := &files[i], object.Join(directory, files[i].Name)
		if err = failpoint.At("apply.write"); err == nil && file.Kind == object.Link {
			err = createLink(w.pool, w.root, path, file.Entry)
		} else if err == nil {
			err = cmp.Or(w.writeFile(dir, path, file), dir.SetMtime(file.Name, w.mtime))
		}
		if object.IsDamage(err) {
			file.damaged, err = true, w.root.RemoveAll(path)
		} else if err == nil {
			file.fileStat, err = dir.Stat(file.Name)
		}
		if err != nil {
			return wrapWriteError(path, err)
		}
	}
	return nil
}

func (w *treeWriter) writeFile(dir disk.Dir, path string, file *writtenFile) error {
	out, err := dir.Create(file.Name, 0o600)
	if err != nil {
		return err
	}
	if file.Size > 0 && !w.copySourceFile(out, path, file) {
		err = w.pool.Copy(out, file.Hash)
	}
	// The mode comes last, because writing clears the setuid bit.
	return errors.Join(err, out.Chmod(disk.FileMode(file.Perm)), out.Close())
}

// copySourceFile fills out from the source directory's file. Unless the copy proves to have the right content, it leaves out empty.
func (w *treeWriter) copySourceFile(out *os.File, path string, file *writtenFile) bool {
	if !file.hasSourceFile {
		return false
	}
	in, err := w.sourceDir.Open(path)
	if err != nil {
		return false
	}
	defer in.Close()
	content := io.Reader(out)
	if w.cannotReflink.Load() || disk.Reflink(out, in) != nil {
		w.cannotReflink.Store(true)
		content = io.TeeReader(io.LimitReader(in, file.Size), out)
	}
	if hash, _, err := object.SumOf(content); err == nil && hash == file.Hash {
		return true
	}
	_, _ = out.Seek(0, io.SeekStart)
	_ = out.Truncate(0)
	return false
}
