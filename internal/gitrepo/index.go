package gitrepo

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sort"
	"strings"
	"sync"
	"unsafe"

	"github.com/belay/belay/internal/disk"
)

// errForeignIndex means that only git can read the index: it is split, sparse, or of a later version.
var errForeignIndex = errors.New("the git index has a form that belay does not read")

var be = binary.BigEndian

// An index entry starts with these fields, of four bytes each; its id, flags and path follow.
const (
	atCtime = 0
	atMtime = 8
	atInode = 20
	atMode  = 24
	atSize  = 36
	atOID   = 40
)

// The bits of Entry.flags. The low half is stored right after the id, and the high half after that.
const (
	flagAssumeUnchanged = 0x8000
	flagExtended        = 0x4000
	flagStage           = 0x3000
	flagNameLength      = 0x0fff
	flagSkipWorktree    = 0x4000 << 16
	flagIntentToAdd     = 0x2000 << 16
)

// Index is a parsed index file. Parsing notes only where each entry lies, so it is quick on a large one.
type Index struct {
	format Format
	// data is the file, and paths is either the same or the paths of a version 4 file, written out in full.
	data, paths []byte
	slots       []slot
	// flagged lists the entries that are unmerged, intended, skipped or assumed unchanged.
	flagged []int
	// written is the file's mtime, against which entries are racy.
	written int64
	cached  *cachedTree
	// root keeps what has been worked out of the plain index's trees.
	root func() *Directory
	// flagDigest is worked out once.
	flagDigest func() string
}

// EmptyIndex returns an index that tracks nothing.
func EmptyIndex(format Format) *Index {
	x := &Index{format: format}
	x.flagDigest = sync.OnceValue(x.digestFlags)
	x.root = sync.OnceValue(func() *Directory {
		root := x.newRoot(nil)
		root.Tree() // From here on, reading the tree's id is safe beside any other use.
		return root
	})
	return x
}

type slot struct{ entry, path, pathLength, flags uint32 }

// Entry is one entry of the index.
type Entry struct {
	Path string
	Blob
	flags uint32
	stat  []byte
}

// Stage is zero unless the path has a conflict.
func (e Entry) Stage() int { return int(e.flags & flagStage >> 12) }

// IntentToAdd reports whether the entry came from git add -N.
func (e Entry) IntentToAdd() bool { return e.flags&flagIntentToAdd != 0 }

// SkipWorktree reports whether git is told that the file is not checked out.
func (e Entry) SkipWorktree() bool { return e.flags&flagSkipWorktree != 0 }

// AssumeUnchanged reports whether git is told not to look at the file.
func (e Entry) AssumeUnchanged() bool { return e.flags&flagAssumeUnchanged != 0 }

// IsCacheValid reports whether git would take a file with this FileStat to hold the entry's blob, without reading it.
func (x *Index) IsCacheValid(e Entry, fileStat disk.FileStat) bool {
	if e.stat == nil || e.Stage() != 0 || e.IntentToAdd() || fileStat.Size == 0 { // Git sets the size to 0 in racy entries.
		return false
	}
	nanos := func(at int) int64 { return int64(be.Uint32(e.stat[at:]))*1e9 + int64(be.Uint32(e.stat[at+4:])) }
	sameInode := fileStat.Ctime == 0 || nanos(atCtime) == fileStat.Ctime && be.Uint32(e.stat[atInode:]) == uint32(fileStat.Inode)
	return sameInode && nanos(atMtime) == fileStat.Mtime && max(fileStat.Mtime, fileStat.Ctime) < x.written && int64(be.Uint32(e.stat[atSize:])) == fileStat.Size
}

func (x *Index) path(i int) string {
	s := x.slots[i]
	return view(x.paths[s.path : s.path+s.pathLength])
}

func view(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }

func (x *Index) entry(i int) Entry {
	raw := x.data[x.slots[i].entry:]
	size := 20
	if x.format.SHA256 {
		size = 32
	}
	return Entry{x.path(i), Blob{be.Uint32(raw[atMode:]), OID(view(raw[atOID : atOID+size]))}, x.slots[i].flags, raw[:atOID]}
}

// searchNear is search for a position that is likely to be close to lo.
func (x *Index) searchNear(lo, hi int, path string) int {
	step := 4
	for ; lo+step < hi && x.path(lo+step) < path; step *= 4 {
		lo += step
	}
	return x.search(lo, min(lo+step, hi), path)
}

// search returns the first position in lo..hi whose path is not before path.
func (x *Index) search(lo, hi int, path string) int {
	return lo + sort.Search(hi-lo, func(i int) bool { return x.path(lo+i) >= path })
}

// Entries returns what the index holds for a path: one entry, or one for each side of a conflict, or none.
func (x *Index) Entries(path string) []Entry {
	var entries []Entry
	for i := x.search(0, len(x.slots), path); i < len(x.slots) && x.path(i) == path; i++ {
		entries = append(entries, x.entry(i))
	}
	return entries
}

// Tracks reports whether the index has the path.
func (x *Index) Tracks(path string) bool {
	i := x.search(0, len(x.slots), path)
	return i < len(x.slots) && x.path(i) == path
}

// TracksBelow reports whether the index has any path inside dir.
func (x *Index) TracksBelow(dir string) bool {
	i := x.search(0, len(x.slots), dir+"/")
	return i < len(x.slots) && strings.HasPrefix(x.path(i), dir+"/")
}

// FlagDigest changes whenever something does that the index's tree does not show.
func (x *Index) FlagDigest() string { return x.flagDigest() }

// Digest changes whenever anything in the index does, other than what it notes of files on the disk.
func (x *Index) Digest() string { return string(x.root().Tree()) + x.FlagDigest() }

func (x *Index) digestFlags() string {
	var summary []byte
	for _, i := range x.flagged {
		e := x.entry(i)
		summary = append(append(be.AppendUint32(be.AppendUint32(summary, e.flags), e.Mode), e.OID...), e.Path...)
	}
	return digest(view(summary))
}

func (r *Repo) loadIndex() (*Index, error) {
	file, err := r.IndexCache.open(filepath.Join(r.GitDir, "index"), r.Config.Format)
	if errors.Is(err, fs.ErrNotExist) {
		return EmptyIndex(r.Config.Format), nil
	} else if err != nil {
		return nil, err
	}
	r.release = append(r.release, file.release)
	parsed := file.parsed
	if parsed == nil {
		if parsed, err = r.translateIndex(file.Mapped); err != nil {
			return nil, err
		}
		parsed.written = file.FileStat.Mtime
	}
	return parsed, nil
}

// translateIndex has git write a plain copy of the index, and keeps that until the index changes.
func (r *Repo) translateIndex(file disk.Mapped) (*Index, error) {
	path := filepath.Join(r.scratch, "plain-index")
	key := []byte(digest(fmt.Sprintf("%v %x", file.FileStat, file.Data[max(0, len(file.Data)-32):])))
	kept, _ := disk.ReadRegular(path)
	if plain, ok := bytes.CutPrefix(kept, key); ok {
		if index, err := parseIndex(plain, r.Config.Format); err == nil {
			return index, nil
		}
	}
	args := []string{"update-index", "--no-split-index", "--index-version", "3", "--force-write-index"}
	// To git, an empty file is damage, and only a missing one is an empty index.
	plain, err := r.buildIndex(append([]byte{}, file.Data...), call{args: args})
	if err != nil {
		return nil, err
	}
	if r.exclusive {
		_ = disk.Replace(path, append(key, plain...)) // Without the cache, the next call asks again.
	}
	return parseIndex(plain, r.Config.Format)
}
