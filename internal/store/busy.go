package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/belay/belay/internal/disk"
)

// beginSQLite begins a write transaction on conn. It waits for SQLite's write lock for the idle timeout that
// disk.WithLockTimeouts set on ctx, or else for the driver's minute. release must be called once the transaction has ended.
func (db *DB) beginSQLite(ctx context.Context, conn *sql.Conn) (tx *sql.Tx, release func(), err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	release = func() { cancel(nil) }
	if timeouts, ok := disk.GetLockTimeouts(ctx); ok {
		timer := time.AfterFunc(timeouts.Idle, func() {
			cancel(fmt.Errorf("the database %s was busy for %s", db.file, timeouts.Idle))
		})
		defer timer.Stop()
	}
	tx, err = conn.BeginTx(ctx, nil)
	if err != nil {
		return nil, release, errors.Join(context.Cause(ctx), err)
	}
	return tx, release, nil
}
