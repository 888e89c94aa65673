package snapshot

import (
	"context"
	"io"
	"path/filepath"
	"sync"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/parallel"
	"github.com/belay/belay/internal/scan"
)

// FindDamagedCopies reads the content of each entry from pool, and returns the paths of those that are corrupt or missing.
func FindDamagedCopies(ctx context.Context, pool *object.Pool, entries object.Edits) ([]string, error) {
	pathsByHash := map[object.Hash][]string{}
	var hashes []object.Hash
	for path, entry := range entries {
		if !entry.HasContent() {
			continue
		}
		if pathsByHash[entry.Hash] == nil {
			hashes = append(hashes, entry.Hash)
		}
		pathsByHash[entry.Hash] = append(pathsByHash[entry.Hash], path)
	}
	var mu sync.Mutex
	var damaged []string
	err := parallel.Each(ctx, hashes, func(_ int, hash object.Hash) error {
		err := pool.Copy(io.Discard, hash)
		if !object.IsDamage(err) {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		damaged = append(damaged, pathsByHash[hash]...)
		return nil
	})
	return damaged, err
}

// SaveFiles reads the files and links at paths into pool, bypassing the stat cache.
func (d Directory) SaveFiles(pool *object.Pool, paths []string) error {
	root, err := disk.OpenDir(d.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	in := &inspector{root: root}
	for _, path := range paths {
		if parent, _ := object.Split(path); !in.isDirectory(parent) {
			continue
		}
		if _, err := scan.Save(root, path, pool); err != nil {
			return err
		}
	}
	return nil
}

// CountOtherLinks returns, for each file that plan replaces and that has other hard links, how many it has.
func (d Directory) CountOtherLinks(plan []object.Change) map[string]int64 {
	counts := map[string]int64{}
	for _, step := range plan {
		if step.Old.Kind != object.File || !step.New.HasContent() {
			continue
		}
		if inode, err := disk.ReadInode(filepath.Join(d.Root, step.Path)); err == nil && inode.LinkCount > 1 {
			counts[step.Path] = inode.LinkCount - 1
		}
	}
	return counts
}
