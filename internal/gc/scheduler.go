package gc

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

const (
	// runInterval is the time between automatic collections.
	runInterval = 24 * time.Hour
	// minRunInterval replaces runInterval after a failure, while the store exceeds MaxSize, and unless Keep is KeepAll.
	minRunInterval = time.Hour
	// backgroundTimeout bounds a background collection, which can block on a lock that the caller holds, as an open Diff does.
	backgroundTimeout = time.Minute
	// stopTimeout is how long Stop waits for a background collection before it cancels it.
	stopTimeout = 2 * time.Second
)

// Scheduler starts a collection when one is due. It is safe for concurrent use.
type Scheduler struct {
	Store   *workspace.Store
	Options Options
	// OnDue, if set, is called instead of starting a goroutine.
	OnDue func()

	mu     sync.Mutex
	cancel context.CancelFunc
	// done is nil until a background collection starts, and is closed when the latest one ends.
	done chan struct{}
}

// getRunTimePath returns the file whose modification time is the start of the last collection.
func getRunTimePath(s *workspace.Store) string { return filepath.Join(s.Dir, "last-gc") }

func recordRunTime(s *workspace.Store) {
	_ = os.WriteFile(getRunTimePath(s), []byte(time.Now().Format(time.RFC3339)), 0o600)
}

// StartIfDue calls OnDue or starts a background collection, if the interval since the last collection has elapsed.
func (s *Scheduler) StartIfDue() {
	info, err := os.Stat(getRunTimePath(s.Store))
	if err != nil {
		recordRunTime(s.Store)
		return
	}
	elapsed := time.Since(info.ModTime()).Abs()
	if elapsed < minRunInterval {
		return
	}
	size, _ := s.Store.DB.Autocommit(context.Background()).Size()
	if elapsed < runInterval && size <= s.Options.MaxSize && s.Options.Keep == timeline.KeepAll {
		return
	}
	recordRunTime(s.Store)
	if s.OnDue != nil {
		s.OnDue()
		return
	}
	s.startInBackground()
}

// startInBackground calls Run in a goroutine, unless the previous goroutine is still running.
func (s *Scheduler) startInBackground() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.done != nil {
		select {
		case <-s.done:
		default:
			return
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), backgroundTimeout)
	done := make(chan struct{})
	s.cancel, s.done = cancel, done
	go func() {
		defer close(done)
		defer cancel()
		if _, err := Run(ctx, s.Store, s.Options); err != nil {
			s.Store.Warn("old snapshots could not be dropped: %v", err)
			// Backdate the run, so that the next one is due after minRunInterval.
			_ = os.Chtimes(getRunTimePath(s.Store), time.Time{}, time.Now().Add(minRunInterval-runInterval))
		}
	}()
}

// Stop waits until no background collection is running. It cancels the collection after stopTimeout.
func (s *Scheduler) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.done == nil {
		return
	}
	defer time.AfterFunc(stopTimeout, s.cancel).Stop()
	<-s.done
}
