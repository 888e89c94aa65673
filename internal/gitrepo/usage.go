package gitrepo

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/disk"
)

// refNamespace starts the name of every ref of belay's.
const refNamespace = "refs/belay/"

// GetPackBytes returns the size of belay's packs. They hold all that it has added since git last repacked the repository.
func (r *Repo) GetPackBytes() (total int64) {
	for _, p := range statPacks(r.listOwnPacks()) {
		total += p.size
	}
	return total
}

// MeasureUsage returns belay's share of the object directory in bytes: its packs, and the objects elsewhere that only its refs reach.
func (r *Repo) MeasureUsage() (int64, error) {
	// The second part changes only when git repacks or refs are deleted, so it is cached under the names of git's packs.
	var key []byte
	for _, p := range r.listPacks() {
		if !p.isOwn {
			key = append(key, filepath.Base(p.path)...)
		}
	}
	if cached := disk.ReadSealed(r.getUsageCachePath()); len(cached) >= 8 && bytes.Equal(cached[8:], key) {
		return r.GetPackBytes() + int64(binary.LittleEndian.Uint64(cached)), nil
	}
	oids, err := r.listExclusiveObjects()
	if err != nil {
		return 0, err
	}
	for _, p := range r.listOwnPacks() {
		_ = r.withPackIndex(p.path, func(index packIndex) { oids = slices.DeleteFunc(oids, index.contains) }) // A merge may have removed it.
	}
	elsewhere, err := r.sumDiskSizes(oids)
	if err != nil {
		return 0, err
	}
	_ = disk.WriteSealed(r.getUsageCachePath(), append(binary.LittleEndian.AppendUint64(nil, uint64(elsewhere)), key...)) // Without it, the next call asks git again.
	return r.GetPackBytes() + elsewhere, nil
}

func (r *Repo) getUsageCachePath() string { return filepath.Join(r.scratch, "git-usage") }

// TrimRefs halves refs, deleting the first ones, until the objects that only belay's refs
// reach take at most maxBytes or one ref is left. It returns how many it deleted.
func (r *Repo) TrimRefs(refs []Ref, maxBytes int64) (deleted int, err error) {
	if usage, err := r.MeasureUsage(); err != nil || usage <= maxBytes {
		return 0, err
	}
	for len(refs) > 1 {
		oids, err := r.listExclusiveObjects()
		if err != nil {
			return deleted, err
		}
		if reachable, err := r.sumDiskSizes(oids); err != nil || reachable <= maxBytes {
			return deleted, err
		}
		half := len(refs) / 2
		if err := r.DeleteRefs(refs[:half]); err != nil {
			return deleted, err
		}
		deleted, refs = deleted+half, refs[half:]
	}
	return deleted, nil
}

// listExclusiveObjects returns the objects that belay's refs reach and the user's do not.
func (r *Repo) listExclusiveObjects() ([]OID, error) {
	all := refNamespace + "*"
	out, err := r.run(call{args: []string{"rev-list", "--objects", "--no-object-names", "--missing=allow-any", "--glob=" + all, "--not", "--exclude=" + all, "--all"}, exact: true})
	return parseOIDs(string(out)), err
}

func parseOIDs(text string) (oids []OID) {
	for field := range strings.FieldsSeq(text) {
		oids = append(oids, ParseOID(strings.TrimPrefix(field, "?")))
	}
	return oids
}

func (r *Repo) sumDiskSizes(oids []OID) (total int64, err error) {
	if len(oids) == 0 {
		return 0, nil
	}
	out, err := r.run(call{args: []string{"cat-file", "--batch-check=%(objectsize:disk)", "--buffer"}, stdin: joinOIDs(oids), exact: true})
	for line := range strings.Lines(string(out)) {
		size, _ := strconv.ParseInt(strings.TrimSpace(line), 10, 64) // A missing object takes no space.
		total += size
	}
	return total, err
}

// PackLooseObjects moves the loose objects that only belay's refs reach into a pack, if there are many.
// Left loose after their refs are deleted, a few thousand of them would make git gc --auto give up.
func (r *Repo) PackLooseObjects() error {
	const minCount = 100
	r.sweepMarkers()
	oids, err := r.listExclusiveObjects()
	if err != nil {
		return err
	}
	var newest time.Time
	oids = slices.DeleteFunc(oids, func(oid OID) bool {
		info, err := os.Stat(getLoosePath(r.getObjectDir(), oid))
		if err == nil {
			newest = latest(newest, info.ModTime())
		}
		return err != nil
	})
	if len(oids) < minCount {
		return nil
	}
	if _, err := r.packObjects(oids, newest); err != nil {
		return err
	}
	_, err = r.git("prune-packed", "--quiet")
	return err
}
