package disk

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/belay/belay/internal/process"
)

// LockTimeouts bound one wait for a lock.
type LockTimeouts struct {
	// Idle is the longest wait during which no holder does any work.
	Idle time.Duration
	// Total is the longest wait for a holder that works, or that cannot be identified.
	Total time.Duration
}

type lockTimeoutsKey struct{}

// WithLockTimeouts returns a context whose lock waits use timeouts in place of the defaults.
func WithLockTimeouts(ctx context.Context, timeouts LockTimeouts) context.Context {
	return context.WithValue(ctx, lockTimeoutsKey{}, timeouts)
}

// GetLockTimeouts returns the timeouts that WithLockTimeouts set on ctx. If it set none, it returns the defaults and false.
func GetLockTimeouts(ctx context.Context) (LockTimeouts, bool) {
	if timeouts, ok := ctx.Value(lockTimeoutsKey{}).(LockTimeouts); ok {
		return timeouts, true
	}
	return LockTimeouts{Idle: 20 * time.Second, Total: 10 * time.Minute}, false
}

// LockTimeoutError means that a lock was not released within the LockTimeouts.
type LockTimeoutError struct {
	Path    string
	Elapsed time.Duration
	// Holders is empty if the platform does not identify them.
	Holders []process.Info
}

func (e *LockTimeoutError) Error() string {
	var holders []string
	for _, holder := range e.Holders {
		description := fmt.Sprintf("process %d (%q)", holder.PID, holder.Name)
		if holder.IsStopped {
			description = "stopped " + description
		}
		holders = append(holders, description)
	}
	if len(holders) == 0 {
		holders = []string{"another process"}
	}
	return fmt.Sprintf("timed out after %s waiting for the lock %s, held by %s", e.Elapsed.Round(time.Second), e.Path, strings.Join(holders, ", "))
}

// lockAttemptTimeout is the length of one attempt. Elapsed time is counted in
// attempts, so time during which the waiting process is suspended does not count.
const lockAttemptTimeout = 400 * time.Millisecond

// waitForLock calls tryLock until it succeeds, ctx ends or a timeout expires.
// After each failed attempt it calls checkAbort, if that is not nil, and returns any error from it.
func (l Lock) waitForLock(ctx context.Context, tryLock func(context.Context, time.Duration) (bool, error), checkAbort func() error) error {
	const attemptsPerSample = 4
	timeouts, _ := GetLockTimeouts(ctx)
	var monitor process.ActivityMonitor
	var lastActivity time.Duration
	for attemptCount := 1; ; attemptCount++ {
		attempt, cancel := context.WithTimeout(ctx, lockAttemptTimeout)
		_, err := tryLock(attempt, LockPoll)
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			return err
		}
		if checkAbort != nil {
			if err := checkAbort(); err != nil {
				return err
			}
		}
		if attemptCount%attemptsPerSample != 0 {
			continue
		}
		elapsed := time.Duration(attemptCount) * lockAttemptTimeout
		holders, trees := l.sampleHolders()
		if isActive := monitor.Observe(trees); isActive || len(holders) == 0 {
			lastActivity = elapsed
		}
		if elapsed-lastActivity >= timeouts.Idle || elapsed >= timeouts.Total {
			return &LockTimeoutError{Path: l.Path(), Elapsed: elapsed, Holders: holders}
		}
	}
}

// sampleHolders returns the processes that hold the lock, and the process trees of those that are not stopped.
func (l Lock) sampleHolders() (holders, trees []process.Info) {
	for _, pid := range listLockHolders(l.Path()) {
		tree := process.ListTree(pid)
		if len(tree) == 0 {
			continue
		}
		holders = append(holders, tree[0])
		if !tree[0].IsStopped {
			trees = append(trees, tree...)
		}
	}
	return holders, trees
}
