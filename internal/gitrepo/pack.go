package gitrepo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// maxListing bounds the list of a commit's paths, which a few small trees can make endless.
const maxListing = 256 << 20

// Part is one of the objects that a commit consists of. Path is empty for the commit and its root tree.
type Part struct {
	Kind, Path string
	OID        OID
	// Absent says that the repository lacks it, as a partial clone may. Asking git for it would start a fetch.
	Absent bool
}

// Parts lists a commit, its trees and its blobs, without its history or its submodules.
func (r *Repo) Parts(commit OID) ([]Part, error) {
	named, err := r.run(call{args: []string{"rev-parse", "--verify", commit.String() + "^{tree}"}, exact: true})
	if err != nil {
		return nil, err
	}
	rootTree := strings.TrimSpace(string(named))
	list := r.command(call{args: []string{"ls-tree", "-r", "-t", "-z", "--full-tree", rootTree}, exact: true})
	pipe, err := list.StdoutPipe()
	if err = cmp.Or(err, list.Start()); err != nil {
		return nil, err
	}
	out, err := io.ReadAll(io.LimitReader(pipe, maxListing))
	if err = errors.Join(err, pipe.Close(), list.Wait()); err != nil {
		return nil, fmt.Errorf("commit %.10s is damaged, or has too many paths: %w", commit.String(), err)
	}
	missing, err := r.run(call{args: []string{"rev-list", "--objects", "--no-walk", "--quiet", "--missing=print", commit.String()}, exact: true})
	absent := map[OID]bool{}
	for _, oid := range parseOIDs(string(missing)) {
		absent[oid] = true
	}
	parts := []Part{{Kind: "commit", OID: commit}, {Kind: "tree", OID: ParseOID(rootTree)}}
	for _, line := range splitZ(string(out)) {
		about, path, _ := strings.Cut(line, "\t")
		if fields := strings.Fields(about); len(fields) == 3 && fields[1] != "commit" {
			parts = append(parts, Part{fields[1], path, ParseOID(fields[2]), absent[ParseOID(fields[2])]})
		}
	}
	return parts, err
}

// InitShallow makes dir a repository with HEAD and the index at head, from that commit's objects alone.
// It writes no file outside .git. The paths of blobs that are not among the objects are set to be
// skipped, as in a sparse partial clone, so git neither misses them nor drops them from later commits.
func InitShallow(ctx context.Context, dir string, head Head, objects []Object) error {
	r := &Repo{Location: getDefaultLocation(dir), ctx: ctx}
	r.Config.Format.SHA256 = len(head.Commit) > Format{}.size()
	format := "--object-format=sha1"
	if r.Config.Format.SHA256 {
		format = "--object-format=sha256"
	}
	if _, err := r.git("-c", "init.defaultRefFormat=files", "init", "-q", "--template=", format); err != nil {
		return err
	}
	if head.Commit == "" {
		return r.setHead(head)
	}
	unnamed := make([]Named, len(objects))
	for i, o := range objects {
		unnamed[i].Object = o
	}
	if _, err := r.addPack(unnamed, "--promisor"); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(r.GitDir, "shallow"), []byte(head.Commit.String()+"\n"), 0o666); err != nil {
		return err
	}
	absent, err := r.absentPaths(head.Commit)
	if err == nil {
		err = r.setHead(head)
	}
	if err != nil || len(absent) == 0 {
		return err
	}
	if _, err := r.git("config", "remote.left-behind.promisor", "true"); err != nil {
		return err
	}
	if _, err := r.git("config", "remote.left-behind.url", os.DevNull); err != nil {
		return err
	}
	_, err = r.run(call{args: []string{"update-index", "--skip-worktree", "-z", "--stdin"}, stdin: joinZ(absent)})
	return err
}

func (r *Repo) absentPaths(commit OID) (paths []string, err error) {
	parts, err := r.Parts(commit)
	for _, part := range parts {
		if part.Absent {
			paths = append(paths, part.Path)
		}
	}
	return paths, err
}

// addPack has git index-pack take in the objects, working out their ids for itself, and returns the pack's checksum.
func (r *Repo) addPack(objects []Named, flag string) (OID, error) {
	index := r.command(call{args: []string{"index-pack", "--stdin", flag}})
	var stderr strings.Builder
	index.Stdin, index.Stderr = nil, &stderr
	pipe, err := index.StdinPipe()
	if err = cmp.Or(err, index.Start()); err != nil {
		return "", err
	}
	_, checksum, written := r.Config.Format.writePack(pipe, objects)
	written = errors.Join(written, pipe.Close())
	if err := index.Wait(); err != nil {
		return "", errors.Join(written, &Error{"index-pack", index.ProcessState.ExitCode(), complaint(stderr.String())})
	}
	return checksum, written
}
