//go:build unix

package e2e

import (
	"database/sql"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// openSQLite returns one connection to a database in the project, which has a table t.
func (p *project) openSQLite(path, journalMode string) *sql.DB {
	p.t.Helper()
	db := succeeds(sql.Open("sqlite3", "file:"+filepath.Join(p.dir, path)))(p.t)
	p.t.Cleanup(func() { _ = db.Close() })
	db.SetMaxOpenConns(1)
	succeeds(db.Exec("PRAGMA journal_mode = " + journalMode + "; CREATE TABLE IF NOT EXISTS t (x)"))(p.t)
	return db
}

func countRows(t *testing.T, db *sql.DB) (rowCount int) {
	t.Helper()
	succeeds(0, db.QueryRow("SELECT count(*) FROM t").Scan(&rowCount))(t)
	return rowCount
}

// The test is not parallel: a process that another test starts has a copy of each descriptor until it calls exec.
func TestOpenDatabaseIsNeverSwapped(t *testing.T) {
	for _, journalMode := range []string{"wal", "delete"} {
		t.Run(journalMode, func(t *testing.T) {
			p := newRepo(t)
			db := p.openSQLite("state", journalMode)
			p.belay("checkpoint")
			succeeds(db.Exec("INSERT INTO t VALUES (1)"))(t)
			p.write("a.txt", "agent\n")
			p.belay("checkpoint")
			for _, args := range [][]string{{"rewind", "1"}, {"restore", "1"}, {"restore", "1", "--", "state"}} {
				equalLists(t, "left alone", p.report(args...).skippedPaths(), "state")
			}
			p.expectContents("a.txt", "a")
			succeeds(db.Exec("INSERT INTO t VALUES (2)"))(t)
			second := p.openSQLite("state", journalMode)
			equal(t, "rows that a new connection sees", countRows(t, second), 2)
			succeeds(0, second.Close())(t)
			succeeds(0, db.Close())(t)

			equalLists(t, "left alone once closed", p.report("restore", "1").skippedPaths())
			db = p.openSQLite("state", journalMode)
			equal(t, "rows after the restore", countRows(t, db), 0)
			equalLists(t, "left alone by undo", p.report("undo").skippedPaths(), "state")
		})
	}
}

func TestOpenDatabasesOfOtherEnginesAreNotSwapped(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.sh("mkdir level; echo old | tee level/LOCK level/1.log locked app.duckdb app.duckdb.wal")
	p.shellTurn("s", "echo new | tee level/1.log level/2.log locked app.duckdb.wal a.txt")
	for _, path := range []string{"level/LOCK", "locked", "app.duckdb", "a.txt"} {
		file := succeeds(os.Open(filepath.Join(p.dir, path)))(t)
		t.Cleanup(func() { _ = file.Close() })
		if path == "locked" {
			succeeds(0, syscall.Flock(int(file.Fd()), syscall.LOCK_EX))(t)
		}
	}
	rewound := p.report("rewind")
	equalLists(t, "left alone", rewound.skippedPaths(), "app.duckdb", "level", "locked")
	equalLists(t, "rewound", rewound.changes(), "modified a.txt")
	equal(t, "kept count", len(rewound.Kept), 0)
}

func TestRecoveryDoesNotSwapADatabaseThatWasOpenedSince(t *testing.T) {
	withoutWatcher(t) // Faults are injected into the command's own process.
	t.Parallel()
	p := newRepo(t)
	p.write("app.db", "old\n")
	p.shellTurn("s", "echo new | tee app.db a.txt")
	p.with(faultVar+"=kill:apply.sync:1").exits(-1, "", "rewind")
	file := succeeds(os.Open(filepath.Join(p.dir, "app.db")))(t)
	defer file.Close()
	contains(t, "the next command", p.belay("status").stderr, "has them open: app.db")
	p.expectContents("app.db", "new", "a.txt", "a")
}
