package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"
)

type operation string

const (
	opCheckpoint operation = "checkpoint"
	opDiff       operation = "diff"
	opRestore    operation = "restore"
)

// A trial changes the tree, times one operation of a racer, and verifies its result.
type trial func(context.Context, *tree, racer) (time.Duration, error)

var operations = []struct {
	op    operation
	trial trial
}{{opCheckpoint, nil}, {opDiff, timeDiff}, {opRestore, timeRestore}}

// A race is every operation on one tree.
type race struct {
	name    string
	tree    *tree
	runs    int
	lanes   []*lane
	forks   forkTimes
	watcher *idleWatcher
}

// A lane is one racer's part in a race, and its results.
type lane struct {
	entrant
	saver     saver
	cmd       *runner
	first     time.Duration
	firstPeak int64
	times     map[operation][]time.Duration
	// turns holds the times of hookEvents, for each run.
	turns [][]time.Duration
}

func (r *race) lane(name string) *lane {
	if i := slices.IndexFunc(r.lanes, func(l *lane) bool { return l.name == name }); i >= 0 {
		return r.lanes[i]
	}
	return nil
}

func (r *race) run(ctx context.Context, home string, forks bool) (err error) {
	for _, l := range r.lanes {
		defer func() { err = errors.Join(err, l.saver.stop(context.WithoutCancel(ctx))) }()
		if err = r.tree.ageFiles(ctx); err == nil {
			l.first, err = timeCheckpoint(ctx, r.tree, l.saver)
		}
		if err != nil {
			return fmt.Errorf("first capture by %s: %w", l.name, err)
		}
		l.firstPeak, l.times = l.cmd.peak, map[operation][]time.Duration{}
	}
	for _, step := range []func(context.Context) error{r.tree.ageFiles, r.runOperations, r.runHooks} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if l := r.lane(byDefault); l != nil {
		b := l.saver.(belay)
		if r.watcher, err = b.measureWatcher(ctx); err == nil && forks {
			err = r.runForks(ctx, b, home)
		}
	}
	return err
}

func (r *race) runOperations(ctx context.Context) error {
	for _, o := range operations {
		log.Printf("%s: %s", r.name, o.op)
		for range r.runs {
			for _, l := range r.lanes {
				if err := l.time(ctx, r.tree, o.op, o.trial); err != nil {
					return fmt.Errorf("%s by %s: %w", o.op, l.name, err)
				}
			}
		}
	}
	return nil
}

func (l *lane) time(ctx context.Context, t *tree, op operation, trial trial) (err error) {
	var elapsed time.Duration
	if racer, goesBack := l.saver.(racer); op == opCheckpoint {
		elapsed, err = timeCheckpoint(ctx, t, l.saver)
	} else if goesBack {
		elapsed, err = trial(ctx, t, racer)
	}
	l.times[op] = append(l.times[op], elapsed)
	return err
}

func timeCheckpoint(ctx context.Context, t *tree, s saver) (time.Duration, error) {
	c, err := t.change()
	if err != nil {
		return 0, err
	}
	start := time.Now()
	latest, err := s.checkpoint(ctx)
	elapsed := time.Since(start)
	if err == nil {
		err = t.checkSaved(ctx, s, latest, c)
	}
	return elapsed, err
}

func timeDiff(ctx context.Context, t *tree, r racer) (time.Duration, error) {
	saved, err := r.checkpoint(ctx)
	if err != nil {
		return 0, err
	}
	c, err := t.change()
	if err != nil {
		return 0, err
	}
	start := time.Now()
	got, err := r.diff(ctx, saved)
	elapsed := time.Since(start)
	if err == nil {
		err = c.checkPaths(got)
	}
	return elapsed, err
}

func timeRestore(ctx context.Context, t *tree, r racer) (time.Duration, error) {
	expected, err := t.state(ctx)
	if err != nil {
		return 0, err
	}
	saved, err := r.checkpoint(ctx)
	if err != nil {
		return 0, err
	}
	if _, err := t.change(); err != nil {
		return 0, err
	}
	start := time.Now()
	if err := r.restore(ctx, saved); err != nil {
		return 0, err
	}
	elapsed := time.Since(start)
	got, err := t.state(ctx)
	if err == nil && !slices.Equal(got, expected) {
		err = errors.New("the files or the index are not as they were at the checkpoint")
	}
	return elapsed, err
}
