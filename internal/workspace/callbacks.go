package workspace

import (
	"sync"
)

// callbackQueue keeps the caller's callbacks from running under a workspace's lock,
// where one that blocks, on a stopped terminal for example, would block every other process.
type callbackQueue struct {
	mu sync.Mutex
	// holdCount is the number of workspace locks that the store's goroutines hold.
	holdCount int
	pending   []func()
}

// run calls callback now if no workspace is locked, and otherwise when the last one is released.
func (q *callbackQueue) run(callback func()) {
	q.mu.Lock()
	isDeferred := q.holdCount > 0
	if isDeferred {
		q.pending = append(q.pending, callback)
	}
	q.mu.Unlock()
	if !isDeferred {
		callback()
	}
}

func (q *callbackQueue) hold() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.holdCount++
}

// release reverses hold. It calls unlock, and then the callbacks that are due.
func (q *callbackQueue) release(unlock func()) {
	const maxPendingCount = 64 // Where locks always overlap, callbacks must still run.
	var due []func()
	q.mu.Lock()
	q.holdCount--
	if q.holdCount == 0 || len(q.pending) > maxPendingCount {
		due, q.pending = q.pending, nil
	}
	q.mu.Unlock()
	unlock()
	for _, callback := range due {
		callback()
	}
}

// progressRelay passes the latest progress to a callback on a goroutine of its own, so that a scan never waits for it.
type progressRelay struct {
	mu          sync.Mutex
	done, total int64
	updated     chan struct{}
	delivering  sync.WaitGroup
}

func startProgressRelay(callback func(done, total int64)) *progressRelay {
	r := &progressRelay{updated: make(chan struct{}, 1)}
	r.delivering.Go(func() {
		for range r.updated {
			r.mu.Lock()
			done, total := r.done, r.total
			r.mu.Unlock()
			callback(done, total)
		}
	})
	return r
}

func (r *progressRelay) update(done, total int64) {
	r.mu.Lock()
	r.done, r.total = max(r.done, done), total
	r.mu.Unlock()
	select {
	case r.updated <- struct{}{}:
	default:
	}
}

// stop returns once the last update has been delivered.
func (r *progressRelay) stop() {
	close(r.updated)
	r.delivering.Wait()
}
