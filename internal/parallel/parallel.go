// Package parallel spreads a list of independent jobs over the processors.
package parallel

import (
	"context"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// MaxWorkers bounds Workers on any machine. Past it, the file system's locks eat the gain.
const MaxWorkers = 8

// Workers is the most goroutines that Each uses.
func Workers() int { return min(runtime.GOMAXPROCS(0), MaxWorkers) }

// Each calls do for every job and stops at the first error.
// No two calls with the same worker number, which is below Workers, run at once.
func Each[T any](ctx context.Context, jobs []T, do func(worker int, job T) error) error {
	return each(ctx, Workers(), jobs, do)
}

// EachWaiting is Each for jobs that spend part of their time waiting for the disk, and so takes more goroutines than processors.
func EachWaiting[T any](ctx context.Context, jobs []T, do func(job T) error) error {
	return each(ctx, Workers()+2, jobs, func(_ int, job T) error { return do(job) })
}

func each[T any](ctx context.Context, workers int, jobs []T, do func(worker int, job T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	var next atomic.Int64
	for worker := range min(workers, len(jobs)) {
		group.Go(func() error {
			for i := next.Add(1) - 1; i < int64(len(jobs)); i = next.Add(1) - 1 {
				if err := ctx.Err(); err != nil {
					return err
				}
				if err := do(worker, jobs[i]); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}
