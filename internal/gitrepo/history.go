package gitrepo

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/belay/belay/internal/object"
)

// Descends reports whether commit is ancestor or follows from it. An ancestor that the repository has lost is none.
func (r *Repo) Descends(commit, ancestor OID) (bool, error) {
	if commit == ancestor || ancestor == "" {
		return true, nil
	}
	if exists, err := r.HasCommit(ancestor); !exists || commit == "" {
		return false, err
	}
	_, yes, err := r.ask(call{args: []string{"merge-base", "--is-ancestor", ancestor.String(), commit.String()}})
	return yes, err
}

// HasCommit reports whether the repository still holds a commit.
func (r *Repo) HasCommit(commit OID) (bool, error) {
	found, err := r.askRef(commit.String() + "^{commit}")
	return found != "", err
}

// ErrNoReflog means that HEAD moved, and the repository does not say how.
var ErrNoReflog = errors.New("the reflog does not explain how HEAD moved")

// Imported returns what pulls, merges, rebases and branch switches changed while HEAD moved from the given state to the current one.
// Commits, resets and cherry-picks do not count: they are the doing of whoever ran them.
//
// With ErrNoReflog it returns all that differs between the two commits.
func (r *Repo) Imported(from Head) (map[string]Difference, error) {
	if from.Commit == r.head.Commit || r.head.Commit == "" {
		return nil, nil
	}
	log, err := r.git("log", "--walk-reflogs", "--no-show-signature", "--max-count=2000", "--format=%H %gs", "HEAD", "--")
	if err != nil {
		return nil, err
	}
	spans, explained := importSpans(strings.Split(log, "\n"), from, r.head.Commit)
	if !explained {
		all, err := r.diffCommits(from.Commit, r.head.Commit)
		if err != nil {
			return nil, err
		}
		return all, ErrNoReflog
	}
	imported := map[string]Difference{}
	for _, span := range slices.Backward(spans) {
		differences, err := r.diffCommits(span.from, span.to)
		if err != nil {
			return nil, err
		}
		for path, difference := range differences {
			if earlier, ok := imported[path]; ok {
				difference.Old = earlier.Old
			}
			imported[path] = difference
		}
	}
	return imported, nil
}

type span struct{ from, to OID }

// importSpans picks the unbroken runs of importing moves out of a reflog, newest first.
func importSpans(reflog []string, from Head, to OID) (spans []span, explained bool) {
	reached, importing := false, false
	for _, line := range reflog {
		id, action, _ := strings.Cut(line, " ")
		commit := ParseOID(id)
		if reached = reached || commit == to; !reached {
			continue
		}
		if importing {
			spans[len(spans)-1].from = commit
		}
		if commit == from.Commit {
			return spans, true
		}
		imports := isImport(action) || from.Merging == "" && strings.HasPrefix(action, "commit (merge)")
		if imports && !importing {
			spans = append(spans, span{to: commit})
		}
		importing = imports
	}
	return spans, reached && from.Commit == ""
}

func isImport(action string) bool {
	return slices.ContainsFunc([]string{"pull", "merge", "rebase", "checkout", "clone", "initial pull"}, func(prefix string) bool {
		return strings.HasPrefix(action, prefix)
	})
}

// MergeBrings returns the paths that merging other into HEAD touches.
func (r *Repo) MergeBrings(other OID) (map[string]Difference, error) {
	base, _, err := r.ask(call{args: []string{"merge-base", r.head.Commit.String(), other.String()}})
	if err != nil {
		return nil, err
	}
	return r.diffCommits(ParseOID(base), other)
}

func (r *Repo) diffCommits(from, to OID) (map[string]Difference, error) {
	if from == "" {
		from, _ = r.Config.Format.Hash(NewTree(nil))
	}
	out, err := r.git("diff-tree", "-r", "--raw", "-z", "--no-renames", "--no-abbrev", from.String(), to.String())
	return parseRaw(out), err
}

// CheckedOut returns a blob as git would write it to path.
func (r *Repo) CheckedOut(path string, blob OID) ([]byte, error) {
	return r.run(call{args: []string{"cat-file", "--filters", "--path=" + path, blob.String()}})
}

// Ignored returns those of the paths that git's rules now ignore. Git need not know them, nor they exist.
// A path below a symbolic link counts as ignored if the link is.
func (r *Repo) Ignored(paths []string) ([]string, error) {
	standsFor, linkAbove := map[string][]string{}, map[string]string{}
	for _, path := range paths {
		// Git gives up at a path that leads through a link, and reads a leading colon as magic.
		asked := "./" + cmp.Or(r.linkAbove(path, linkAbove), path)
		standsFor[asked] = append(standsFor[asked], path)
	}
	stdin := joinZ(slices.Collect(maps.Keys(standsFor)))
	out, _, err := r.ask(call{args: []string{"check-ignore", "--no-index", "-z", "--stdin"}, stdin: stdin})
	var ignored []string
	for _, asked := range splitZ(out) {
		ignored = append(ignored, standsFor[asked]...)
	}
	return ignored, err
}

// linkAbove returns the topmost parent of path that is a symbolic link, or "". It keeps its answers in known.
func (r *Repo) linkAbove(path string, known map[string]string) string {
	dir, _ := object.Split(path)
	link, ok := known[dir]
	if ok || dir == "" {
		return link
	}
	if link = r.linkAbove(dir, known); link == "" {
		if _, err := os.Readlink(filepath.Join(r.RootDir, dir)); err == nil {
			link = dir
		}
	}
	known[dir] = link
	return link
}
