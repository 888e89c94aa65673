package gitrepo

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"path/filepath"
	"time"

	"github.com/belay/belay/internal/disk"
)

// maxWritebackDelay is the age past which the system is taken to have written a file to disk by itself.
const maxWritebackDelay = 5 * time.Minute

// PrepareOnBase is Prepare for a ref whose commit also refers to the objects of HEAD and the index. Git syncs
// no loose object, so after a commit or git add it first syncs the recent ones: a durable ref must not outlive them.
func (w *Writer) PrepareOnBase(ref Ref) error {
	index, err := w.repo.Index()
	if err != nil {
		return err
	}
	// The note holds the time of the last sync, and the HEAD and index that it covered.
	notePath, now := filepath.Join(w.repo.scratch, "git-synced"), time.Now()
	base, since := fmt.Appendf(nil, "%s %s", w.repo.head.Commit, index.Digest()), now.Add(-maxWritebackDelay)
	if note := disk.ReadSealed(notePath); len(note) > 8 {
		if bytes.Equal(note[8:], base) {
			return w.Prepare(ref)
		}
		const clockTick = 2 * time.Second
		if last := time.Unix(0, int64(binary.LittleEndian.Uint64(note))); last.After(since) && last.Before(now) {
			since = last.Add(-clockTick)
		}
	}
	w.scheduleLooseSync(since)
	if err := w.Prepare(ref); err != nil {
		return err
	}
	_ = disk.WriteSealed(notePath, append(binary.LittleEndian.AppendUint64(nil, uint64(now.UnixNano())), base...)) // Without it, the next call syncs again.
	return nil
}

// scheduleLooseSync has the next barrier cover the loose objects that were written since a time.
func (w *Writer) scheduleLooseSync(since time.Time) {
	isRecent := func(path string) bool {
		fileStat, err := disk.Stat(path)
		return err == nil && fileStat.Mtime >= since.UnixNano()
	}
	w.barrier.AddDirectory(w.repo.getObjectDir())
	w.repo.walkLoose(isRecent, func(_ OID, path string) bool {
		if isRecent(path) && w.barrier.AddPath(path) == nil { // Git may have packed it since.
			w.barrier.AddDirectory(filepath.Dir(path))
		}
		return !w.barrier.CoversFileSystems()
	})
}
