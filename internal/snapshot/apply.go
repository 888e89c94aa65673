package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"sync"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/failpoint"
	"github.com/belay/belay/internal/object"
)

var errChanged = errors.New("the path was modified concurrently")

const ownerAll = 0o700

// applier writes one plan.
type applier struct {
	pool *object.Pool
	root *os.Root
	dir  disk.Dir
	tag  int64
	// mu guards result.
	mu     *sync.Mutex
	result *Outcome
}

// Outcome lists the steps that Apply did not make as planned.
type Outcome struct {
	// Changed holds the paths that it left because they were no longer as their steps' Old has them.
	Changed []string
	// Damaged holds the paths that it left because the stored copy of their new content is corrupt or missing.
	Damaged         []string
	AttributeLosses []AttributeLoss
}

// AttributeLoss is a replaced file that could not keep its owner, its group or an extended attribute.
type AttributeLoss struct {
	Path string
	// Perm is the mode that it got: the planned one, less the bits that would have widened access.
	Perm     uint16
	Failures []error
}

// Apply makes the steps, which list each directory before what it holds. Each file is read once more
// and then replaced by a rename. A path is only ever in a state for which Finding.Foreign is false.
// tag goes into the names of temporary files. Contents are durable on return, and names after SyncDirectories.
// A replaced file keeps its owner, group, extended attributes and ACL.
func (d Directory) Apply(ctx context.Context, pool *object.Pool, steps []object.Change, tag int64) (Outcome, error) {
	a := applier{pool: pool, tag: tag, mu: &sync.Mutex{}, result: &Outcome{}}
	err := a.run(ctx, d.Root, steps)
	return *a.result, err
}

func (a applier) run(ctx context.Context, rootDir string, steps []object.Change) (err error) {
	if a.root, err = os.OpenRoot(rootDir); err != nil {
		return err
	}
	defer a.root.Close()
	if a.dir, err = disk.OpenDir(rootDir); err != nil {
		return err
	}
	defer a.dir.Close()
	forward, backward := slices.All(steps), slices.Backward(steps)
	if err := a.runPhase(forward, a.makeWritable); err != nil {
		return err
	}
	if err := a.runPhase(backward, a.remove); err != nil {
		return err
	}
	if err := a.runPhase(forward, a.makeDirectory); err != nil {
		return err
	}
	if err := a.writeFiles(ctx, steps); err != nil {
		return err
	}
	return a.runPhase(backward, a.setDirectoryMode)
}

// runPhase runs one phase. The phase may change which paths are directories, so it starts with no memory of that.
func (a applier) runPhase(steps func(func(int, object.Change) bool), do func(*inspector, object.Change) error) error {
	in := &inspector{root: a.dir}
	for _, step := range steps {
		if err := a.recordOutcome(step, do(in, step)); err != nil {
			return err
		}
	}
	return nil
}

// recordOutcome returns the error that ends the run, if err is one.
func (a applier) recordOutcome(step object.Change, err error) error {
	if err == nil {
		return nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case errors.Is(err, errChanged):
		a.result.Changed = append(a.result.Changed, step.Path)
	case object.IsDamage(err):
		a.result.Damaged = append(a.result.Damaged, step.Path)
	default:
		return wrapWriteError(step.Path, err)
	}
	return nil
}

func wrapWriteError(path string, err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err // It would name a temporary file.
	} else if failure, ok := errors.AsType[*os.LinkError](err); ok {
		err = failure.Err
	}
	return fmt.Errorf("write %s: %w", path, err)
}

// verifyUnchanged fails unless the path is as the step's saved copy has it.
func (a applier) verifyUnchanged(in *inspector, step object.Change) error {
	if err := failpoint.At("apply.write"); err != nil {
		return err
	}
	actual, err := in.readEntry(step.Path)
	if err == nil && !actual.Same(step.Old) && (actual.Kind != object.Dir || step.Old.Kind != object.Dir) {
		return errChanged
	}
	return err
}

func (a applier) makeWritable(in *inspector, step object.Change) error {
	if step.Old.Kind != object.Dir || step.Old.Perm&ownerAll == ownerAll {
		return nil
	}
	if err := a.verifyUnchanged(in, step); err != nil {
		return err
	}
	return a.root.Chmod(step.Path, disk.FileMode(step.Old.Perm|ownerAll))
}

func (a applier) remove(in *inspector, step object.Change) error {
	wasDir := step.Old.Kind == object.Dir
	if step.Old.Kind == object.Absent || step.New.Kind != object.Absent && wasDir == (step.New.Kind == object.Dir) {
		return nil
	}
	if err := a.verifyUnchanged(in, step); err != nil {
		return err
	}
	err := a.root.Remove(step.Path)
	if wasDir && errors.Is(err, fs.ErrExist) {
		// Something has appeared in it, and stays. A file that was to replace it is left for that reason.
		return a.root.Chmod(step.Path, disk.FileMode(step.Old.Perm))
	}
	return err
}

func (a applier) makeDirectory(in *inspector, step object.Change) error {
	if step.New.Kind != object.Dir || step.Old.Kind == object.Dir {
		return nil
	}
	parent, _ := object.Split(step.Path)
	if !in.isDirectory(parent) {
		return errChanged
	}
	if err := failpoint.At("apply.write"); err != nil {
		return err
	}
	if err := a.root.Mkdir(step.Path, ownerAll); errors.Is(err, fs.ErrExist) {
		return errChanged
	} else if err != nil {
		return err
	}
	inheritOwner(a.root, step.Path, path.Dir(step.Path))
	return nil
}

func (a applier) setDirectoryMode(in *inspector, step object.Change) error {
	if step.New.Kind != object.Dir || step.Old.Same(step.New) && step.Old.Perm&ownerAll == ownerAll {
		return nil
	}
	if !in.isDirectory(step.Path) {
		return errChanged
	}
	if err := failpoint.At("apply.write"); err != nil {
		return err
	}
	return a.root.Chmod(step.Path, disk.FileMode(step.New.Perm))
}

// inheritOwner keeps what root writes in a user's directory the user's: name gets the owner of the first of referencePaths that exists.
// Where root may not give files away, as in some containers and network mounts, they stay root's.
func inheritOwner(root *os.Root, name string, referencePaths ...string) {
	if os.Geteuid() != 0 {
		return
	}
	for _, referencePath := range referencePaths {
		if info, err := root.Lstat(referencePath); err == nil {
			if uid, gid, ok := disk.Owner(info); ok {
				_ = root.Lchown(name, uid, gid)
			}
			return
		}
	}
}

func createLink(pool *object.Pool, directory *os.Root, name string, entry object.Entry) error {
	target, err := pool.Bytes(entry.Hash)
	if err != nil {
		return err
	}
	return directory.Symlink(string(target), name)
}
