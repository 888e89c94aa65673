//go:build unix

package scan_test

import (
	"errors"
	"fmt"
	"hash/crc64"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/scan"
)

type memory struct{ sync.Map }

func (m *memory) Has(hash object.Hash) (bool, error) {
	_, ok := m.Load(hash)
	return ok, nil
}

func (m *memory) Get(hash object.Hash) ([]byte, error) {
	if packed, ok := m.Load(hash); ok {
		return packed.([]byte), nil
	}
	return nil, object.ErrMissing
}

func (m *memory) Put(hash object.Hash, packed []byte) error {
	m.Store(hash, packed)
	return nil
}

type tracked []string

func (t tracked) Tracks(path string) bool { return slices.Contains(t, path) }

func (t tracked) TracksBelow(dir string) bool {
	return slices.ContainsFunc(t, func(path string) bool { return strings.HasPrefix(path, dir+"/") })
}

func (tracked) HiddenRules(string) (object.Hash, func() ([]byte, error)) { return object.Hash{}, nil }

func (t tracked) Key() uint64 { return crc64.Checksum(fmt.Append(nil, t), crc64.MakeTable(crc64.ISO)) }

func (tracked) HiddenRulesKey() uint64 { return 0 }

// workspace is a directory with a cache and a store.
type workspace struct {
	t             *testing.T
	root, cache   string
	rules         scan.Rules
	changeSource  scan.ChangeSource
	tracked       tracked
	store         memory
	committedTree object.Hash
	// visited lists the directories that the last scan looked at.
	visited []string
}

func newWorkspace(t *testing.T) *workspace {
	t.Parallel()
	return &workspace{t: t, root: t.TempDir(), cache: filepath.Join(t.TempDir(), "cache")}
}

func (w *workspace) check(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *workspace) write(path, content string) {
	w.t.Helper()
	path = filepath.Join(w.root, path)
	w.check(errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o644)))
}

// waitUntilNotRacy waits until no FileStat is racy, so that the cache is valid for all that the next scan sees.
func waitUntilNotRacy() { time.Sleep(25 * time.Millisecond) }

func (w *workspace) run(store *memory, cache *scan.Cache, changeSource scan.ChangeSource) (result scan.Result, reads int64) {
	w.t.Helper()
	var count atomic.Int64
	result, err := scan.Run(w.t.Context(), scan.Request{
		Root: w.root, Rules: w.rules, Tracker: w.tracked, Cache: cache, ChangeSource: changeSource, Pool: object.NewPool(store), Progress: func(_, _ int64) { count.Add(1) },
	})
	w.check(err)
	return result, count.Load()
}

// scan runs a cached scan, which must equal one without a cache and be whole in the store, and counts the files that it read.
// Unless it commits, its objects are dropped and only its cache stays, as after a kill.
func (w *workspace) scan(commit bool) (reads int64) {
	w.t.Helper()
	store := &w.store
	if !commit {
		store = &memory{}
	}
	cache := scan.OpenCache(w.cache, w.committedTree)
	defer cache.Close()
	got, reads := w.run(store, cache, w.changeSource)
	w.check(cache.Save(got, w.changeSource))
	expected, _ := w.run(&memory{}, scan.OpenCache("", object.Hash{}), nil)
	if got.Tree != expected.Tree || got.Rules != expected.Rules || got.Names != expected.Names || !slices.Equal(got.Skipped, expected.Skipped) {
		w.t.Fatalf("with the cache: %.8s, leaving out %v; without: %.8s, leaving out %v", got.Tree, got.Skipped, expected.Tree, expected.Skipped)
	}
	if w.visited = got.Visited; commit {
		w.committedTree = got.Tree
		marker := object.NewMarker(object.NewPool(store))
		marker.OnMark = func(hash object.Hash) {
			_, err := store.Get(hash)
			w.check(err)
		}
		w.check(marker.Tree(got.Tree))
	}
	return reads
}

// change does something at random. Much of it fails, for a file where a directory is needed for one, and that is as good.
func (w *workspace) change(random *rand.Rand) {
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	somePath := func() string {
		return filepath.Join(pick("", "a", "a/b", "b", "vendor", "node_modules"), pick("a", "b", "x", "x.log", ".git"))
	}
	path, rule := filepath.Join(w.root, somePath()), pick("", "a", "/b/", "*.log", "!x.log", "vendor", "a/b/x", "*")
	_ = os.MkdirAll(filepath.Dir(path), 0o755)
	switch random.IntN(13) {
	case 0:
		_ = os.RemoveAll(path)
	case 1:
		_ = os.Rename(path, filepath.Join(w.root, somePath()))
	case 2:
		_ = os.Symlink(pick("x", "y"), path)
	case 3:
		_ = os.Link(path, filepath.Join(w.root, somePath()))
	case 4:
		_ = os.Chmod(path, os.FileMode(0o700+random.IntN(8)))
	case 5, 6:
		_ = os.WriteFile(filepath.Join(filepath.Dir(path), ".gitignore"), []byte(rule), 0o644)
	case 7:
		w.tracked = tracked{somePath(), somePath()}
	case 8:
		w.rules = scan.Rules{Ignore: []byte(rule), Include: []string{pick("", "vendor/x", "*.log")}, Exclude: []string{pick("", "", "x")}}
	case 9: // A write through a link that is there only for that.
		if link := w.root + "-link"; os.Link(path, link) == nil {
			if info, err := os.Lstat(link); err == nil && info.Mode().IsRegular() {
				_ = os.WriteFile(link, []byte{byte(random.IntN(256))}, 0o644)
			}
			_ = os.Remove(link)
		}
	default:
		_ = os.WriteFile(path, []byte{byte(random.IntN(256))}, 0o644)
		_ = os.Chtimes(path, time.Unix(1e9, 0), time.Unix(1e9, 0))
	}
}

func TestCachedScanEqualsUncachedScan(t *testing.T) {
	for seed := range uint64(6) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			newWorkspace(t).changeAndScan(seed, 60)
		})
	}
}

func (w *workspace) changeAndScan(seed uint64, rounds int) {
	random := rand.New(rand.NewPCG(seed, 0))
	for range rounds {
		for range random.IntN(6) {
			w.change(random)
		}
		if w.changeSource == nil && random.IntN(3) == 0 {
			waitUntilNotRacy()
		}
		w.scan(random.IntN(5) > 0)
	}
}

func TestOnlyChangedFilesAreReadAndTheCacheStaysSmall(t *testing.T) {
	const files, turns = 300, 30
	w := newWorkspace(t)
	for i := range files {
		w.write(fmt.Sprintf("%s/%0100d", []string{"busy", "quiet/deep"}[i%2], i), "")
	}
	waitUntilNotRacy()
	w.scan(true)
	var reads int64
	for turn := range turns {
		w.write("busy/file", fmt.Sprint(turn))
		reads += w.scan(true)
	}
	info, err := os.Stat(w.cache)
	if w.check(err); reads >= turns+files || info.Size() > 450<<10 {
		t.Errorf("%d changes cost %d reads, and left a cache of %d bytes", turns, reads, info.Size())
	}
}

func TestScanToleratesCorruptOrStaleCache(t *testing.T) { newWorkspace(t).damageCache() }

func (w *workspace) damageCache() {
	random := rand.New(rand.NewPCG(1, 1))
	for range 60 {
		w.change(random)
	}
	waitUntilNotRacy()
	w.scan(true)
	stale, err := os.ReadFile(w.cache)
	w.check(err)
	for round := range 200 {
		data, err := os.ReadFile(w.cache)
		w.check(err)
		switch at := random.IntN(len(data)); round % 8 {
		case 0:
			data = data[:at]
		case 1:
			w.change(random)
			data = stale
		case 2:
			data[at%176] ^= 1 << random.IntN(8)
		default:
			data[at] ^= 1 << random.IntN(8)
		}
		w.check(errors.Join(os.Remove(w.cache), os.WriteFile(w.cache, data, 0o600)))
		w.scan(true)
	}
}

func TestFilesThatChangeDuringAScanAreRightAtTheNext(t *testing.T) {
	newWorkspace(t).scanBesideWriter(1, 200)
}

func (w *workspace) scanBesideWriter(seed uint64, scans int) {
	var stop atomic.Bool
	var writer sync.WaitGroup
	defer stop.Store(true)
	writer.Go(func() {
		other, random := &workspace{root: w.root}, rand.New(rand.NewPCG(seed, 1))
		for !stop.Load() {
			other.change(random)
		}
	})
	for range scans {
		cache := scan.OpenCache(w.cache, w.committedTree)
		result, _ := w.run(&w.store, cache, w.changeSource)
		w.check(cache.Save(result, w.changeSource))
		w.committedTree = result.Tree
		cache.Close()
	}
	stop.Store(true)
	writer.Wait()
	w.scan(true)
}
