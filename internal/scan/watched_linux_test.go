package scan_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/belay/belay/internal/watch"
)

var watchedSeeds = flag.Uint64("watched.seeds", 8, "how many seeds the watcher's random tests run")

func newWatched(t *testing.T, budget int) (*workspace, *watch.Server) {
	w, state := newWorkspace(t), t.TempDir()
	w.check(os.Mkdir(filepath.Join(state, "locks"), 0o700))
	server, err := watch.Start(t.Context(), watch.Options{StateDir: state, Root: w.root, Budget: budget, Idle: time.Minute})
	if errors.Is(err, watch.ErrUnwatchable) {
		t.Skip(err)
	}
	w.check(err)
	t.Cleanup(server.Close)
	w.changeSource = server
	return w, server
}

// trust scans until the watcher reports no directory as dirty.
func (w *workspace) trust(server *watch.Server) {
	w.t.Helper()
	for range 3 {
		w.scan(true)
		server.WaitUntilWatched()
	}
	if w.scan(true); len(w.visited) != 1 {
		w.t.Fatalf("with nothing changed, a scan still visits %q", w.visited)
	}
}

func TestWatchedScanEqualsFullScan(t *testing.T) {
	for seed := range *watchedSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w, _ := newWatched(t, []int{0, 0, 0, 12}[seed%4])
			w.changeAndScan(seed, 300)
		})
	}
}

func TestWatchedScanIsCorrectAfterConcurrentWrites(t *testing.T) {
	for seed := range *watchedSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w, _ := newWatched(t, []int{0, 0, 0, 12}[seed%4])
			for round := range uint64(15) {
				w.scanBesideWriter(seed<<8+round, 4)
			}
		})
	}
}

func TestWatchedScanToleratesCorruptCache(t *testing.T) {
	w, _ := newWatched(t, 0)
	w.damageCache()
}

func TestWatchedScanVisitsOnlyAncestorsOfChange(t *testing.T) {
	w, server := newWatched(t, 0)
	for _, path := range []string{"a/b/file", "a/c/file", "d/file"} {
		w.write(path, "old")
	}
	w.trust(server)
	w.write("a/b/file", "new")
	if reads := w.scan(true); reads != 1 || !slices.Equal(w.visited, []string{"", "a", "a/b"}) {
		t.Errorf("one change cost %d reads, and visits to %q", reads, w.visited)
	}
}

func TestChangesThatAFoldersWatchMisses(t *testing.T) {
	for name, change := range map[string]func(w *workspace, file string){
		"a write through a hard link made since": func(w *workspace, file string) {
			w.check(errors.Join(os.Link(file, w.root+"-link"), os.WriteFile(w.root+"-link", []byte("new"), 0o644)))
		},
		"a write through a mapping": func(w *workspace, file string) {
			fd, err := unix.Open(file, unix.O_RDWR, 0)
			w.check(err)
			data, err := unix.Mmap(fd, 0, 3, unix.PROT_WRITE|unix.PROT_READ, unix.MAP_SHARED)
			w.check(errors.Join(err, unix.Close(fd)))
			copy(data, "new")
			w.check(unix.Munmap(data))
		},
		"a write to a file that stays open": func(w *workspace, file string) {
			open, err := os.OpenFile(file, os.O_WRONLY, 0)
			w.check(err)
			w.t.Cleanup(func() { _ = open.Close() })
			_, err = open.WriteString("new")
			w.check(err)
		},
		"two directories exchanged": func(w *workspace, _ string) {
			w.check(unix.Renameat2(unix.AT_FDCWD, w.root+"/a", unix.AT_FDCWD, w.root+"/z", unix.RENAME_EXCHANGE))
		},
		"a directory changed while it is away": func(w *workspace, _ string) {
			w.check(errors.Join(os.Rename(w.root+"/a", w.root+"-away"), os.WriteFile(w.root+"-away/b/file", []byte("new"), 0o644)))
			w.check(os.Rename(w.root+"-away", w.root+"/a"))
		},
		"another directory at the workspace's path": func(w *workspace, _ string) {
			w.check(errors.Join(os.Mkdir(w.root+"-new", 0o755), unix.Renameat2(unix.AT_FDCWD, w.root+"-new", unix.AT_FDCWD, w.root, unix.RENAME_EXCHANGE)))
			w.write("a/b/file", "new")
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, server := newWatched(t, 0)
			w.write("a/b/file", "old")
			w.write("z/b/file", "odd")
			waitUntilNotRacy()
			w.trust(server)
			before := w.committedTree
			change(w, filepath.Join(w.root, "a/b/file"))
			if w.scan(true); w.committedTree == before {
				t.Fatal("the change left the snapshot as it was")
			}
			w.trust(server)
			w.write("a/b/file", "newer")
			w.scan(true)
		})
	}
}

func TestIgnoredFilesArePassedByUntilTheIndexOrTheBudgetSaysOtherwise(t *testing.T) {
	w, server := newWatched(t, 0)
	grow := func(path string, mib int64) {
		w.write(path, "")
		w.check(os.Truncate(filepath.Join(w.root, path), mib<<20))
	}
	w.write(".gitignore", "*.o\nout\n__pycache__")
	w.write("p/__pycache__/file", "")
	for i, path := range []string{"a/1.o", "b/2.o", "c/out/3", "d/4.o"} {
		grow(path, 16-int64(i))
	}
	w.trust(server)
	for _, change := range []func(){
		func() { grow("e/5.o", 12) },
		func() { w.tracked = tracked{"b/2.o", "p/__pycache__/file"} },
		func() { w.tracked = nil },
		func() { grow("e/5.o", 1) },
		func() { grow("c/out/6", 4) },
		func() { grow("c/out/6", 0) },
	} {
		before := w.committedTree
		change()
		if w.scan(true); w.committedTree == before {
			t.Fatal("a change left the snapshot as it was")
		}
		server.WaitUntilWatched()
		w.scan(true)
	}
	w.trust(server)
}
