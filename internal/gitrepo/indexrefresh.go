package gitrepo

import (
	"os"
	"path/filepath"

	"github.com/belay/belay/internal/disk"
)

// Refresh has git note which files match the index, so that its next status need not read them all.
// The repository must be new, and nobody else's yet. holds, if set, spares git reading the files that it can answer for.
func (r *Repo) Refresh(holds func(Entry) (disk.FileStat, bool)) error {
	path := filepath.Join(r.GitDir, "index")
	data, _ := os.ReadFile(path)
	if index, err := parseIndex(data, r.Config.Format); err == nil && holds != nil {
		index.recordFileStats(holds, disk.OwnerOf(r.RootDir))
		body := data[:len(data)-r.Config.Format.size()]
		digest := r.Config.Format.newHash()
		digest.Write(body)
		if err := os.WriteFile(path+".new", digest.Sum(body), 0o666); err != nil {
			return err
		}
		if err := os.Rename(path+".new", path); err != nil { // A capture may be reading the old one.
			return err
		}
	}
	_, _, err := r.ask(call{args: []string{"update-index", "-q", "--unmerged", "--ignore-missing", "--refresh"}})
	return err
}

// recordFileStats writes FileStats into the entries, where they lie in the index's data.
func (x *Index) recordFileStats(holds func(Entry) (disk.FileStat, bool), owner disk.Ownership) {
	for i := range x.slots {
		entry := x.entry(i)
		fileStat, ok := holds(entry)
		if !ok || entry.Stage() != 0 || entry.IntentToAdd() {
			continue
		}
		fields := []int64{
			fileStat.Ctime / 1e9, fileStat.Ctime % 1e9, fileStat.Mtime / 1e9, fileStat.Mtime % 1e9,
			owner.Device, int64(fileStat.Inode), int64(entry.Mode), owner.User, owner.Group, fileStat.Size,
		}
		for n, field := range fields {
			be.PutUint32(entry.stat[4*n:], uint32(field))
		}
	}
}
