package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/ncruces/go-sqlite3/driver"
)

// ErrUnsupportedDatabase means that a caller's database is neither PostgreSQL nor SQLite through the supported driver.
var ErrUnsupportedDatabase = errors.New("the database must be PostgreSQL, or SQLite through github.com/ncruces/go-sqlite3/driver")

// detectSQLite reports whether conns is SQLite and not PostgreSQL. It asks the server, since a PostgreSQL driver may be wrapped.
func detectSQLite(ctx context.Context, conns *sql.DB) (bool, error) {
	if conns == nil {
		return false, fmt.Errorf("%w, got nil", ErrUnsupportedDatabase)
	}
	if _, isSQLite := conns.Driver().(*driver.SQLite); isSQLite {
		return true, nil
	}
	tx := (&DB{sql: conns}).Autocommit(ctx)
	version, err := scalar[string](tx, `SELECT version()`)
	if strings.HasPrefix(version, "PostgreSQL") {
		return false, nil
	}
	if err != nil {
		if _, sqliteErr := scalar[string](tx, `SELECT sqlite_version()`); sqliteErr != nil {
			return false, fmt.Errorf("query the database's version: %w", err)
		}
	}
	return false, fmt.Errorf("%w, got the driver %T", ErrUnsupportedDatabase, conns.Driver())
}
