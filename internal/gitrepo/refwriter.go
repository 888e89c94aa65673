package gitrepo

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/failpoint"
)

func (r *Repo) writesRefFiles() bool { return r.Config.Plain && !r.Config.Reftable }

// stageRefs writes the content of each ref that is not prepared yet to a temporary file.
func (w *Writer) stageRefs(refs []Ref) error {
	if !w.repo.writesRefFiles() {
		return nil
	}
	for _, ref := range refs {
		if _, err := disk.Stat(w.stagedRefs[ref]); err == nil { // git gc --prune=now deletes temporary files.
			continue
		}
		temp, err := w.writeTemp(0o666, func(file *os.File) error {
			_, err := file.WriteString(ref.Commit.String() + "\n")
			return err
		})
		if err != nil {
			return fmt.Errorf("write %s: %w", ref.Name, err)
		}
		w.stagedRefs[ref] = temp
	}
	return nil
}

// installRefs sets the staged refs, and makes that durable.
//
// It takes no lock of git's. Nobody else writes these refs, a rename is atomic,
// and a lock file would outlive a kill and then stop git's own housekeeping.
func (w *Writer) installRefs(refs []Ref) error {
	if !w.repo.writesRefFiles() {
		return w.repo.updateRefs(refs, func(ref Ref) string { return fmt.Sprintf("option no-deref\nupdate %s %s", ref.Name, ref.Commit) })
	}
	for _, ref := range slices.Backward(refs) { // After a kill, the temporary files that remain have consecutive numbers.
		if err := failpoint.At("git.ref"); err != nil {
			return err
		}
		created, err := renameCreatingParents(w.stagedRefs[ref], filepath.Join(w.repo.CommonDir, ref.Name))
		if err != nil {
			return fmt.Errorf("write %s: %w", ref.Name, err)
		}
		dir := path.Dir(ref.Name)
		w.barrier.AddDirectory(filepath.Join(w.repo.CommonDir, dir))
		for created && dir != "refs" && dir != "." {
			dir = path.Dir(dir)
			w.barrier.AddDirectory(filepath.Join(w.repo.CommonDir, dir))
		}
	}
	return w.barrier.Sync()
}
