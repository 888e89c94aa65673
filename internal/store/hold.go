package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
)

// Hold is a lock among all the machines that share a database, for work that spans several transactions.
// It lasts as long as its connection. On SQLite it is nothing, since lock files do its job.
type Hold struct {
	db   *DB
	conn *sql.Conn
}

// maxHolds keeps holds from taking every connection of a pool, and then waiting for one more.
const maxHolds = 3

// HoldGC waits until no other collection runs.
func (db *DB) HoldGC(ctx context.Context) (Hold, error) {
	return db.hold(ctx, fmt.Sprintf(`SELECT pg_advisory_lock(%d)`, gcLock))
}

// HoldWorkspace waits until nobody else rewrites the workspace's history, and keeps objects from being deleted.
func (db *DB) HoldWorkspace(ctx context.Context, id int64) (Hold, error) {
	return db.hold(ctx, fmt.Sprintf(`SELECT pg_advisory_lock(%d); SELECT pg_advisory_lock_shared(%d)`, workspaceLock+lockKey(id), sweepLock))
}

func (db *DB) hold(ctx context.Context, statement string) (Hold, error) {
	if db.sqlite {
		return Hold{}, nil
	}
	select {
	case db.holds <- struct{}{}:
	case <-ctx.Done():
		return Hold{}, ctx.Err()
	}
	conn, err := db.sql.Conn(ctx)
	if err != nil {
		<-db.holds
		return Hold{}, db.Autocommit(ctx).failed(err)
	}
	h := Hold{db, conn}
	if err := (Tx{ctx: ctx, db: db, on: conn}).exec(statement); err != nil {
		h.Release()
		return Hold{}, err
	}
	return h, nil
}

// Check returns an error if the hold has been lost, as it is when the database restarts.
func (h Hold) Check(ctx context.Context) error {
	if h.conn == nil {
		return nil
	}
	return Tx{ctx: ctx, db: h.db, on: h.conn}.exec(`SELECT 1`)
}

// Release ends the hold.
func (h Hold) Release() {
	if h.conn == nil {
		return
	}
	if _, err := h.conn.ExecContext(context.Background(), `SELECT pg_advisory_unlock_all()`); err != nil {
		_ = h.conn.Raw(func(any) error { return driver.ErrBadConn }) // It must not go back to the pool with its locks.
	}
	_ = h.conn.Close()
	<-h.db.holds
}
