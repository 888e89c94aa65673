package snapshot

import (
	"os"
	"path/filepath"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/scan"
)

// FindCachedTree rebuilds an encoded tree from the stat cache of any workspace. cacheRoot is the parent of every Directory.CacheDir.
func FindCachedTree(cacheRoot string, hash object.Hash) (encoded []byte, found bool) {
	if hash == object.Sum(nil) {
		return nil, true
	}
	workspaces, _ := os.ReadDir(cacheRoot) // A cache that cannot be read has no tree.
	for _, workspace := range workspaces {
		if encoded, found = scan.FindCachedTree(filepath.Join(cacheRoot, workspace.Name(), "stat-cache"), hash); found {
			return encoded, true
		}
	}
	return nil, false
}
