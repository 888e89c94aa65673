package gitrepo

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay/internal/disk"
)

// belay's packs have ordinary names, since some git libraries load no others.
// A marker file of the same name in objects/info/belay tells them from git's.

// abandonedAfter is the age past which the process that wrote a marker is taken to have ended.
const abandonedAfter = 10 * time.Minute

// pack is a pack in the repository's object directory.
type pack struct {
	// path lacks the extension.
	path string
	// isOwn says that belay wrote it, isKept that it has a .keep file, and isCruft that git tracks its objects' ages.
	isOwn, isKept, isCruft bool
}

func (r *Repo) getObjectDir() string { return filepath.Join(r.CommonDir, "objects") }
func (r *Repo) getPackDir() string   { return filepath.Join(r.getObjectDir(), "pack") }
func (r *Repo) getMarkerDir() string { return filepath.Join(r.getObjectDir(), "info", "belay") }

func (r *Repo) getPackPath(checksum OID) string {
	return filepath.Join(r.getPackDir(), "pack-"+checksum.String())
}

func (r *Repo) getMarkerPath(packPath string) string {
	return filepath.Join(r.getMarkerDir(), filepath.Base(packPath))
}

// markOwn records that belay wrote a pack, whose index is at indexPath. A pack without a marker is left to git's own housekeeping.
func (r *Repo) markOwn(packPath, indexPath string) {
	err := createMarker(r.getMarkerPath(packPath), indexPath)
	if errors.Is(err, fs.ErrNotExist) && os.MkdirAll(r.getMarkerDir(), 0o777) == nil {
		r.applySharedMode(r.getMarkerDir(), fs.ModePerm|fs.ModeSetgid)
		_ = createMarker(r.getMarkerPath(packPath), indexPath)
	}
}

// applySharedMode gives path the mode of the refs directory, limited to mask, if core.sharedRepository may override the umask.
// Another user's local git clone fails on an unreadable path in the object directory.
func (r *Repo) applySharedMode(path string, mask fs.FileMode) {
	if r.Config.Plain {
		return
	}
	if info, err := os.Stat(filepath.Join(r.CommonDir, "refs")); err == nil {
		_ = os.Chmod(path, info.Mode()&mask)
	}
}

// createMarker makes a file whose content does not matter. A hard link to a durable file
// costs no inode, and cannot come back from a power failure as an empty file, which looks like damage.
func createMarker(path, durablePath string) error {
	if os.Link(durablePath, path) == nil {
		return nil
	}
	return os.WriteFile(path, nil, 0o666)
}

// listNames returns a directory's names in order, and none if it cannot be read.
func listNames(path string) []string {
	dir, err := disk.OpenDir(path)
	if err != nil {
		return nil
	}
	defer dir.Close()
	names, _ := dir.Names(1 << 30)
	slices.Sort(names)
	return names
}

// listPacks returns the packs that have an index.
func (r *Repo) listPacks() (packs []pack) {
	files, markers := listNames(r.getPackDir()), listNames(r.getMarkerDir())
	contains := func(names []string, name string) bool {
		_, found := slices.BinarySearch(names, name)
		return found
	}
	for _, file := range files {
		if name, isIndex := strings.CutSuffix(file, ".idx"); isIndex && contains(files, name+".pack") {
			packs = append(packs, pack{filepath.Join(r.getPackDir(), name), contains(markers, name), contains(files, name+".keep"), contains(files, name+".mtimes")})
		}
	}
	return packs
}

// withPackIndex calls use with a pack's index, which is valid only during the call.
func (r *Repo) withPackIndex(packPath string, use func(packIndex)) error {
	mapped, err := disk.MapFile(packPath + ".idx")
	if err != nil {
		return err
	}
	defer mapped.Release()
	index, err := r.Config.Format.parsePackIndex(mapped.Data)
	if err != nil {
		return &fs.PathError{Op: "read", Path: packPath + ".idx", Err: err}
	}
	use(index)
	return nil
}

// removePack deletes one of belay's packs. The index goes first, since git finds a pack by it.
func (r *Repo) removePack(packPath string) error {
	for _, path := range []string{packPath + ".idx", packPath + ".pack", packPath + ".rev", packPath + ".keep", r.getMarkerPath(packPath)} {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// sweepMarkers deletes the markers of packs that git has repacked, and what killed writers left.
func (r *Repo) sweepMarkers() {
	for _, name := range listNames(r.getMarkerDir()) {
		packPath := filepath.Join(r.getPackDir(), name)
		marker, err := os.Lstat(r.getMarkerPath(packPath))
		if err != nil || !strings.HasPrefix(name, "pack-") || time.Since(marker.ModTime()).Abs() < abandonedAfter {
			continue
		}
		_ = os.Remove(packPath + ".keep")
		if _, err := os.Lstat(packPath + ".idx"); errors.Is(err, fs.ErrNotExist) {
			_ = r.removePack(packPath)
		}
	}
}

// dropIndexedPacks returns the packs that no multi-pack index names. Only git may delete the others.
func (r *Repo) dropIndexedPacks(packs []pack) []pack {
	paths := []string{filepath.Join(r.getPackDir(), "multi-pack-index")}
	for _, name := range listNames(paths[0] + ".d") {
		paths = append(paths, filepath.Join(paths[0]+".d", name))
	}
	for _, path := range paths {
		mapped, err := disk.MapFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil
		}
		const maxNamesEnd = 1 << 20 // The packs' names are its first chunk.
		names := mapped.Data[:min(len(mapped.Data), maxNamesEnd)]
		packs = slices.DeleteFunc(packs, func(p pack) bool { return bytes.Contains(names, []byte(filepath.Base(p.path))) })
		mapped.Release()
	}
	return packs
}
