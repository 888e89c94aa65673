package main

import "context"

// A saver is a way of saving a tree.
type saver interface {
	checkpoint(ctx context.Context) (checkpoint, error)
	// saved returns what the latest checkpoint, which is given, holds at path, less its last newline.
	saved(ctx context.Context, latest checkpoint, path string) (string, error)
	// stop ends whatever it has left running.
	stop(ctx context.Context) error
}

// A racer is a saver that is timed going back too.
type racer interface {
	saver
	// diff returns the paths that have changed since the racer's latest checkpoint, which is given.
	diff(ctx context.Context, latest checkpoint) ([]string, error)
	restore(ctx context.Context, to checkpoint) error
}

type checkpoint struct {
	id string
	// ref names a stash-shaped commit in the tree's repository. It is empty for a saver that writes none.
	ref string
}

// An entrant is a saver that -racers can name.
type entrant struct {
	name string
	// start returns a saver that runs all its commands with cmd, and keeps its state under home.
	start func(cmd *runner, home string, opts options) saver
	// goals holds the lead over the baseline that belay should have, where it has a goal. It is nil for a peer.
	goals map[event]float64
}

// An event is one operation on one tree.
type event struct {
	tree string
	op   operation
}

const (
	// baseline is the racer against which leads are measured.
	baseline = "cline"
	// byDefault is belay under its default settings.
	byDefault = "belay"
)

var entrants = []entrant{
	{name: baseline, start: startCline},
	{name: "shadow", start: startShadow},
	{name: "jj", start: startJJ},
	{name: "scan", start: startScanningBelay, goals: map[event]float64{
		{"small", opCheckpoint}: 3, {"medium", opCheckpoint}: 3, {"large", opCheckpoint}: 3,
		{"medium", opDiff}: 1.5, {"large", opDiff}: 2,
		{"small", opRestore}: 4, {"medium", opRestore}: 8, {"large", opRestore}: 10,
	}},
	{name: byDefault, start: startBelay, goals: map[event]float64{
		{"medium", opCheckpoint}: 8, {"large", opCheckpoint}: 30,
		{"medium", opDiff}: 5, {"large", opDiff}: 25,
		{"medium", opRestore}: 20, {"large", opRestore}: 80,
	}},
}

func racerNames() []string {
	var names []string
	for _, e := range entrants {
		names = append(names, e.name)
	}
	return names
}
