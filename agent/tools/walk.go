package tools

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

const maxAlternatives = 1000

// A selection is the files at or below a location that match a glob and that git does not ignore.
type selection struct {
	at   location
	glob string // relative to at; empty for every file
}

func newSelection(dir, name, glob string) (selection, error) {
	if err := checkGlob(glob); err != nil {
		return selection{}, err
	}
	at, err := locate(dir, name)
	if err != nil {
		return selection{}, err
	}
	if inGit(at.path) {
		return selection{}, fmt.Errorf("%s is inside .git, which is never searched; use git commands", at)
	}
	return selection{at: at, glob: glob}, nil
}

func checkGlob(glob string) error {
	if len(glob) > maxPath {
		return tooLong("the glob", maxPath, "search in several calls")
	}
	if !doublestar.ValidatePattern(glob) {
		return fmt.Errorf("%q is not a valid glob; close each [ and {, or escape it with a backslash", glob)
	}
	// Matching tries every combination of alternatives on every file. Nested braces count for more than they are.
	combinations := 1
	for _, group := range strings.Split(glob, "{")[1:] {
		if combinations *= 1 + strings.Count(group, ","); combinations > maxAlternatives {
			return fmt.Errorf("the glob's braces make more than %d alternatives; use * or search in several calls", maxAlternatives)
		}
	}
	return nil
}

// matches applies a glob that has no slash to the file's own name, at any depth.
func (s selection) matches(name string) bool {
	if !strings.Contains(s.glob, "/") {
		return s.glob == "" || doublestar.MatchUnvalidated(s.glob, path.Base(name))
	}
	glob := strings.TrimPrefix(s.glob, "./")
	return doublestar.MatchUnvalidated(glob, strings.TrimPrefix(name, s.at.path+"/"))
}

// A walk collects a selection's files, in the order of their names. It follows no symlinks.
type walk struct {
	selection
	root        *os.Root
	acceptsType func(fs.FileMode) bool
	files       []string
	unreadable  int // directories
}

// list returns the selected files whose type acceptsType accepts. A file that is named outright is never ignored.
func (s selection) list(ctx context.Context, root *os.Root, acceptsType func(fs.FileMode) bool) (*walk, error) {
	w := &walk{selection: s, root: root, acceptsType: acceptsType}
	info, err := root.Stat(s.at.path)
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		w.directory(ctx, s.at.path, rulesAbove(ctx, root, s.at))
	} else if s.matches(s.at.path) {
		w.files = []string{s.at.path}
	}
	return w, ctx.Err()
}

func (w *walk) directory(ctx context.Context, dir string, rules ignoreRules) {
	if ctx.Err() != nil {
		return
	}
	entries, err := readDir(w.root, dir)
	if err != nil {
		w.unreadable++
	}
	if slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == ".gitignore" }) {
		rules = rules.addDirectoryRules(w.root, dir)
	}
	for _, entry := range entries {
		switch name := path.Join(dir, entry.Name()); {
		case entry.Name() == ".git":
		case entry.IsDir():
			if !rules.ignores(name, true) {
				w.directory(ctx, name, rules)
			}
		case w.acceptsType(entry.Type()) && w.matches(name) && !rules.ignores(name, false):
			w.files = append(w.files, name)
		}
	}
}

// note tells the model what the walk could not see.
func (w *walk) note() string {
	if w.unreadable == 0 {
		return ""
	}
	return fmt.Sprintf("[Directories that could not be read: %d.]\n", w.unreadable)
}
