package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"
)

// ErrUnavailable means that the database could not be reached, or ended the transaction. A commit that fails so may
// have been made all the same, so the caller must read the store again before it goes on.
var ErrUnavailable = errors.New("the database is unavailable")

// SQLite runs one writer at a time. On PostgreSQL, a transaction reads the latest commits and takes advisory
// locks to the same effect, on only what it touches. It takes what it needs of these, in this order:
//
//  1. the sweep lock, shared, which every write transaction takes as it begins
//  2. new objects, by hash
//  3. a workspace's row
//  4. a lineage's lock, which guards its sessions, their queues and events, and the ledger that they share
//  5. a name's lock
type lockKey int64

// The kinds of lock. The low bits say which one of its kind.
const (
	sweepLock lockKey = (0x60 + iota) << 56
	migrationLock
	gcLock
	workspaceLock
	lineageLock
	nameLock
)

// idleTransactionTimeout is how long the server waits for a transaction's next statement, if nobody has evicted it.
const idleTransactionTimeout = "15s"

// beginPostgres starts a transaction and runs lockQuery, which may be empty, in it. It retries on
// another connection, since the server may have closed those that were idle in the pool.
func (db *DB) beginPostgres(ctx context.Context, opts *sql.TxOptions, lockQuery string) (tx *sql.Tx, err error) {
	for range db.sql.Stats().Idle + 1 {
		if tx, err = db.sql.BeginTx(ctx, opts); err != nil {
			continue
		}
		_, err = tx.ExecContext(ctx, fmt.Sprintf(`SET LOCAL idle_in_transaction_session_timeout = '%s'; %s`, idleTransactionTimeout, lockQuery))
		if err == nil {
			return tx, nil
		}
		if _ = tx.Rollback(); sqlState(err) == lockTimedOut {
			break
		}
	}
	return nil, db.Autocommit(ctx).failed(err)
}

const (
	sharedLockQuery = `SELECT pg_advisory_xact_lock_shared`
	// Every other writer queues behind this request, so it has a short timeout.
	exclusiveLockQuery = `SET LOCAL lock_timeout = '1s'; SELECT pg_advisory_xact_lock`
	lockTimedOut       = "55P03"
)

func (db *DB) transactShared(ctx context.Context, lock string, fn func(Tx) error) error {
	defer db.evictIfSlow(ctx)()
	tx, err := db.beginPostgres(ctx, &sql.TxOptions{Isolation: sql.LevelReadCommitted}, fmt.Sprintf("%s(%d)", lock, sweepLock))
	if err != nil {
		return err
	}
	return db.complete(Tx{ctx: ctx, db: db, on: tx, locked: map[int64]bool{}}, tx, fn)
}

// Alone is UpdateNoSync for a transaction during which no other is under way, on any machine.
func (db *DB) Alone(ctx context.Context, fn func(Tx) error) error {
	if db.sqlite {
		return db.UpdateNoSync(ctx, fn)
	}
	for {
		if err := db.transactShared(ctx, exclusiveLockQuery, fn); sqlState(err) != lockTimedOut {
			return err
		}
		if err := pause(ctx, time.Second); err != nil {
			return err
		}
	}
}

// lockSession makes a transaction the only one that works on the session and its relatives.
func (tx Tx) lockSession(id int64) error {
	if tx.locked == nil || tx.locked[id] {
		return nil
	}
	tx.locked[id] = true
	return tx.exec(`SELECT pg_advisory_xact_lock($1 + lineage) FROM sessions WHERE id = $2`, lineageLock, id)
}

// lockName makes a transaction the only one that can find a name free and take it.
func (tx Tx) lockName(name string) error {
	if tx.locked == nil {
		return nil
	}
	return tx.exec(`SELECT pg_advisory_xact_lock($1::bigint + abs(hashtext(md5($2::bytea))::bigint))`, nameLock, bytesOf(name))
}

// evictIfSlow calls evictStalled every half second until stop is called, since a slow transaction may be waiting for a paused machine.
func (db *DB) evictIfSlow(ctx context.Context) (stop func()) {
	const every = 500 * time.Millisecond
	ctx, stop = context.WithCancel(ctx)
	go func() {
		for pause(ctx, every) == nil {
			if db.evicting.TryLock() {
				// Cancelling a query would cost its connection. If this fails, idleTransactionTimeout frees the locks.
				_ = db.evictStalled(context.WithoutCancel(ctx))
				time.Sleep(every)
				db.evicting.Unlock()
			}
		}
	}()
	return stop
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// evictStalled terminates belay's transactions that have been idle for 3 s.
func (db *DB) evictStalled(ctx context.Context) error {
	return db.Autocommit(ctx).exec(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity
		WHERE datname = current_database() AND usename = current_user AND xact_start IS NOT NULL
		AND wait_event_type = 'Client' AND state_change < clock_timestamp() - interval '3 seconds'
		AND pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND classid::bigint = $1)`, int64(sweepLock>>32))
}

// redactedError gives only the root cause of a driver's error. The rest names the database's address and
// its user, and a store's error can reach a log, a client or a model.
type redactedError struct{ error }

func (e redactedError) Unwrap() error { return e.error }

func (e redactedError) Error() string {
	if lookup, ok := errors.AsType[*net.DNSError](e.error); ok {
		return "look up its host: " + lookup.Err
	}
	for err := e.error; ; {
		cause := errors.Unwrap(err)
		if several, ok := err.(interface{ Unwrap() []error }); ok {
			cause = several.Unwrap()[0]
		}
		if cause == nil {
			return err.Error()
		}
		err = cause
	}
}

func sqlState(err error) string {
	var reported interface{ SQLState() string }
	if errors.As(err, &reported) {
		return reported.SQLState()
	}
	return ""
}

// isTransient reports whether an error of PostgreSQL's is about the connection or the server, and not about the statement.
func isTransient(err error) bool {
	state := sqlState(err)
	return state == "" || slices.ContainsFunc([]string{"08", "25P03", "25006", "40", "53", "57", "58"}, func(class string) bool {
		return strings.HasPrefix(state, class)
	})
}
