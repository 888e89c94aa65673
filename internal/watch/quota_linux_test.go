package watch

import (
	"fmt"
	"os"
	"testing"
	"time"
)

func TestQuotasShareOnePool(t *testing.T) {
	pool := tokenPool{namePrefix: fmt.Sprintf("@belay-test/%d/", os.Getpid()), tokenCount: 4, tokenSize: 10}
	first, second := watchQuota{pool: pool}, watchQuota{pool: pool}
	defer first.shrinkTo(0)
	defer second.shrinkTo(0)
	if !first.reserve(21) || !second.reserve(10) {
		t.Fatal("21 and 10 watches were refused from a pool of 40")
	}
	if second.reserve(11) {
		t.Fatal("a fifth token was taken from a pool of 4")
	}
	first.shrinkTo(20)
	second.failedAt = time.Time{}
	if !second.reserve(20) {
		t.Fatal("a released token was not available to the other quota")
	}
}

func TestOnlyAnIdleWatcherReleasesItsWatches(t *testing.T) {
	startWatcher := func(releaseAfter time.Duration) *watcher {
		w, err := newWatcher(Options{Root: t.TempDir(), ReleaseAfter: releaseAfter}, func() {})
		if err != nil {
			t.Skip(err) // The temporary directory's file system cannot be watched.
		}
		t.Cleanup(w.close)
		if err := w.Cover([]string{""}); err != nil {
			t.Fatal(err)
		}
		w.WaitUntilWatched()
		return w
	}
	countTokens := func(w *watcher) int {
		w.mu.Lock()
		defer w.mu.Unlock()
		return len(w.watchQuota.sockets)
	}
	active, idle := startWatcher(time.Hour), startWatcher(time.Nanosecond)
	for deadline := time.Now().Add(30 * time.Second); countTokens(idle) > 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out after 30s waiting until the idle watcher released its tokens")
		}
		requestRelease()
	}
	active.releaseIfIdle()
	if tokenCount := countTokens(active); tokenCount != 1 {
		t.Fatalf("the active watcher holds %d tokens, expected 1", tokenCount)
	}
}
