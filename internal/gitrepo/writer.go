package gitrepo

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/failpoint"
)

// Writer adds objects and refs to a repository, so that no name is durable before its data, and no ref before its objects.
//
// The objects go into one pack: that takes three rounds of syncs on five inodes, where loose objects need two inodes each.
// Write and WriteAs are safe for concurrent use. A repository has one writer with uncommitted work at a time.
type Writer struct {
	repo *Repo

	mu      sync.Mutex
	queue   []Named
	queued  map[OID]bool
	barrier disk.SyncBatch

	// temps lists the temporary files, and stagedRefs gives the one that holds each prepared ref.
	temps      []string
	stagedRefs map[Ref]string
	// keptPacks lists the new packs, which a .keep file protects from git's repacking until refs reach them.
	keptPacks []string
	reused    []freshenedPack
}

// NewWriter returns a writer. Closing the repository abandons what it has not committed.
func (r *Repo) NewWriter() *Writer {
	w := &Writer{repo: r, queued: map[OID]bool{}, stagedRefs: map[Ref]string{}}
	r.release = append(r.release, w.release)
	return w
}

// Write queues an object and returns its id.
func (w *Writer) Write(o Object) (OID, error) {
	oid, err := w.repo.Config.Format.Hash(o)
	if err != nil {
		return "", err
	}
	w.WriteAs(oid, o)
	return oid, nil
}

// WriteAs queues an object whose id is known. Its content is read by Prepare or Commit.
func (w *Writer) WriteAs(oid OID, o Object) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.queued[oid] {
		w.queued[oid] = true
		w.queue = append(w.queue, Named{oid, o})
	}
}

// Prepare adds the queued objects to the repository, durably, and does all that it can for refs short of setting them.
func (w *Writer) Prepare(refs ...Ref) error {
	objects := w.DropPacked(w.queue)
	w.queue = nil
	for _, o := range objects {
		w.repo.removeIfEmpty(o.OID)
	}
	var staged stagedPack
	var err error
	if len(objects) > 0 {
		if staged, err = w.stagePack(objects); err != nil {
			return fmt.Errorf("write a pack: %w", err)
		}
	}
	if err := w.stageRefs(refs); err != nil {
		return err
	}
	if err := w.barrier.Sync(); err != nil {
		return err
	}
	if len(objects) == 0 {
		return nil
	}
	if err := w.installPack(staged); err != nil {
		return err
	}
	return disk.SyncDirectories(w.repo.getPackDir())
}

// Commit adds the queued objects and then points belay's own refs, last to first, at their commits. All is durable when it returns.
func (w *Writer) Commit(refs ...Ref) error {
	if err := w.Prepare(refs...); err != nil {
		return err
	}
	if err := w.installRefs(refs); err != nil {
		return err
	}
	if len(refs) > 0 {
		w.expirePacks()
	}
	w.release()
	w.repo.mergePacks()
	return nil
}

// release removes the temporary files and the .keep files.
func (w *Writer) release() {
	w.barrier.Close()
	for _, packPath := range w.keptPacks {
		_ = os.Remove(packPath + ".keep")
	}
	if len(w.temps) > 0 {
		w.repo.sweepTemps()
	}
	w.temps, w.keptPacks, w.reused = nil, nil, nil
	clear(w.stagedRefs)
}

// expirePacks dates the new packs back past git's grace period, which protects objects until a ref reaches them.
// Once the refs are dropped, git gc then prunes the objects. It would otherwise make each a loose file, and
// git gc --auto gives up on a few thousand of those. Git dates a pack forward again if it reuses an object in it.
func (w *Writer) expirePacks() {
	expired := time.Now().Add(-15 * 24 * time.Hour)
	for _, packPath := range w.keptPacks {
		_ = os.Chtimes(packPath+".pack", expired, expired)
	}
	for _, reused := range w.reused {
		if info, err := os.Stat(reused.path); err == nil && info.ModTime().Equal(reused.freshenedAt) {
			_ = os.Chtimes(reused.path, reused.previousTime, reused.previousTime)
		}
	}
}

// freshenedPack is one of belay's packs whose time a writer has set forward.
type freshenedPack struct {
	path                      string
	previousTime, freshenedAt time.Time
}

// DropPacked returns the objects less those that a pack holds. It looks only if there is much to save.
func (w *Writer) DropPacked(objects []Named) []Named {
	const minBytes, minCount = 256 << 10, 256
	var total int64
	for _, o := range objects {
		total += o.Size
	}
	if total < minBytes && len(objects) < minCount {
		return objects
	}
	for _, p := range w.repo.listPacks() {
		_ = w.repo.withPackIndex(p.path, func(index packIndex) { // Without the index, its objects are written again.
			isPacked := func(o Named) bool { return index.contains(o.OID) }
			if !p.isCruft && slices.ContainsFunc(objects, isPacked) && w.freshen(p) == nil {
				objects = slices.DeleteFunc(objects, isPacked)
			}
		})
	}
	return objects
}

// freshen keeps a running git gc from pruning the objects of a pack that were unreachable until now.
func (w *Writer) freshen(p pack) error {
	info, err := os.Stat(p.path + ".pack")
	if err != nil {
		return err
	}
	if slices.ContainsFunc(w.reused, func(reused freshenedPack) bool { return reused.path == p.path+".pack" }) {
		return nil
	}
	now := time.Now()
	if p.isOwn {
		w.reused = append(w.reused, freshenedPack{p.path + ".pack", info.ModTime(), now})
	}
	return os.Chtimes(p.path+".pack", now, now)
}

// stagedPack is a pack and its index under temporary names. It is zero if git has installed them.
type stagedPack struct {
	packTemp, indexTemp string
	checksum            OID
}

func (w *Writer) stagePack(objects []Named) (staged stagedPack, err error) {
	if !w.repo.Config.Plain {
		checksum, err := w.repo.addPack(objects, "--keep")
		if err == nil {
			packPath := w.repo.getPackPath(checksum)
			w.repo.markOwn(packPath, packPath+".idx")
			w.keptPacks = append(w.keptPacks, packPath)
		}
		return stagedPack{}, err
	}
	format := w.repo.Config.Format
	var entries []packEntry
	staged.packTemp, err = w.writeTemp(0o444, func(file *os.File) (err error) {
		entries, staged.checksum, err = format.writePack(file, objects)
		return err
	})
	if err != nil {
		return staged, err
	}
	staged.indexTemp, err = w.writeTemp(0o444, func(file *os.File) error {
		_, err := file.Write(format.encodePackIndex(entries, staged.checksum))
		return err
	})
	return staged, err
}

func (w *Writer) installPack(staged stagedPack) error {
	if staged.checksum == "" {
		return nil
	}
	packPath := w.repo.getPackPath(staged.checksum)
	w.repo.markOwn(packPath, staged.indexTemp)
	_ = createMarker(packPath+".keep", staged.indexTemp) // It matters only beside git repack -ad or git gc --prune=now.
	w.keptPacks = append(w.keptPacks, packPath)
	for _, move := range [][2]string{{staged.packTemp, packPath + ".pack"}, {staged.indexTemp, packPath + ".idx"}} {
		if err := failpoint.At("git.object"); err != nil {
			return err
		}
		if _, err := renameCreatingParents(move[0], move[1]); err != nil {
			return err
		}
	}
	return nil
}

// writeTemp has fill write a new temporary file, which the next barrier makes durable, and returns its path.
func (w *Writer) writeTemp(perm uint32, fill func(*os.File) error) (string, error) {
	if len(w.temps) == 0 {
		w.repo.sweepTemps()
	}
	path := w.repo.getTempPath(len(w.temps))
	file, err := disk.Create(path, perm)
	if errors.Is(err, fs.ErrExist) && os.Remove(path) == nil {
		file, err = disk.Create(path, perm)
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return "", fmt.Errorf("%w in %s", failure.Err, filepath.Dir(path)) // The temporary name would only distract.
	} else if err != nil {
		return "", err
	}
	w.temps = append(w.temps, path)
	if err = fill(file); err == nil {
		err = w.barrier.AddFile(file)
	}
	return path, errors.Join(err, file.Close())
}

// getTempPath returns a fixed name, so that what a kill left can be found. Git gc clears it too, since it knows the prefix.
func (r *Repo) getTempPath(index int) string {
	return filepath.Join(r.getObjectDir(), fmt.Sprintf("tmp_belay_%.12s_%d", digest(r.scratch), index))
}

// sweepTemps removes this workspace's temporary files. They are numbered in order, and a pack's two are renamed first.
func (r *Repo) sweepTemps() {
	index := 0
	for syscall.Unlink(r.getTempPath(index)) == nil || index < 2 {
		index++
	}
}

// renameCreatingParents renames temp to path, and reports whether it had to make path's directory,
// which git's housekeeping may remove again at any moment.
func renameCreatingParents(temp, path string) (created bool, err error) {
	err = os.Rename(temp, path)
	for attempt := 0; errors.Is(err, fs.ErrNotExist) && attempt < 5; attempt++ {
		created = true
		if err = os.MkdirAll(filepath.Dir(path), 0o777); err == nil {
			err = os.Rename(temp, path)
		}
	}
	return created, err
}
