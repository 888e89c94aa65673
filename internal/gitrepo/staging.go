package gitrepo

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/belay/belay/internal/disk"
)

// Difference is a path's state on two sides.
type Difference struct{ Old, New Blob }

// parseRaw reads the output of git's --raw -z.
func parseRaw(out string) map[string]Difference {
	differences := map[string]Difference{}
	for pair := range slices.Chunk(splitZ(out), 2) {
		fields := strings.Fields(strings.TrimPrefix(pair[0], ":"))
		if len(fields) < 4 || len(pair) < 2 {
			continue
		}
		differences[pair[1]] = Difference{parseBlob(fields[0], fields[2]), parseBlob(fields[1], fields[3])}
	}
	return differences
}

func parseBlob(mode, oid string) Blob {
	bits, _ := strconv.ParseUint(mode, 8, 32)
	return Blob{uint32(bits), ParseOID(oid)}
}

// Staged returns the paths at which the index differs from HEAD, each with what HEAD has there.
func (r *Repo) Staged() (map[string]Blob, error) {
	index, err := r.Index()
	if err != nil {
		return nil, err
	}
	staged := map[string]Blob{}
	if r.head.Commit == "" {
		for i := range index.slots {
			staged[strings.Clone(index.path(i))] = Blob{}
		}
		return staged, nil
	}
	// Git gets a copy, because the index itself may have changed since it was read.
	err = r.withTempIndex(index.data, func(temp string) error {
		args := []string{"diff-index", "--cached", "--raw", "-z", "--no-renames", "--no-abbrev", "--ignore-submodules=none", r.head.Commit.String(), "--"}
		out, err := r.run(call{args: args, index: temp})
		for path, difference := range parseRaw(string(out)) {
			staged[path] = difference.Old
		}
		return err
	})
	return staged, err
}

// Staging is what the index is to hold for one path. The zero Staging removes the path.
type Staging struct {
	// Stages holds the entry at 0, or a conflict's base, ours and theirs at 1 to 3.
	Stages      [4]Blob
	IntentToAdd bool
}

// Stage changes the index, under git's own lock. The blobs must be in the repository.
// A path that git is told to skip, or to assume unchanged, stays so.
func (r *Repo) Stage(paths map[string]Staging) error {
	index, err := r.Index()
	if err != nil {
		return err
	}
	var removals, additions, intended []string
	var replaced []Entry
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		removals = append(removals, fmt.Sprintf("0 %0*d\t%s", 2*r.Config.Format.size(), 0, path))
		for stage, blob := range paths[path].Stages {
			if blob.Mode != 0 {
				additions = append(additions, indexInfo(path, blob, stage))
			}
		}
		if paths[path].Stages[0].Mode != 0 {
			replaced = append(replaced, index.Entries(path)...)
		}
		if _, err := os.Lstat(filepath.Join(r.RootDir, path)); err == nil && paths[path].IntentToAdd {
			intended = append(intended, ":(literal)"+path)
		}
	}
	err = r.writeIndex(call{args: []string{"update-index", "-z", "--index-info"}, stdin: joinZ(append(removals, additions...))})
	if err == nil {
		err = r.flagLike(replaced)
	}
	if err != nil || len(intended) == 0 {
		return err
	}
	return r.writeIndex(call{args: []string{"-c", "index.sparse=false", "add", "-N", "-f", "--sparse", "--pathspec-from-file=-", "--pathspec-file-nul"}, stdin: joinZ(intended)})
}

// flagLike sets the skip-worktree and assume-unchanged flags of the entries on their paths.
func (r *Repo) flagLike(entries []Entry) error {
	for flag, isSet := range map[string]func(Entry) bool{"--skip-worktree": Entry.SkipWorktree, "--assume-unchanged": Entry.AssumeUnchanged} {
		var paths []string
		for _, entry := range entries {
			if isSet(entry) {
				paths = append(paths, entry.Path)
			}
		}
		if len(paths) == 0 {
			continue
		}
		if err := r.writeIndex(call{args: []string{"update-index", flag, "-z", "--stdin"}, stdin: joinZ(paths)}); err != nil {
			return err
		}
	}
	return nil
}

func indexInfo(path string, blob Blob, stage int) string {
	return fmt.Sprintf("%o %s %d\t%s", blob.Mode, blob.OID, stage, path)
}

// writeIndex waits a moment for another git process to let go of the index. The new index is durable on return.
func (r *Repo) writeIndex(c call) error {
	// By default git renames the index, and any object that it adds, before their data is on the disk.
	c.args = append([]string{"-c", "core.fsync=index,loose-object", "-c", "core.fsyncMethod=fsync"}, c.args...)
	for pause := 10 * time.Millisecond; ; pause *= 2 {
		_, err := r.run(c)
		if err == nil {
			return r.syncIndex()
		}
		if failure, ok := errors.AsType[*Error](err); !ok || !strings.Contains(failure.Message, "index.lock") || pause > time.Second/2 {
			return err
		}
		time.Sleep(pause)
	}
}

// syncIndex syncs the index's name, and its data too, since git before 2.36 ignores core.fsync.
func (r *Repo) syncIndex() error {
	var batch disk.SyncBatch
	defer batch.Close()
	if err := batch.AddPath(filepath.Join(r.GitDir, "index")); err != nil && !disk.IsMissing(err) {
		return err
	}
	batch.AddDirectory(r.GitDir)
	return batch.Sync()
}

// bearingOn describes the entries that git consults as it adds paths. It leaves CRLF alone in a file
// whose indexed version has it, and reads an attributes file that is not on the disk from the index.
func (x *Index) bearingOn(paths []string) (infos []string) {
	consulted := map[string]bool{}
	for _, path := range paths {
		consulted[path] = true
		for end := len(path); end >= 0; {
			end = strings.LastIndexByte(path[:end], '/')
			consulted[path[:end+1]+".gitattributes"] = true
		}
	}
	for _, path := range slices.Sorted(maps.Keys(consulted)) {
		for _, entry := range x.Entries(path) {
			infos = append(infos, indexInfo(path, entry.Blob, entry.Stage()))
		}
	}
	return infos
}
