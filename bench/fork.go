package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// forkTimes holds the times of git worktree add and of belay fork.
type forkTimes struct{ worktree, fork []time.Duration }

// runForks races belay fork against git worktree add. Nothing is deleted until all have run, since ext4 is slow to reuse inodes.
func (r *race) runForks(ctx context.Context, b belay, home string) error {
	log.Printf("%s: fork", r.name)
	at, err := b.checkpoint(ctx)
	if err != nil {
		return err
	}
	expected, err := r.tree.state(ctx)
	timed := func(times *[]time.Duration, cmd *runner, program string, args ...string) error {
		flushDisk()
		start := time.Now()
		_, err := cmd.run(ctx, program, args...)
		*times = append(*times, time.Since(start))
		return err
	}
	for run := 0; run < min(r.runs, 3) && err == nil; run++ {
		name := fmt.Sprint("fork", run)
		forked := &tree{runner: newRunner(filepath.Join(home, name), home)}
		err = errors.Join(
			timed(&r.forks.worktree, r.tree.runner, "git", "worktree", "add", "-q", "--detach", filepath.Join(home, fmt.Sprint("worktree", run))),
			timed(&r.forks.fork, b.cmd, b.binary, "fork", at.id, "--name", name, "--dir", forked.dir))
		if got, failed := forked.state(ctx); err == nil && (failed != nil || !slices.Equal(got, expected)) {
			err = errors.Join(failed, errors.New("the fork's files or index differ from the tree's"))
		}
	}
	return errors.Join(err, os.RemoveAll(filepath.Join(r.tree.dir, ".git", "worktrees")))
}

func forkTable(races []*race) [][]string {
	rows := [][]string{{"Tree", "git worktree add", "belay fork", "Lead"}}
	for _, r := range races {
		if len(r.forks.fork) > 0 {
			git, fork := median(r.forks.worktree), median(r.forks.fork)
			rows = append(rows, []string{r.name, milliseconds(git), milliseconds(fork), lead(git, fork, map[string]float64{"large": 1.5}[r.name])})
		}
	}
	return rows
}
