package gitrepo

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/parallel"
)

// FindDamagedLoose returns the loose objects that are empty or fail their hash.
func (r *Repo) FindDamagedLoose() ([]OID, error) {
	var all, damaged []OID
	r.walkLoose(func(string) bool { return true }, func(oid OID, _ string) bool {
		all = append(all, oid)
		return true
	})
	var mu sync.Mutex
	err := parallel.Each(r.ctx, all, func(_ int, oid OID) error {
		_, err := r.Config.Format.openLoose(getLoosePath(r.getObjectDir(), oid), oid)
		if errors.Is(err, errDamagedObject) {
			mu.Lock()
			defer mu.Unlock()
			damaged = append(damaged, oid)
		} else if !errors.Is(err, fs.ErrNotExist) { // Git may have packed it since.
			return err
		}
		return nil
	})
	return damaged, err
}

// RemoveLoose deletes a damaged loose object's file.
func (r *Repo) RemoveLoose(oid OID) error { return os.Remove(getLoosePath(r.getObjectDir(), oid)) }

// FindDamagedPacks returns the names of belay's packs that fail their checksum, or whose index does.
func (r *Repo) FindDamagedPacks() (names []string) {
	for _, p := range r.listOwnPacks() {
		if r.failsChecksum(p.path+".pack") || r.failsChecksum(p.path+".idx") {
			names = append(names, filepath.Base(p.path))
		}
	}
	return names
}

// failsChecksum reports whether a readable file does not end with the hash of the rest.
func (r *Repo) failsChecksum(path string) bool {
	mapped, err := disk.MapFile(path)
	if err != nil {
		return false
	}
	defer mapped.Release()
	digest := r.Config.Format.newHash()
	end := max(len(mapped.Data)-digest.Size(), 0)
	digest.Write(mapped.Data[:end])
	return !bytes.Equal(digest.Sum(nil), mapped.Data[end:])
}

// SalvagePack replaces a damaged pack with loose copies of the objects that can still be read from it.
func (r *Repo) SalvagePack(name string) error {
	packPath := filepath.Join(r.getPackDir(), name)
	data, err := disk.ReadRegular(packPath + ".pack")
	if err != nil {
		return err
	}
	if err := os.Remove(packPath + ".idx"); err != nil { // Git unpacks only what the repository lacks.
		return err
	}
	_, err = r.run(call{args: []string{"unpack-objects", "-q", "-r"}, stdin: data})
	if failure, ok := errors.AsType[*Error](err); err != nil && (!ok || failure.Code < 0) { // It exits with an error after the damage.
		return err
	}
	return r.removePack(packPath)
}

// FindBrokenRefs returns the names of belay's refs that hold no id, or that reach an object which the repository lacks.
func (r *Repo) FindBrokenRefs() ([]string, error) {
	refs, err := r.listRawRefs()
	if err != nil {
		return nil, err
	}
	return r.selectBrokenRefs(refs)
}

// selectBrokenRefs bisects refs, so a repository without damage costs one git process.
func (r *Repo) selectBrokenRefs(refs []Ref) ([]string, error) {
	complete, err := r.areComplete(refs)
	if complete || err != nil {
		return nil, err
	}
	if len(refs) == 1 {
		return []string{refs[0].Name}, nil
	}
	first, err := r.selectBrokenRefs(refs[:len(refs)/2])
	if err != nil {
		return nil, err
	}
	second, err := r.selectBrokenRefs(refs[len(refs)/2:])
	return append(first, second...), err
}

// areComplete reports whether the repository has all that the stashes at refs add to their bases, and those bases.
func (r *Repo) areComplete(refs []Ref) (bool, error) {
	var revisions []byte
	for _, ref := range refs {
		if ref.Commit == "" {
			return false, nil
		}
		revisions = fmt.Appendf(revisions, "%s\n^%[1]s^1\n", ref.Commit)
	}
	if len(refs) == 0 {
		return true, nil
	}
	_, err := r.run(call{args: []string{"rev-list", "--objects", "--quiet", "--missing=allow-promisor", "--stdin"}, stdin: revisions, exact: true})
	if failure, ok := errors.AsType[*Error](err); ok && failure.Code > 0 {
		return false, nil
	}
	return err == nil, err
}

// listRawRefs lists belay's refs as they are stored. Git would pass over a broken one, or fail on it.
func (r *Repo) listRawRefs() ([]Ref, error) {
	if r.Config.Reftable {
		return r.Refs(refNamespace)
	}
	var refs []Ref
	isLoose := map[string]bool{}
	err := fs.WalkDir(os.DirFS(r.CommonDir), strings.TrimSuffix(refNamespace, "/"), func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || strings.HasSuffix(name, ".lock") {
			return ignoreMissing(err)
		}
		data, err := disk.ReadRegular(filepath.Join(r.CommonDir, name))
		if err == nil && !bytes.HasPrefix(data, []byte("ref:")) {
			refs, isLoose[name] = append(refs, Ref{name, ParseOID(string(bytes.TrimSpace(data)))}), true
		}
		return ignoreMissing(err)
	})
	if err != nil {
		return nil, err
	}
	packed, err := disk.ReadRegular(filepath.Join(r.CommonDir, "packed-refs"))
	for line := range strings.Lines(string(packed)) {
		if oid, name, _ := strings.Cut(strings.TrimSpace(line), " "); strings.HasPrefix(name, refNamespace) && !isLoose[name] {
			refs = append(refs, Ref{name, ParseOID(oid)})
		}
	}
	return refs, ignoreMissing(err)
}

func ignoreMissing(err error) error {
	if disk.IsMissing(err) {
		return nil
	}
	return err
}

// DeleteBrokenRefs deletes refs that FindBrokenRefs returned.
func (r *Repo) DeleteBrokenRefs(names []string) error {
	var refs []Ref
	for _, name := range names {
		if err := ignoreMissing(os.Remove(filepath.Join(r.CommonDir, name))); err != nil { // Git refuses to delete a ref that it cannot parse.
			return err
		}
		refs = append(refs, Ref{Name: name})
	}
	return r.DeleteRefs(refs)
}

// FindMissing returns the trees and blobs that the user's refs or index need and the repository lacks.
func (r *Repo) FindMissing() ([]OID, error) {
	args := []string{"rev-list", "--objects", "--quiet", "--missing=print", "--ignore-missing", "--exclude=" + refNamespace + "*", "--all"}
	out, err := r.run(call{args: args, exact: true})
	if err != nil {
		return nil, err
	}
	index, err := r.Index()
	if err != nil {
		return nil, err
	}
	var indexed []OID
	for i := range index.slots {
		if entry := index.entry(i); entry.Mode != ModeSubmodule && !entry.IntentToAdd() && !entry.SkipWorktree() {
			indexed = append(indexed, entry.OID)
		}
	}
	missing, err := r.selectMissing(indexed)
	return slices.Concat(parseOIDs(string(out)), missing), err
}

// selectMissing returns those of the objects that the repository lacks.
func (r *Repo) selectMissing(oids []OID) (missing []OID, err error) {
	out, err := r.run(call{args: []string{"cat-file", "--batch-check=", "--buffer"}, stdin: joinOIDs(oids), exact: true})
	for line := range strings.Lines(string(out)) {
		if name, isMissing := strings.CutSuffix(line, " missing\n"); isMissing {
			missing = append(missing, ParseOID(name))
		}
	}
	return missing, err
}

// HashIndexTrees returns every tree that a commit of the index would have, whatever the index has cached.
func (r *Repo) HashIndexTrees() ([]Named, error) {
	index, err := r.Index()
	if err != nil {
		return nil, err
	}
	root := index.PrivateRoot()
	root.cached = nil
	root.Tree()
	return root.Unwritten(), nil
}

// ConvertIndexed returns the blobs that the repository lacks and git add would now make of the tracked files whose indexed blob is needed.
func (r *Repo) ConvertIndexed(isNeeded func(OID) bool) ([]Named, error) {
	index, err := r.Index()
	if err != nil {
		return nil, err
	}
	var paths []string
	for i := range index.slots {
		if entry := index.entry(i); isNeeded(entry.OID) {
			paths = append(paths, entry.Path)
		}
	}
	if len(paths) == 0 {
		return nil, nil
	}
	writer := r.NewWriter()
	_, err = writer.Convert(paths)
	return writer.queue, err
}
