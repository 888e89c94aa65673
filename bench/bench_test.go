package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fillTiny(_ context.Context, dir string) error {
	for i := range startEdited {
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".go")), []byte("package p\n"), 0o644); err != nil {
			return err
		}
	}
	return nil
}

func tinyTree(t *testing.T, dir string) (*tree, racer) {
	t.Helper()
	home := t.TempDir()
	check(t, prepare(t.Context(), dir, home, fillTiny))
	tree, err := openTree(t.Context(), dir, home)
	check(t, err)
	return tree, startCline(newRunner(dir, home), home, options{}).(racer)
}

func TestReplayPassesEveryTrialOnNewAndReusedTrees(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "tiny")
	for range 2 {
		tree, replay := tinyTree(t, dir)
		state, err := tree.state(t.Context())
		check(t, err)
		if len(state) != startEdited+startUntracked {
			t.Errorf("the tree starts with %d changed files", len(state))
		}
		for _, o := range operations {
			check(t, newLane(replay).time(t.Context(), tree, o.op, o.trial))
		}
	}
}

func newLane(s saver) *lane { return &lane{saver: s, times: map[operation][]time.Duration{}} }

// idler answers every request at once, with an old checkpoint or with nothing.
type idler struct {
	saver
	old checkpoint
}

func (i idler) checkpoint(context.Context) (checkpoint, error)   { return i.old, nil }
func (idler) diff(context.Context, checkpoint) ([]string, error) { return nil, nil }
func (idler) restore(context.Context, checkpoint) error          { return nil }

func TestTrialsCatchARacerThatDoesNothing(t *testing.T) {
	tree, replay := tinyTree(t, filepath.Join(t.TempDir(), "tiny"))
	old, err := replay.checkpoint(t.Context())
	check(t, err)
	for _, o := range operations {
		if err := newLane(idler{replay, old}).time(t.Context(), tree, o.op, o.trial); err == nil {
			t.Errorf("%s passed", o.op)
		}
	}
}

func TestPrepareRefusesSomebodyElsesFolder(t *testing.T) {
	if err := prepare(t.Context(), t.TempDir(), t.TempDir(), fillTiny); err == nil || !strings.Contains(err.Error(), "not made by") {
		t.Errorf("got %v", err)
	}
}

func TestReportComparesMediansWithGoals(t *testing.T) {
	const ms = time.Millisecond
	r := &race{name: "small", tree: &tree{}, runs: 3}
	for i, times := range [][]time.Duration{{900 * ms, 60 * ms, 70 * ms}, {20 * ms, 1 * ms, 21 * ms}} {
		all := map[operation][]time.Duration{opCheckpoint: times, opDiff: times, opRestore: times}
		r.lanes = append(r.lanes, &lane{entrant: entrants[3*i], cmd: &runner{}, times: all})
	}
	var out strings.Builder
	report(&out, []*race{r})
	const expected = `| small | checkpoint | 70.0 | 20.0 | 3.5x (goal 3x) |
| small | diff | 70.0 | 20.0 | 3.5x |
| small | restore | 70.0 | 20.0 | 3.5x, **short of 4x** |
`
	if !strings.Contains(out.String(), expected) {
		t.Errorf("got\n%s", &out)
	}
}
