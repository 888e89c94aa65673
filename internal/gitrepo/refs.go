package gitrepo

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/failpoint"
)

// Head is where HEAD stands.
type Head struct {
	// Commit is empty on a branch with no commit yet.
	Commit OID
	// Branch is a full ref name, and empty when HEAD is detached.
	Branch string
	// Merging is the other side of a merge that is under way.
	Merging OID
}

// ReadHead returns where HEAD stands now.
func (r *Repo) ReadHead() (head Head, err error) {
	if data, err := disk.ReadRegular(filepath.Join(r.GitDir, "MERGE_HEAD")); err == nil {
		first, _, _ := strings.Cut(string(data), "\n")
		head.Merging = ParseOID(first)
	}
	path := filepath.Join(r.GitDir, "HEAD")
	if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() && !r.Config.Reftable {
		data, _ := disk.ReadRegular(path)
		text := strings.TrimSpace(string(data))
		if head.Commit = ParseOID(text); head.Commit != "" {
			return head, nil
		}
		if branch, ok := strings.CutPrefix(text, "ref: refs/heads/"); ok && filepath.IsLocal(branch) {
			head.Branch = "refs/heads/" + branch
			head.Commit, err = r.ReadRef(head.Branch)
			return head, err
		}
	}
	if head.Branch, _, err = r.ask(call{args: []string{"symbolic-ref", "-q", "HEAD"}}); err != nil {
		return head, err
	}
	head.Commit, err = r.askRef("HEAD")
	return head, err
}

func (r *Repo) askRef(name string) (OID, error) {
	out, _, err := r.ask(call{args: []string{"rev-parse", "-q", "--verify", name}})
	return ParseOID(out), err
}

// ReadRef returns what a ref that all worktrees share points at, or "" if there is no such ref.
func (r *Repo) ReadRef(name string) (OID, error) {
	if r.Config.Reftable {
		return r.askRef(name)
	}
	data, err := disk.ReadRegular(filepath.Join(r.CommonDir, name))
	if oid := ParseOID(strings.TrimSuffix(string(data), "\n")); len(oid) == r.Config.Format.size() {
		return oid, nil
	}
	if !errors.Is(err, fs.ErrNotExist) {
		if err := rejectSpecialFiles(filepath.Join(r.CommonDir, name)); err != nil {
			return "", err
		}
		return r.askRef(name)
	}
	packed, err := disk.MapFile(filepath.Join(r.CommonDir, "packed-refs"))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	defer packed.Release()
	line, _, found := bytes.Cut(packed.Data, []byte(" "+name+"\n"))
	if !found {
		return "", nil
	}
	return ParseOID(string(line[bytes.LastIndexByte(line, '\n')+1:])), nil
}

// Ref is a name for a commit.
type Ref struct {
	Name   string
	Commit OID
}

// Refs lists the refs, other than symbolic ones, under any of the prefixes.
func (r *Repo) Refs(prefixes ...string) ([]Ref, error) {
	out, err := r.git(append([]string{"for-each-ref", "--format=%(objectname) %(refname) %(symref)"}, prefixes...)...)
	var refs []Ref
	for line := range strings.Lines(out) {
		if fields := strings.Split(strings.TrimSuffix(line, "\n"), " "); len(fields) == 3 && fields[2] == "" {
			refs = append(refs, Ref{fields[1], ParseOID(fields[0])})
		}
	}
	return refs, err
}

// DeleteRefs deletes all the refs or none.
func (r *Repo) DeleteRefs(refs []Ref) error {
	defer os.Remove(r.getUsageCachePath())
	return r.updateRefs(refs, func(ref Ref) string { return "delete " + ref.Name })
}

// createRefs gives a new repository its first refs. It packs them, where git would write a file for each.
func (r *Repo) createRefs(refs []Ref) error {
	if !r.writesRefFiles() {
		return r.updateRefs(refs, func(ref Ref) string { return fmt.Sprintf("create %s %s", ref.Name, ref.Commit) })
	}
	var packed []byte
	for _, ref := range refs {
		packed = fmt.Appendf(packed, "%s %s\n", ref.Commit, ref.Name)
	}
	if len(packed) == 0 { // Git's fsck objects to an empty file.
		return nil
	}
	return os.WriteFile(filepath.Join(r.CommonDir, "packed-refs"), packed, 0o666)
}

func (r *Repo) updateRefs(refs []Ref, command func(Ref) string) error {
	if len(refs) == 0 {
		return nil
	}
	if err := failpoint.At("git.ref"); err != nil {
		return err
	}
	var script []byte
	for _, ref := range refs {
		script = append(append(script, command(ref)...), '\n')
	}
	if _, err := r.run(call{args: []string{"-c", "core.logAllRefUpdates=false", "update-ref", "--stdin"}, stdin: script}); err != nil {
		return err
	}
	// Git syncs no directory, so a power failure could bring back a ref whose objects have been pruned.
	var batch disk.SyncBatch
	batch.AddDirectory(r.CommonDir)
	batch.AddDirectory(filepath.Join(r.CommonDir, "reftable"))
	for _, ref := range refs {
		for dir := path.Dir(ref.Name); dir != "."; dir = path.Dir(dir) {
			batch.AddDirectory(filepath.Join(r.CommonDir, dir))
		}
	}
	return batch.Sync()
}
