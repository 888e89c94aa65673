// Bench races the belay binary against its peers, on real source trees.
//
// Each tree is committed to a fresh repository, and starts with 20 edited and 100 untracked files. Before every timed
// run three of the edited files change again and one file appears. Racers take turns on the same tree, are timed as
// whole processes, and have every result verified. The report is Markdown, on stdout.
//
// The racers are a replay of the git commands that Cline runs (cline), a shadow repository (shadow), Jujutsu (jj), and
// belay without its watcher (scan) and under its default settings (belay).
//
// Usage:
//
//	go run ./bench [-trees small,medium,large] [-racers LIST] [-runs N] [-forks] [-peers DIR] [-belay PATH] [-linux PATH] [-work DIR]
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
)

type options struct {
	trees, racers         []string
	runs                  int
	belay, linux, workDir string
	peers                 string
	forks                 bool
}

func main() {
	log.SetFlags(0)
	log.SetPrefix("bench: ")
	opts, err := parseFlags()
	if err != nil {
		log.Print(err)
		os.Exit(2)
	}
	if err := run(opts); err != nil {
		log.Fatal(err)
	}
}

func parseFlags() (options, error) {
	var opts options
	trees := flag.String("trees", strings.Join(treeNames, ","), "the trees to race on")
	racers := flag.String("racers", strings.Join(racerNames(), ","), "the racers, in the order of their turns")
	flag.IntVar(&opts.runs, "runs", 11, "timed runs of each operation")
	flag.StringVar(&opts.belay, "belay", "", "the belay binary (default: build ./cmd/belay)")
	flag.StringVar(&opts.linux, "linux", "/usr/src/linux-source-6.1.tar.xz", "the archive of the large tree")
	flag.StringVar(&opts.workDir, "work", "", "a directory in which to keep and reuse prepared trees (default: a temporary one)")
	flag.StringVar(&opts.peers, "peers", "", "the directory of jj, and of a git that has fsmonitor (default: those on PATH)")
	flag.BoolVar(&opts.forks, "forks", false, "race belay fork against git worktree add too")
	flag.Parse()
	opts.trees, opts.racers = strings.Split(*trees, ","), strings.Split(*racers, ",")
	switch {
	case flag.NArg() > 0:
		return opts, fmt.Errorf("unexpected argument %q; see -help", flag.Arg(0))
	case opts.runs < 1:
		return opts, errors.New("-runs must be at least 1")
	}
	return opts, errors.Join(checkNames("tree", opts.trees, treeNames), checkNames("racer", opts.racers, racerNames()))
}

func checkNames(kind string, names, known []string) error {
	for _, name := range names {
		if !slices.Contains(known, name) {
			return fmt.Errorf("unknown %s %q; choose from %s", kind, name, strings.Join(known, ", "))
		}
	}
	return nil
}

func run(opts options) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	scratch, err := opts.makeScratch()
	if err != nil {
		return fmt.Errorf("make a scratch directory: %w", err)
	}
	defer os.RemoveAll(scratch)
	if slices.Contains(opts.racers, byDefault) || slices.Contains(opts.racers, "scan") {
		if opts.belay, err = belayBinary(ctx, opts.belay, scratch); err != nil {
			return err
		}
	}
	var races []*race
	// The trees that finished are worth reporting even if a later one does not.
	defer func() { report(os.Stdout, races) }()
	for _, name := range opts.trees {
		r, err := opts.raceOn(ctx, name, scratch)
		if err != nil {
			return fmt.Errorf("%s tree: %w", name, err)
		}
		races = append(races, r)
	}
	return nil
}

// makeScratch makes the directory for this run's state, on the same file system as the trees.
func (o *options) makeScratch() (scratch string, err error) {
	if o.workDir != "" {
		if err := os.MkdirAll(o.workDir, 0o755); err != nil {
			return "", err
		}
	}
	if scratch, err = os.MkdirTemp(o.workDir, "belay-bench-"); err != nil {
		return "", err
	}
	if scratch, err = filepath.Abs(scratch); err != nil {
		return "", err
	}
	if o.workDir == "" {
		o.workDir = scratch
	} else {
		o.workDir = filepath.Dir(scratch)
	}
	return scratch, nil
}

func belayBinary(ctx context.Context, given, scratch string) (string, error) {
	if given != "" {
		path, err := exec.LookPath(given)
		if err != nil {
			return "", fmt.Errorf("find belay: %w", err)
		}
		return filepath.Abs(path)
	}
	log.Print("building belay")
	path := filepath.Join(scratch, "belay.exe")
	builder := runner{env: append(os.Environ(), "CGO_ENABLED=0")}
	_, err := builder.run(ctx, "go", "build", "-o", path, "github.com/belay/belay/cmd/belay")
	return path, err
}

func (o *options) raceOn(ctx context.Context, name, scratch string) (*race, error) {
	home, err := os.MkdirTemp(scratch, "home-")
	if err != nil {
		return nil, err
	}
	log.Printf("%s: preparing", name)
	dir := filepath.Join(o.workDir, name)
	if err := prepare(ctx, dir, home, source(name, o.linux)); err != nil {
		return nil, err
	}
	t, err := openTree(ctx, dir, home)
	if err != nil {
		return nil, err
	}
	r := &race{name: name, tree: t, runs: o.runs}
	for _, racerName := range o.racers {
		e := entrants[slices.Index(racerNames(), racerName)]
		cmd := newRunner(dir, home)
		r.lanes = append(r.lanes, &lane{entrant: e, saver: e.start(cmd, home, *o), cmd: cmd})
	}
	return r, r.run(ctx, home, o.forks)
}
