package store

import (
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/testutil"
	"github.com/belay/belay/internal/timeline"
)

func TestMain(m *testing.M) { os.Exit(testutil.Main(m)) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// use opens the store as one more machine would.
func use(t *testing.T, conns *sql.DB) *DB {
	t.Helper()
	db, err := Use(t.Context(), conns, t.TempDir())
	must(t, err)
	return db
}

func addSession(t *testing.T, db *DB, session timeline.Session) timeline.Session {
	t.Helper()
	session.Workspace = 1
	must(t, db.Update(t.Context(), func(tx Tx) error { return tx.AddSession(&session) }))
	return session
}

// together runs do n times at once.
func together(t *testing.T, n int, do func(i int) error) {
	t.Helper()
	var group errgroup.Group
	for i := range n {
		group.Go(func() error { return do(i) })
	}
	must(t, group.Wait())
}

func TestManyCanMakeTheStoreAtOnce(t *testing.T) {
	conns, dir := testutil.Database(t), t.TempDir()
	together(t, 8, func(int) error {
		machine := dir // SQLite is on one machine, whose lock file takes care of this.
		if testutil.OnPostgres {
			machine = t.TempDir()
		}
		_, err := Use(t.Context(), conns, machine)
		return err
	})
	if versions, err := column[int](use(t, conns).Autocommit(t.Context()), `SELECT version FROM format`); !slices.Equal(versions, []int{len(migrations)}) {
		t.Fatalf("the format is %v: %v", versions, err)
	}
}

func TestNoChangeToASessionIsLost(t *testing.T) {
	const writers, each = 8, 20
	db := use(t, testutil.Database(t))
	id := addSession(t, db, timeline.Session{Name: "s"}).ID
	together(t, writers, func(int) (err error) {
		for i := 0; err == nil && i < each; i++ {
			err = db.Update(t.Context(), func(tx Tx) error {
				session, err := tx.Session(id)
				session.Turns++
				return errors.Join(err, tx.SaveSession(session), tx.AddEvent(id, &timeline.Event{}))
			})
		}
		return err
	})
	session, err := db.Autocommit(t.Context()).Session(id)
	if must(t, err); session.Turns != writers*each {
		t.Fatalf("%d of %d changes are left", session.Turns, writers*each)
	}
}

func TestEqualObjectsInAnyOrderDoNotDeadlock(t *testing.T) {
	db := use(t, testutil.Database(t))
	for round := range 5 {
		together(t, 4, func(writer int) error {
			batch := db.NewBatch(t.Context())
			defer batch.Close()
			for _, i := range rand.New(rand.NewPCG(uint64(round), uint64(writer))).Perm(2000) {
				data := fmt.Append(nil, round, "/", i)
				if err := batch.Put(object.Sum(data), data); err != nil {
					return err
				}
			}
			return db.Update(t.Context(), batch.Flush)
		})
	}
	if count, err := scalar[int](db.Autocommit(t.Context()), `SELECT count(*) FROM objects`); count != 5*2000 {
		t.Fatalf("the store has %d objects: %v", count, err)
	}
}

func TestTextKeepsAnyBytes(t *testing.T) {
	const odd = "a\x00b\xff'"
	db := use(t, testutil.Database(t))
	tx := db.Autocommit(t.Context())
	id := addSession(t, db, timeline.Session{Name: "s", Namespace: odd, Agent: odd, Holder: odd}).ID
	must(t, errors.Join(tx.AddPrompt(id, &timeline.Prompt{Text: odd}, false), tx.AddNotice(id, odd)))
	session, sessionErr := tx.SessionNamed(odd, "S")
	prompts, promptsErr := tx.Prompts(id)
	notices, noticesErr := tx.Notices(id)
	must(t, errors.Join(sessionErr, promptsErr, noticesErr))
	if got := []string{session.Agent, session.Holder, prompts[0].Text, notices[0].Text}; !slices.Equal(got, []string{odd, odd, odd, odd}) {
		t.Errorf("read back %q", got)
	}
	if _, err := tx.SessionNamed(odd, odd); !errors.Is(err, ErrNotFound) {
		t.Errorf("looking for an impossible name gave %v", err)
	}
}

func TestViewReadsOneSnapshotAndBlocksNoWriter(t *testing.T) {
	db := use(t, testutil.Database(t))
	addSession(t, db, timeline.Session{Name: "before"})
	countSessions := func(tx Tx, expected int) {
		t.Helper()
		if count, err := scalar[int](tx, `SELECT count(*) FROM sessions`); err != nil || count != expected {
			t.Errorf("counted %d sessions (error %v), expected %d", count, err, expected)
		}
	}
	must(t, db.View(t.Context(), func(tx Tx) error {
		countSessions(tx, 1)
		addSession(t, db, timeline.Session{Name: "concurrent"})
		countSessions(tx, 1)
		countSessions(db.Autocommit(t.Context()), 2)
		if tx.exec(`DELETE FROM sessions`) == nil {
			t.Error("a read transaction accepted a write")
		}
		return nil
	}))
	addSession(t, db, timeline.Session{Name: "after"}) // The read transaction's connection must be writable again.
}

func TestViewDoesNotWaitForAWriter(t *testing.T) {
	db := use(t, testutil.Database(t))
	session := addSession(t, db, timeline.Session{Name: "locked"})
	readSession := func(tx Tx) error {
		_, err := tx.Session(session.ID)
		return err
	}
	must(t, db.Update(t.Context(), func(tx Tx) error {
		must(t, readSession(tx)) // On PostgreSQL this locks the session's lineage.
		return db.View(t.Context(), readSession)
	}))
}
