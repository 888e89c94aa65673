// Package store keeps belay's objects and timelines in a SQL database.
//
// The SQL is what SQLite and PostgreSQL have in common. The package holds no
// rules: its callers decide what goes into one transaction.
package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/belay/belay/internal/failpoint"
	"github.com/belay/belay/internal/object"
)

// ErrNotFound means that no row matched.
var ErrNotFound = errors.New("not found")

// DB is an open store. It is safe for concurrent use, also from several processes.
type DB struct {
	sql    *sql.DB
	sqlite bool
	// file is the path of a database that this package opened, and empty for one that it was given.
	file                string
	readOnly, recreated bool
	// holds has an item for each Hold.
	holds      chan struct{}
	statements statements
	recent     recentObjects
	evicting   sync.Mutex
	// findTree, if set, is the second source for damaged trees.
	findTree func(object.Hash) ([]byte, bool)
}

// Close closes a database that Open opened. One given to Use stays open.
func (db *DB) Close() error {
	if db.file == "" {
		return nil
	}
	return db.closeSQLite()
}

type querier interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
}

// Tx runs queries. One that is passed to a callback is a transaction, and must not outlive the callback.
type Tx struct {
	ctx context.Context
	db  *DB
	on  querier
	// locked is set in a write transaction on PostgreSQL, and holds the sessions that it has locked.
	locked map[int64]bool
}

// Autocommit returns a Tx that is not a transaction: each statement sees the latest commit, and commits by itself.
func (db *DB) Autocommit(ctx context.Context) Tx { return Tx{ctx: ctx, db: db, on: db.sql} }

// View runs fn in a read-only transaction. All its queries see one snapshot, and it neither waits for writers nor blocks them.
func (db *DB) View(ctx context.Context, fn func(Tx) error) (err error) {
	var tx *sql.Tx
	if db.sqlite {
		tx, err = db.sql.BeginTx(context.WithoutCancel(ctx), &sql.TxOptions{ReadOnly: true})
	} else {
		tx, err = db.beginPostgres(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true}, "")
	}
	if err != nil {
		return fmt.Errorf("read the store: %w", err)
	}
	defer func() { _ = tx.Rollback() }()
	return fn(Tx{ctx: ctx, db: db, on: tx})
}

// Update runs fn in a write transaction, which is durable when Update returns nil.
func (db *DB) Update(ctx context.Context, fn func(Tx) error) error { return db.transact(ctx, true, fn) }

// UpdateNoSync runs fn in a write transaction. A power failure can lose the commit, atomically, unless an Update has
// finished since. On PostgreSQL it equals Update, because other machines may already have acted on the commit.
func (db *DB) UpdateNoSync(ctx context.Context, fn func(Tx) error) error {
	return db.transact(ctx, false, fn)
}

func (db *DB) transact(ctx context.Context, durable bool, fn func(Tx) error) (err error) {
	if db.readOnly {
		return fmt.Errorf("write to %s: %w", db.file, ErrReadOnly)
	}
	if !db.sqlite {
		return db.transactShared(ctx, sharedLockQuery, fn)
	}
	conn, err := db.sql.Conn(ctx)
	if err != nil {
		return fmt.Errorf("open the store: %w", err)
	}
	defer conn.Close()
	if !durable {
		if _, err := conn.ExecContext(ctx, `PRAGMA synchronous = NORMAL`); err != nil {
			return err
		}
		defer func() {
			_, restored := conn.ExecContext(context.WithoutCancel(ctx), `PRAGMA synchronous = FULL`)
			err = errors.Join(err, restored)
		}()
	}
	tx, release, err := db.beginSQLite(ctx, conn)
	defer release()
	if err != nil {
		return fmt.Errorf("write to the store: %w", err)
	}
	return db.complete(Tx{ctx: ctx, db: db, on: tx}, tx, fn)
}

// complete runs fn in a transaction that has begun, and ends that.
func (db *DB) complete(tx Tx, begun *sql.Tx, fn func(Tx) error) error {
	defer func() { _ = begun.Rollback() }()
	if err := fn(tx); err != nil {
		return err
	}
	if err := failpoint.At("store.commit"); err != nil {
		return err
	}
	if err := begun.Commit(); err != nil {
		return fmt.Errorf("write to the store: %w", errors.Join(db.classify(err), tx.ctx.Err()))
	}
	return nil
}

// dialect adapts placeholders. SQLite numbers $n by first appearance, and ?n by n.
func (db *DB) dialect(query string) string {
	if db.sqlite {
		return strings.ReplaceAll(query, "$", "?")
	}
	return query
}

func (tx Tx) exec(query string, args ...any) error {
	_, err := tx.count(query, args...)
	return err
}

// count runs a statement and returns how many rows it changed.
func (tx Tx) count(query string, args ...any) (_ int64, err error) {
	if err := tx.ctx.Err(); err != nil {
		return 0, err
	}
	var result sql.Result
	if stmt := tx.compiled(query, args); stmt != nil {
		result, err = stmt.Exec(args...)
	} else {
		result, err = tx.on.ExecContext(tx.queryContext(), tx.db.dialect(query), args...)
	}
	if err != nil {
		return 0, tx.failed(err)
	}
	return result.RowsAffected()
}

// queryContext spares SQLite's queries, which never wait, the goroutine that watching a context costs.
func (tx Tx) queryContext() context.Context {
	if tx.db.sqlite {
		return context.WithoutCancel(tx.ctx)
	}
	return tx.ctx
}

// failed reports a cancelled context as such, whatever the driver made of it.
func (tx Tx) failed(err error) error {
	if err == nil {
		return nil
	}
	if cancelled := tx.ctx.Err(); cancelled != nil {
		return cancelled
	}
	return fmt.Errorf("store: %w", tx.db.classify(err))
}

func (db *DB) classify(err error) error {
	if db.sqlite || errors.Is(err, object.ErrCorrupt) {
		return err
	}
	if err = (redactedError{err}); !isTransient(err) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}

// each scans every row into dest and then calls visit.
func (tx Tx) each(dest []any, visit func() error, query string, args ...any) error {
	return tx.scan(nil, dest, visit, query, args)
}

// collect is each for a visit that runs no query of its own.
func (tx Tx) collect(dest []any, visit func() error, query string, args ...any) error {
	return tx.scan(tx.compiled(query, args), dest, visit, query, args)
}

func (tx Tx) scan(stmt *sql.Stmt, dest []any, visit func() error, query string, args []any) (err error) {
	if err := tx.ctx.Err(); err != nil {
		return err
	}
	var rows *sql.Rows
	if stmt != nil {
		rows, err = stmt.Query(args...)
	} else {
		rows, err = tx.on.QueryContext(tx.queryContext(), tx.db.dialect(query), args...)
	}
	if err != nil {
		return tx.failed(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(dest...); err != nil {
			return tx.failed(err)
		}
		if err := cmp.Or(tx.ctx.Err(), visit()); err != nil {
			return err
		}
	}
	return tx.failed(rows.Err())
}

// column returns the first column of every row.
func column[T any](tx Tx, query string, args ...any) ([]T, error) {
	var values []T
	var value T
	err := tx.collect([]any{&value}, func() error {
		values = append(values, value)
		return nil
	}, query, args...)
	return values, err
}

// scalar returns the first column of the first row, or ErrNotFound.
func scalar[T any](tx Tx, query string, args ...any) (T, error) {
	return first(column[T](tx, query, args...))
}

func first[T any](rows []T, err error) (T, error) {
	if err == nil && len(rows) > 0 {
		return rows[0], nil
	}
	var none T
	if err == nil {
		err = ErrNotFound
	}
	return none, err
}
