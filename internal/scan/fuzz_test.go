//go:build unix

package scan_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/scan"
)

func FuzzDamageToTheCacheChangesNoResult(f *testing.F) {
	for _, at := range []uint16{0, 16, 24, 60, 180, 300, 700} {
		f.Add(at, []byte{0xff, 0, 1}, at == 300)
	}
	root := f.TempDir()
	var sound []byte
	var tree object.Hash
	f.Fuzz(func(t *testing.T, at uint16, damage []byte, truncate bool) {
		w := &workspace{t: t, root: root, cache: filepath.Join(t.TempDir(), "cache")}
		if sound == nil {
			for _, path := range []string{"a", "d/b", "d/e/c", ".gitignore"} {
				w.write(path, "b\n")
			}
			waitUntilNotRacy()
			w.scan(true)
			data, err := os.ReadFile(w.cache)
			w.check(err)
			sound, tree = data, w.committedTree
		}
		data, start := slices.Clone(sound), int(at)%len(sound)
		if copy(data[start:], damage); truncate {
			data = data[:start]
		}
		w.check(os.WriteFile(w.cache, data, 0o600))
		w.run(&w.store, scan.OpenCache("", object.Hash{}), nil)
		w.committedTree = tree
		w.scan(true)
		w.scan(true)
	})
}
