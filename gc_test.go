package belay_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/disk"
	"github.com/belay/belay/internal/testutil"
)

func TestCloseDoesNotWaitForGC(t *testing.T) {
	ctx, stateDir := t.Context(), t.TempDir()
	warnings := make(chan string, 10)
	store := mustGet(belay.Open(ctx, stateDir, belay.Options{Warn: func(message string) { warnings <- message }}))(t)
	stampPath, dueTime := filepath.Join(stateDir, "last-gc"), time.Now().Add(-25*time.Hour)
	h := newHarnessIn(t, store, mustGet(store.NoFolder(ctx))(t))
	h.requireError(os.WriteFile(stampPath, nil, 0o600), nil)
	h.requireError(os.Chtimes(stampPath, dueTime, dueTime), nil)
	gcLock := disk.NewLock(filepath.Join(stateDir, "locks", "gc"))
	h.requireError(gcLock.Acquire(ctx), nil)
	defer gcLock.Release()

	h.requireError(h.Close(), nil)
	if len(warnings) > 0 {
		t.Fatalf("Recorder.Close waited until the blocked GC failed: %s", <-warnings)
	}
	h.requireError(store.Close(), nil)
	if age := time.Since(mustGet(os.Stat(stampPath))(t).ModTime()); len(warnings) != 1 || age < 23*time.Hour {
		t.Errorf("after Store.Close cancelled GC, there are %d warnings and the stamp is %v old", len(warnings), age)
	}
}

// Each object becomes unreachable and is then reused, while another machine runs GC.
func TestGCKeepsObjectsOfConcurrentWriter(t *testing.T) {
	ctx, c := t.Context(), newCluster(t)
	writer, _ := c.takeOver("s", belay.Checkout{})
	collector := c.openMachine()
	if !testutil.OnPostgres { // SQLite is on one machine, whose lock files exclude GC.
		writer.requireError(writer.Close(), nil)
		writer.Recorder = mustGet(mustGet(collector.Roaming().Session(ctx, "s"))(t).TakeOver(ctx, belay.RecordOptions{}))(t)
		defer writer.Close()
		mustGet(writer.CheckOut(ctx, belay.Checkout{Dir: t.TempDir()}))(t)
	}
	var done atomic.Bool
	var group errgroup.Group
	deleted := 0
	group.Go(func() error {
		for !done.Load() {
			report, err := collector.GC(ctx)
			deleted += report.Objects
			if err != nil {
				return err
			}
		}
		return nil
	})
	defer done.Store(true)
	for i := range 60 {
		for file := range 20 {
			writer.requireError(os.WriteFile(filepath.Join(writer.Workspace().Dir(), fmt.Sprint(file)), fmt.Append(nil, file, "/", i%4), 0o644), nil)
		}
		point := mustGet(writer.BeginTurn(ctx, belay.Prompt{}, nil))(t)
		for file := range 20 {
			writer.requireError(writer.Workspace().CopyFile(ctx, io.Discard, point.Point, fmt.Sprint(file)), nil)
		}
	}
	done.Store(true)
	writer.requireError(group.Wait(), nil)
	if problems := mustGet(collector.Check(ctx))(t).Problems; len(problems) > 0 || deleted == 0 {
		t.Fatalf("%d objects were deleted, and Check reports %q", deleted, problems)
	}
}
