package gitrepo

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// Convert queues the files at paths as git add would store them, filters and all, and returns their blobs.
// A file that has vanished has none. What an earlier call queued must have been prepared.
func (w *Writer) Convert(paths []string) (map[string]OID, error) {
	quarantine, err := w.repo.makeQuarantine()
	if err != nil {
		return nil, fmt.Errorf("make a temporary object directory: %w", err)
	}
	blobs, err := w.repo.convertInto(quarantine, paths)
	if err != nil {
		return nil, err
	}
	hadEmptyObject := false
	for _, oid := range blobs {
		hadEmptyObject = w.repo.removeIfEmpty(oid) || hadEmptyObject
	}
	if hadEmptyObject {
		if blobs, err = w.repo.convertInto(quarantine, paths); err != nil {
			return nil, err
		}
	}
	for _, oid := range blobs {
		blob, err := w.repo.Config.Format.openLoose(getLoosePath(quarantine, oid), oid)
		switch {
		case err == nil:
			w.WriteAs(oid, blob)
		case !errors.Is(err, fs.ErrNotExist):
			return nil, err
		default: // The repository has it. If it is loose, git may not have synced it.
			if path := getLoosePath(w.repo.getObjectDir(), oid); w.barrier.AddPath(path) == nil {
				w.barrier.AddDirectory(filepath.Dir(path))
			}
		}
	}
	return blobs, nil
}

// makeQuarantine returns a private object directory that also sees the repository's objects, and lasts until Close.
func (r *Repo) makeQuarantine() (string, error) {
	dir := filepath.Join(r.scratch, "objects")
	if err := os.RemoveAll(dir); err != nil { // The name is fixed, so this clears what a killed process left.
		return "", err
	}
	r.release = append(r.release, func() { _ = os.RemoveAll(dir) })
	if err := os.MkdirAll(filepath.Join(dir, "info"), 0o700); err != nil {
		return "", err
	}
	return dir, os.WriteFile(filepath.Join(dir, "info", "alternates"), []byte(r.getObjectDir()+"\n"), 0o600)
}

func (r *Repo) convertInto(objectDir string, paths []string) (map[string]OID, error) {
	index, err := r.Index()
	if err != nil {
		return nil, err
	}
	seed := call{args: []string{"update-index", "-z", "--index-info"}, stdin: joinZ(index.bearingOn(paths))}
	args := []string{
		"-c", "core.safecrlf=false", "-c", "core.ignoreStat=false", "-c", "core.fsync=none", "-c", "core.looseCompression=0",
		"-c", "core.bigFileThreshold=4095m", // Git would write a larger file to a pack.
		"update-index", "--add", "--remove", "--replace", "--force-write-index", "-z", "--stdin",
	}
	data, err := r.buildIndex(nil, seed, call{args: args, stdin: joinZ(paths), objectDir: objectDir})
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(listNames(filepath.Join(objectDir, "pack")), func(name string) bool { return filepath.Ext(name) == ".pack" }) {
		return nil, errors.New("a file of 4 GiB or more cannot be published")
	}
	converted, err := parseIndex(data, r.Config.Format)
	if err != nil {
		return nil, err
	}
	blobs := map[string]OID{}
	for _, path := range paths {
		for _, entry := range converted.Entries(path) {
			blobs[path] = entry.OID
		}
	}
	return blobs, nil
}
