//go:build integration

package store

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/testutil"
	"github.com/belay/belay/internal/timeline"
)

func TestBatchCommitRejectsSweptObject(t *testing.T) {
	conns, data := testutil.Database(t), bytes.Repeat([]byte("garbage that is too large to be stored again unasked"), 1000)
	worker, collector := use(t, conns), use(t, conns)
	save := func() *Batch {
		batch := worker.NewBatch(t.Context())
		_, err := object.NewPool(batch).Save(data)
		must(t, err)
		return batch
	}
	must(t, worker.Update(t.Context(), save().Flush))
	counting := save()
	must(t, collector.Alone(t.Context(), func(tx Tx) error { return tx.DeleteObjects([]object.Hash{object.Sum(data)}) }))
	if err := worker.Update(t.Context(), counting.Flush); !errors.Is(err, ErrSwept) {
		t.Fatalf("the commit gave %v", err)
	}
	must(t, worker.Update(t.Context(), save().Flush))
	_, err := object.NewPool(worker.NewScratch(t.Context())).Bytes(object.Sum(data))
	must(t, err)
}

func TestStalledWriterBlocksOnlyItsSessionUntilEvicted(t *testing.T) {
	db := use(t, testutil.Database(t))
	stalled, other := addSession(t, db, timeline.Session{Name: "a"}), addSession(t, db, timeline.Session{Name: "b"})
	locked, resume, outcome := make(chan struct{}), make(chan struct{}), make(chan error)
	go func() {
		outcome <- db.Update(t.Context(), func(tx Tx) error {
			_, err := tx.Claim(stalled)
			_, lockErr := tx.Session(stalled.ID)
			close(locked)
			<-resume
			return errors.Join(err, lockErr)
		})
	}()
	<-locked
	waitFor := func(id int64) time.Duration {
		began := time.Now()
		must(t, db.Update(t.Context(), func(tx Tx) error {
			_, err := tx.Session(id)
			return err
		}))
		return time.Since(began)
	}
	if forOther, forStalled := waitFor(other.ID), waitFor(stalled.ID); forOther > forStalled || forStalled > 10*time.Second {
		t.Errorf("waited %v for another session, and %v for the stalled one", forOther, forStalled)
	}
	close(resume)
	if err := <-outcome; !errors.Is(err, ErrUnavailable) {
		t.Fatalf("the evicted commit gave %v", err)
	}
}

func TestPostgresOutageErrorOmitsAddress(t *testing.T) {
	postgres, err := testutil.StartPostgres()
	must(t, err)
	t.Cleanup(postgres.Remove)
	conns, _ := postgres.NewDatabase(t)
	db := use(t, conns)
	postgres.Crash()
	for range 3 { // The first finds a connection that was cut, and the others can make none.
		if _, err := db.Autocommit(t.Context()).Session(1); !errors.Is(err, ErrUnavailable) || strings.Contains(err.Error(), "127.0.0.1") {
			t.Errorf("the query gave %v", err)
		}
	}
	must(t, postgres.Start())
}
