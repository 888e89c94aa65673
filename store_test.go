package belay_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"

	sqlite "github.com/ncruces/go-sqlite3/driver"

	"github.com/belay/belay"
)

func TestOpenMakesDirectoryPrivate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "state")
	if err := os.Mkdir(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	defer mustGet(belay.Open(t.Context(), dir, belay.Options{}))(t).Close()
	if mode := mustGet(os.Stat(dir))(t).Mode().Perm(); mode != 0o700 && filepath.Separator == '/' {
		t.Errorf("the state directory has the mode %o", mode)
	}
}

func TestStoreCallbacksDoNotHoldWorkspaceLock(t *testing.T) {
	stateDir, dir := t.TempDir(), t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "node_modules"), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "a"), []byte("a"), 0o644); err != nil {
		t.Fatal(err)
	}
	var mu sync.Mutex
	called := map[string]bool{}
	check := func(name string) {
		mu.Lock()
		defer mu.Unlock()
		called[name] = true
		requireUnlocked(t, stateDir, dir)
	}
	store := openSharedStore(t, stateDir, belay.Options{Warn: func(string) { check("Warn") }, Progress: func(_, _ int64) { check("Progress") }})
	workspace := mustGet(store.Workspace(t.Context(), dir))(t)
	mustGet(mustGet(workspace.OpenSession(t.Context(), "s"))(t).Checkpoint(t.Context(), ""))(t)
	if len(called) != 2 {
		t.Fatalf("called %v, expected Warn and Progress", called)
	}
}

// otherSQLiteDriver is SQLite behind a driver type that belay does not know.
type otherSQLiteDriver struct{ sqlite.SQLite }

func (d *otherSQLiteDriver) Connect(context.Context) (driver.Conn, error) { return d.Open(":memory:") }
func (d *otherSQLiteDriver) Driver() driver.Driver                        { return d }

func TestOpenDBRejectsOtherSQLiteDrivers(t *testing.T) {
	db := sql.OpenDB(&otherSQLiteDriver{})
	defer db.Close()
	if _, err := belay.OpenDB(t.Context(), db, t.TempDir(), belay.Options{}); !errors.Is(err, belay.ErrInvalid) {
		t.Errorf("got %v, expected ErrInvalid", err)
	}
}
