package snapshot

import (
	"cmp"
	"context"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/failpoint"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/parallel"
	"github.com/belay/belay/internal/scan"
)

// fileWrite is a step that writes a file or a link, by way of a temporary name in the same directory.
type fileWrite struct {
	object.Change
	tempName string
	// pending is true while the temporary file exists.
	pending bool
	// loss has Failures if the temporary file lacks an attribute of the file that it replaces.
	loss AttributeLoss
}

// writeFiles writes the files and links of steps. No path gets new content before that content is durable.
func (a applier) writeFiles(ctx context.Context, steps []object.Change) error {
	var writes []*fileWrite
	for index, step := range steps {
		if step.New.HasContent() {
			writes = append(writes, &fileWrite{Change: step, tempName: formatTempName(a.tag, index)})
		}
	}
	freeBytes, err := disk.Free(a.root.Name())
	if err != nil {
		freeBytes = 0
	}
	const minRoundBytes = 64 << 10
	for _, round := range splitIntoRounds(writes, max(freeBytes/2, minRoundBytes)) {
		if err := a.writeRound(ctx, round); err != nil {
			return err
		}
	}
	return nil
}

// splitIntoRounds groups writes so that the temporary files of one round take at most maxBytes, or are one file.
// If there are several rounds, the writes that free the most space come first.
func splitIntoRounds(writes []*fileWrite, maxBytes int64) [][]*fileWrite {
	const blockSize = 4096
	var totalBytes int64
	for _, write := range writes {
		totalBytes += write.New.Size + blockSize
	}
	if totalBytes > maxBytes {
		slices.SortStableFunc(writes, func(a, b *fileWrite) int { return cmp.Compare(a.New.Size-a.Old.Size, b.New.Size-b.Old.Size) })
	}
	var rounds [][]*fileWrite
	var roundBytes int64
	for _, write := range writes {
		size := write.New.Size + blockSize
		if rounds == nil || roundBytes+size > maxBytes {
			rounds, roundBytes = append(rounds, nil), 0
		}
		rounds[len(rounds)-1] = append(rounds[len(rounds)-1], write)
		roundBytes += size
	}
	return rounds
}

// writeRound creates every temporary file, waits for the disk once, and then renames them.
func (a applier) writeRound(ctx context.Context, writes []*fileWrite) error {
	defer a.removeTempFiles(writes)
	var batch disk.SyncBatch
	defer batch.Close()
	groups := groupByDirectory(writes)
	err := a.forEachWrite(ctx, groups, func(_ *inspector, directory *os.Root, write *fileWrite) error {
		return a.createTempFile(directory, write, &batch)
	})
	if err != nil {
		return err
	}
	if err := failpoint.At("apply.sync"); err != nil {
		return err
	}
	if err := batch.Sync(); err != nil {
		return err
	}
	return a.forEachWrite(ctx, groups, a.renameTempFile)
}

// groupByDirectory groups writes so that each group opens its directory once and workers seldom share one.
func groupByDirectory(writes []*fileWrite) [][]*fileWrite {
	const maxGroupSize = 128
	byDirectory := map[string][]*fileWrite{}
	for _, write := range writes {
		byDirectory[path.Dir(write.Path)] = append(byDirectory[path.Dir(write.Path)], write)
	}
	var groups [][]*fileWrite
	for _, dir := range slices.Sorted(maps.Keys(byDirectory)) {
		groups = slices.AppendSeq(groups, slices.Chunk(byDirectory[dir], maxGroupSize))
	}
	return groups
}

// forEachWrite calls do for each write with its open directory, one group per worker at a time.
func (a applier) forEachWrite(ctx context.Context, groups [][]*fileWrite, do func(*inspector, *os.Root, *fileWrite) error) error {
	in := &inspector{root: a.dir}
	return parallel.Each(ctx, groups, func(_ int, group []*fileWrite) error {
		if dir, _ := object.Split(group[0].Path); !in.isDirectory(dir) {
			for _, write := range group {
				_ = a.recordOutcome(write.Change, errChanged)
			}
			return nil
		}
		directory, err := a.root.OpenRoot(path.Dir(group[0].Path))
		if err != nil {
			return a.recordOutcome(group[0].Change, err)
		}
		defer directory.Close()
		for _, write := range group {
			if err := a.recordOutcome(write.Change, do(in, directory, write)); err != nil {
				return err
			}
		}
		return nil
	})
}

func (a applier) createTempFile(directory *os.Root, write *fileWrite, batch *disk.SyncBatch) error {
	create := a.createRegularFile
	if write.New.Kind == object.Link {
		create = a.createSymlink
	}
	if err := create(directory, write, batch); err != nil {
		_ = directory.Remove(write.tempName)
		return err
	}
	write.pending = true
	return nil
}

func (a applier) createSymlink(directory *os.Root, write *fileWrite, batch *disk.SyncBatch) error {
	if err := createLink(a.pool, directory, write.tempName, write.New); err != nil {
		return err
	}
	inheritOwner(directory, write.tempName, path.Base(write.Path), ".")
	batch.AddDirectory(directory.Name()) // A link cannot be opened, and is synced with its directory.
	return nil
}

func (a applier) createRegularFile(directory *os.Root, write *fileWrite, batch *disk.SyncBatch) error {
	file, err := directory.OpenFile(write.tempName, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := a.pool.Copy(file, write.New.Hash); err != nil {
		return err
	}
	perm, err := a.inheritAttributes(directory, file, write)
	if err != nil {
		return err
	}
	// The mode comes last, because writing and a change of owner both clear the setuid bit.
	if err := file.Chmod(disk.FileMode(perm)); err != nil {
		return err
	}
	if err := batch.AddFile(file); err != nil {
		return err
	}
	return file.Close()
}

// inheritAttributes gives the temporary file the attributes of the file that it replaces, and returns the mode to set.
func (a applier) inheritAttributes(directory *os.Root, file *os.File, write *fileWrite) (uint16, error) {
	if write.Old.Kind != object.File {
		inheritOwner(directory, write.tempName, path.Base(write.Path), ".")
		return write.New.Perm, nil
	}
	original, err := a.dir.Open(write.Path)
	if err != nil {
		if actual, inspectErr := scan.Inspect(a.dir, write.Path); inspectErr == nil && !actual.Same(write.Old) {
			return 0, errChanged
		}
		return 0, err
	}
	defer original.Close()
	perm, failures := disk.CopyAttributes(file, original, write.New.Perm)
	write.loss = AttributeLoss{write.Path, perm, failures}
	return perm, nil
}

func (a applier) renameTempFile(in *inspector, directory *os.Root, write *fileWrite) error {
	if !write.pending {
		return nil
	}
	step := write.Change
	if step.Old.Kind == object.Dir {
		step.Old = object.Entry{} // It has been removed.
	}
	if err := a.verifyUnchanged(in, step); err != nil {
		return err
	}
	if err := directory.Rename(write.tempName, path.Base(step.Path)); err != nil {
		return err
	}
	write.pending = false
	if len(write.loss.Failures) > 0 {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.result.AttributeLosses = append(a.result.AttributeLosses, write.loss)
	}
	return nil
}

func (a applier) removeTempFiles(writes []*fileWrite) {
	for _, write := range writes {
		if write.pending {
			_ = a.root.Remove(path.Join(path.Dir(write.Path), write.tempName))
		}
	}
}

// SyncDirectories makes durable the names and directory modes that applying plan has changed,
// in this process or in one that was killed.
func (d Directory) SyncDirectories(plan []object.Change) error {
	if len(plan) == 0 {
		return nil
	}
	if err := failpoint.At("apply.sync"); err != nil {
		return err
	}
	root, err := disk.OpenDir(d.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	in := &inspector{root: root}
	var batch disk.SyncBatch
	for _, step := range plan {
		if parent, _ := object.Split(step.Path); in.isDirectory(parent) {
			batch.AddDirectory(filepath.Join(d.Root, parent))
		}
		if (step.Old.Kind == object.Dir || step.New.Kind == object.Dir) && in.isDirectory(step.Path) {
			batch.AddDirectory(filepath.Join(d.Root, step.Path))
		}
	}
	return batch.Sync()
}
