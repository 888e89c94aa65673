package gitrepo

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/failpoint"
)

const (
	// maxOwnPacks is the count of mergeable packs that starts a merge. At 50 packs, git gc --auto repacks the whole repository.
	maxOwnPacks = 16
	// maxMergeBytes bounds the input of one merge, and so the delay of the turn that does it. A pack of half that size is final.
	maxMergeBytes = 32 << 20
)

// sizedPack is a pack with what stat says of it.
type sizedPack struct {
	pack
	size  int64
	mtime time.Time
}

func statPacks(packs []pack) (sized []sizedPack) {
	for _, p := range packs {
		if fileStat, err := disk.Stat(p.path + ".pack"); err == nil {
			sized = append(sized, sizedPack{p, fileStat.Size, time.Unix(0, fileStat.Mtime)})
		}
	}
	return sized
}

func (r *Repo) listOwnPacks() []pack {
	return slices.DeleteFunc(r.listPacks(), func(p pack) bool { return !p.isOwn })
}

// mergePacks replaces belay's small packs with one, if there are many. It drops no object, reachable or not, since git
// may have reused any of them. A failure costs nothing but space, and a later call tries again.
func (r *Repo) mergePacks() {
	markers := listNames(r.getMarkerDir())
	if len(markers) <= maxOwnPacks { // One of the names is the lock's.
		return
	}
	lock := disk.NewLock(filepath.Join(r.getMarkerDir(), "merging"))
	if markers[0] != "merging" {
		_ = os.WriteFile(lock.Path(), []byte("belay locks this file while it merges the packs named beside it.\n"), 0o666)
		r.applySharedMode(lock.Path(), 0o666)
	}
	if free, _ := lock.Try(); !free {
		return
	}
	defer lock.Release()
	r.sweepMarkers()
	inputs := selectPacksToMerge(statPacks(r.dropIndexedPacks(r.listOwnPacks())))
	var oids []OID
	var newest time.Time
	for _, input := range inputs {
		if r.withPackIndex(input.path, func(index packIndex) { oids = append(oids, index.listObjects()...) }) != nil {
			return
		}
		newest = latest(newest, input.mtime)
	}
	outputs, err := r.packObjects(oids, newest)
	if err != nil {
		return
	}
	for _, input := range inputs {
		if !slices.Contains(outputs, input.path) && failpoint.At("git.merge") == nil {
			r.removeMergedPack(input, outputs)
		}
	}
}

// removeMergedPack deletes a pack whose objects are in outputs. If git has reused one meanwhile, outputs take its new time.
func (r *Repo) removeMergedPack(input sizedPack, outputs []string) {
	if info, err := os.Stat(input.path + ".pack"); err == nil && !info.ModTime().Equal(input.mtime) {
		setPackTimes(outputs, info.ModTime())
	}
	_ = r.removePack(input.path) // Windows refuses while a program has it open.
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// selectPacksToMerge returns the smaller half of the mergeable packs, and each further one that is at most
// twice as large as those before it together. An object is therefore rewritten a logarithmic number of times.
func selectPacksToMerge(packs []sizedPack) []sizedPack {
	packs = slices.DeleteFunc(packs, func(p sizedPack) bool { return p.isKept || p.size >= maxMergeBytes/2 })
	if len(packs) < maxOwnPacks {
		return nil
	}
	slices.SortFunc(packs, func(a, b sizedPack) int { return cmp.Compare(a.size, b.size) })
	var total int64
	for count, p := range packs {
		if total+p.size > maxMergeBytes || count >= maxOwnPacks/2 && p.size > 2*total {
			return packs[:count]
		}
		total += p.size
	}
	return packs
}

// packObjects has git write the objects, with deltas, to durable packs of belay's that have the time mtime. It returns their paths.
func (r *Repo) packObjects(oids []OID, mtime time.Time) (paths []string, err error) {
	if len(oids) == 0 {
		return nil, nil
	}
	args := []string{"-c", "core.bigFileThreshold=1m", "pack-objects", "--quiet", "--delta-base-offset", "--compression=1", filepath.Join(r.getPackDir(), "pack")}
	out, err := r.run(call{args: args, stdin: joinOIDs(oids)})
	if err != nil {
		return nil, err
	}
	for name := range strings.FieldsSeq(string(out)) {
		packPath := r.getPackPath(ParseOID(name))
		r.markOwn(packPath, packPath+".idx")
		paths = append(paths, packPath)
	}
	setPackTimes(paths, mtime)
	return paths, disk.SyncDirectories(r.getPackDir())
}

func setPackTimes(paths []string, mtime time.Time) {
	for _, path := range paths {
		_ = os.Chtimes(path+".pack", mtime, mtime)
	}
}

// joinOIDs returns one line for each id.
func joinOIDs(oids []OID) (lines []byte) {
	for _, oid := range oids {
		lines = fmt.Appendf(lines, "%s\n", oid)
	}
	return lines
}
