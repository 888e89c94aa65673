package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"
)

const (
	startEdited    = 20
	startUntracked = 100
	editsPerRun    = 3
)

// A tree is a repository with work in progress. Its changes are the same from one benchmark to the next.
type tree struct {
	*runner
	files   int      // tracked
	sources []string // a sample of the tracked source files; the first startEdited are the edited ones
	random  *rand.Rand
	writes  int
}

// A change is what happens to a tree before a timed run.
type change struct {
	edited []string
	added  string
}

// openTree gives a clean repository its starting edits and untracked files.
func openTree(ctx context.Context, dir, home string) (*tree, error) {
	t := &tree{runner: newRunner(dir, home), random: rand.New(rand.NewPCG(1, 2))}
	if err := t.sampleSources(ctx); err != nil {
		return nil, err
	}
	var err error
	for _, name := range t.sources[:startEdited] {
		err = errors.Join(err, t.appendLine(name))
	}
	for range startUntracked {
		err = errors.Join(err, t.appendLine(t.newName()))
	}
	return t, err
}

func (t *tree) sampleSources(ctx context.Context) error {
	out, err := t.run(ctx, "git", "ls-files", "-z")
	if err != nil {
		return err
	}
	names := records(out)
	t.files = len(names)
	for _, i := range t.random.Perm(len(names)) {
		if ext := path.Ext(names[i]); ext != ".go" && ext != ".c" || len(t.sources) == startUntracked {
			continue
		}
		if info, err := os.Lstat(filepath.Join(t.dir, names[i])); err == nil && info.Mode().IsRegular() {
			t.sources = append(t.sources, names[i])
		}
	}
	if len(t.sources) < startEdited {
		return fmt.Errorf("%s has fewer than %d Go or C files", t.dir, startEdited)
	}
	return nil
}

// ageFiles makes the tree look as it would some time after a checkout.
// Git rereads every file that is as new as its index, to the second.
func (t *tree) ageFiles(ctx context.Context) error {
	time.Sleep(1100 * time.Millisecond)
	_, err := t.run(ctx, "git", "update-index", "-q", "--refresh", "--force-write-index")
	flushDisk()
	return err
}

// newName returns an unused name beside a source file and of the same kind, which no rule ignores.
func (t *tree) newName() string {
	beside := t.sources[t.random.IntN(len(t.sources))]
	return path.Join(path.Dir(beside), fmt.Sprintf("new%d%s", t.writes, path.Ext(beside)))
}

func (t *tree) appendLine(name string) error {
	f, err := os.OpenFile(filepath.Join(t.dir, name), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	t.writes++
	_, err = fmt.Fprintf(f, "// Change %d.\n", t.writes)
	return errors.Join(err, f.Close())
}

// change edits only files that are edited already, so that later runs have no more to do than earlier ones.
func (t *tree) change() (change, error) {
	c := change{added: t.newName()}
	err := t.appendLine(c.added)
	for _, i := range t.random.Perm(startEdited)[:editsPerRun] {
		c.edited = append(c.edited, t.sources[i])
		err = errors.Join(err, t.appendLine(t.sources[i]))
	}
	return c, err
}

// state returns the status and content of each file that differs from HEAD. It leaves the index as it is.
func (t *tree) state(ctx context.Context) ([]string, error) {
	out, err := t.run(ctx, "git", "--no-optional-locks", "status", "--porcelain", "-z", "--no-renames", "-uall")
	if err != nil {
		return nil, err
	}
	state := records(out)
	for i, record := range state {
		data, err := os.ReadFile(filepath.Join(t.dir, record[len("XY "):]))
		if err != nil {
			return nil, err
		}
		state[i] += "\n" + string(data)
	}
	return state, nil
}

// checkSaved verifies that a checkpoint holds a change.
func (t *tree) checkSaved(ctx context.Context, by saver, latest checkpoint, c change) error {
	for _, name := range c.paths() {
		expected, err := os.ReadFile(filepath.Join(t.dir, name))
		got, failed := by.saved(ctx, latest, name)
		if err = errors.Join(err, failed); err != nil {
			return err
		} else if got+"\n" != string(expected) {
			return fmt.Errorf("the checkpoint holds an old version of %s", name)
		}
	}
	return nil
}

func (c change) paths() []string { return append([]string{c.added}, c.edited...) }

// checkPaths verifies that listed has exactly the changed paths, in any order.
func (c change) checkPaths(listed []string) error {
	expected := slices.Sorted(slices.Values(c.paths()))
	if !slices.Equal(slices.Sorted(slices.Values(listed)), expected) {
		return fmt.Errorf("the diff lists %q, but the changed files are %q", listed, expected)
	}
	return nil
}
