package gitrepo

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Stash is a commit shaped like one of git stash.
type Stash struct {
	Commit, Base OID
	// Untracked is its third parent, if it has one.
	Untracked OID
}

// ReadStash resolves a name to a stash-shaped commit.
func (r *Repo) ReadStash(name string) (Stash, error) {
	commit, yes, err := r.ask(call{args: []string{"rev-parse", "-q", "--verify", "--end-of-options", name + "^{commit}"}})
	if err == nil && !yes {
		err = fmt.Errorf("%s names no commit", name)
	}
	if err != nil {
		return Stash{}, err
	}
	out, err := r.git("rev-parse", commit+"^@")
	parents := append(strings.Fields(out), "")
	switch {
	case err != nil:
		return Stash{}, err
	case len(parents) == 3, len(parents) == 4:
		return Stash{ParseOID(commit), ParseOID(parents[0]), ParseOID(parents[2])}, nil
	case strings.HasPrefix(name, "refs/cline/"): // A clean tree has no stash, so Cline takes HEAD itself.
		return Stash{Commit: ParseOID(commit), Base: ParseOID(commit)}, nil
	}
	return Stash{}, fmt.Errorf("%s is not shaped like a stash, which has two or three parents", name)
}

// Files lists the files of a commit, and none for an empty id.
func (r *Repo) Files(commit OID) (map[string]Blob, error) {
	files := map[string]Blob{}
	if commit == "" {
		return files, nil
	}
	differences, err := r.diffCommits("", commit)
	for path, difference := range differences {
		files[path] = difference.New
	}
	return files, err
}

// Unlike returns the paths at which the work tree may differ from a commit.
func (r *Repo) Unlike(commit OID) (map[string]Difference, error) {
	out, err := r.git("diff-index", "--raw", "-z", "--no-renames", "--no-abbrev", commit.String(), "--")
	return parseRaw(out), err
}

// CheckOut has git write files, filters and all, into a temporary directory, and calls use with that.
func (r *Repo) CheckOut(files map[string]Blob, use func(dir string) error) error {
	var entries []string
	for _, path := range slices.Sorted(maps.Keys(files)) {
		entries = append(entries, indexInfo(path, files[path], 0))
	}
	return r.withTempIndex(nil, func(index string) error {
		dir := filepath.Join(filepath.Dir(index), "files")
		if err := os.Mkdir(dir, 0o700); err != nil {
			return err
		}
		for _, c := range []call{
			{args: []string{"update-index", "-z", "--index-info"}, stdin: joinZ(entries), index: index},
			{args: []string{"checkout-index", "--all", "--prefix=" + dir + "/"}, index: index},
		} {
			if _, err := r.run(c); err != nil {
				return err
			}
		}
		return use(dir)
	})
}
