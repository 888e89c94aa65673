package fleet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"
	"go.temporal.io/sdk/activity"
	temporalworker "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"
	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/home"
	"github.com/belay/belay/internal/web"
)

type workerOptions struct {
	name, dir, listen     string
	sessions, connections int
}

func workerCommand() *cobra.Command {
	var opts workerOptions
	command := &cobra.Command{
		Use:   "worker",
		Short: "Run sessions",
		Long: `Runs the sessions that Temporal hands it, with the model and the rules of belay's own settings.
It runs the model's shell commands as its own user, so it belongs in a container.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := hideEnvironment(); err != nil {
				return err
			}
			return runWorker(command.Context(), readEnvironment(), opts)
		},
	}
	machine, _ := os.Hostname()
	flags := command.Flags()
	flags.StringVar(&opts.name, "name", machine, "the `NAME` that shows who runs a session")
	flags.StringVar(&opts.dir, "dir", "", "keep sessions' directories and caches under `DIR` (default: worker, in belay's state directory)")
	flags.StringVar(&opts.listen, "listen", "", "serve health checks and /metrics, with no token, at `HOST:PORT`")
	flags.IntVar(&opts.sessions, "sessions", 32, "run at most `N` sessions at once")
	connectionsFlag(command, &opts.connections)
	return command
}

// worker holds the activities.
type worker struct {
	parts
	name        string
	directories *directories
	metrics     *workerMetrics
}

func runWorker(ctx context.Context, env environment, opts workerOptions) error {
	if opts.sessions < 1 {
		return errors.New("--sessions must be at least 1")
	}
	dir, lock, err := lockWorkerDir(opts.dir)
	if err != nil {
		return err
	}
	defer lock.Release()
	w := &worker{name: opts.name}
	if w.parts, err = connect(ctx, env, opts.connections, filepath.Join(dir, "state")); err != nil {
		return err
	}
	defer w.close()
	w.metrics = newWorkerMetrics(w.registry)
	if w.directories, err = newDirectories(w.db.Store, filepath.Join(dir, "sessions")); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	if opts.listen != "" {
		listener, err := net.Listen("tcp", opts.listen)
		if err != nil {
			return fmt.Errorf("--listen: %w", err)
		}
		mux := w.newHealthMux()
		mux.Handle("GET /metrics", w.metricsHandler())
		fmt.Printf("Listening at http://%s\n", listener.Addr())
		group.Go(func() error { return web.Serve(ctx, listener, mux) })
	}
	group.Go(func() error { return w.poll(ctx, env.queue, opts.sessions) })
	for sleep(ctx, time.Minute) {
		w.directories.discardIdle(time.Hour)
	}
	return group.Wait()
}

// lockWorkerDir makes the worker's directory, and keeps other workers out of it.
func lockWorkerDir(dir string) (_ string, lock disk.Lock, err error) {
	if dir == "" {
		if dir, err = home.StateDir(); err != nil {
			return "", lock, err
		}
		dir = filepath.Join(dir, "worker")
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", lock, err
	}
	lock = disk.NewLock(filepath.Join(dir, "worker.lock"))
	// A worker clears out its directory, so it takes none that holds anything else.
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		if _, err := os.Stat(lock.Path()); err != nil {
			return "", lock, fmt.Errorf("%s is not empty, and is no worker's directory; choose another with --dir", dir)
		}
	}
	free, err := lock.Try()
	if !free && err == nil {
		err = fmt.Errorf("another worker is using %s; give each its own with --dir", dir)
	}
	return dir, lock, err
}

// poll takes tasks from Temporal until ctx ends, and then hands the running sessions back.
func (w *worker) poll(ctx context.Context, queue string, sessions int) error {
	poller := temporalworker.New(w.temporal, queue, temporalworker.Options{
		Identity: w.name, MaxConcurrentActivityExecutionSize: sessions, WorkerStopTimeout: 20 * time.Second,
		MaxHeartbeatThrottleInterval: heartbeatInterval, StickyScheduleToStartTimeout: time.Second,
	})
	poller.RegisterWorkflowWithOptions(sessionWorkflow, workflow.RegisterOptions{Name: sessionWorkflowName})
	poller.RegisterWorkflowWithOptions(gcWorkflow, workflow.RegisterOptions{Name: gcWorkflowName})
	poller.RegisterActivityWithOptions(w.run, activity.RegisterOptions{Name: runActivityName})
	poller.RegisterActivityWithOptions(w.abort, activity.RegisterOptions{Name: abortActivityName})
	poller.RegisterActivityWithOptions(w.collect, activity.RegisterOptions{Name: gcActivityName})
	stop := make(chan any)
	context.AfterFunc(ctx, func() { close(stop) })
	fmt.Printf("Worker %s is taking sessions\n", w.name)
	return poller.Run(stop)
}
