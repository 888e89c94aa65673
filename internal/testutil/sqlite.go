//go:build !integration

package testutil

import (
	"database/sql"
	"path/filepath"
	"testing"

	_ "github.com/ncruces/go-sqlite3/driver" // It registers sqlite3.
)

// OnPostgres says which kind of database Database returns.
const OnPostgres = false

// Main runs a package's tests, and stops what they shared.
func Main(m *testing.M) int { return m.Run() }

// Database returns an empty database that lasts as long as the test.
func Database(t testing.TB) *sql.DB {
	t.Helper()
	db, err := sql.Open("sqlite3", "file:"+filepath.ToSlash(filepath.Join(t.TempDir(), "shared.db"))+"?_txlock=immediate")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}
