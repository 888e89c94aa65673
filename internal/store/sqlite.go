package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/driver"

	"github.com/belay/belay/internal/disk"
)

// FileName is the name of the database in a store's directory.
const FileName = "belay.db"

// A process that finds no other using the database reads the whole log when it
// opens it, and folding the log in costs two syncs. At this many pages the two balance.
const maxWALPages = 128

// Open opens the SQLite store in dir, which must exist, and makes or migrates it if need be.
func Open(ctx context.Context, dir string) (*DB, error) {
	file := filepath.Join(dir, FileName)
	conns, err := driver.Open(file, configure)
	if err != nil {
		return nil, err
	}
	conns.SetMaxIdleConns(4)
	conns.SetConnMaxIdleTime(time.Minute) // An idle watcher must not hold the store's files.
	db := &DB{sql: conns, sqlite: true, file: file}
	if err := db.prepare(ctx, dir); err != nil {
		return nil, errors.Join(fmt.Errorf("open the store in %s: %w", dir, err), conns.Close())
	}
	return db, nil
}

// Use keeps the store in a database that the caller opened. dir holds this machine's locks.
func Use(ctx context.Context, conns *sql.DB, dir string) (*DB, error) {
	isSQLite, err := detectSQLite(ctx, conns)
	if err != nil {
		return nil, fmt.Errorf("open the store: %w", err)
	}
	db := &DB{sql: conns, sqlite: isSQLite, holds: make(chan struct{}, maxHolds)}
	if err := db.prepare(ctx, dir); err != nil {
		return nil, fmt.Errorf("open the store: %w", err)
	}
	return db, nil
}

func configure(conn *sqlite3.Conn) error {
	if _, err := conn.Config(sqlite3.DBCONFIG_NO_CKPT_ON_CLOSE, true); err != nil {
		return err
	}
	// Otherwise SQLite compiles a query again whenever it is given new values, in case they suggest a better plan.
	if _, err := conn.Config(sqlite3.DBCONFIG_ENABLE_QPSG, true); err != nil {
		return err
	}
	// On macOS a sync reaches the disk only with fullfsync. What the user has had forgotten must not linger in the unused part of a page.
	// FAST is not enough for that: it leaves freed overflow pages as they are, and their next use may overwrite only a part.
	return conn.Exec(`PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 8388608`)
}

func (db *DB) prepare(ctx context.Context, dir string) error {
	if size, _ := getFileSize(db.file); db.file == "" || size >= minDatabaseSize {
		if format, err := db.format(ctx); err == nil && format >= len(migrations) {
			return checkFormat(format, len(migrations))
		}
	}
	// Processes that race to switch a new database to WAL mode can fail.
	lock := disk.NewLock(filepath.Join(dir, "create.lock"))
	if err := lock.Acquire(ctx); err != nil {
		return err
	}
	defer lock.Release()
	if db.file != "" {
		if err := db.beginCreation(ctx, dir); err != nil {
			return err
		}
	}
	if db.sqlite {
		if err := db.Autocommit(ctx).exec(`PRAGMA page_size = 4096; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL`); err != nil {
			return err
		}
	}
	if err := db.migrate(ctx, migrations); err != nil {
		return err
	}
	return endCreation(dir)
}

func (db *DB) closeSQLite() error {
	var busy, pages, folded int
	if !db.readOnly && db.sql.QueryRow(`PRAGMA wal_checkpoint(NOOP)`).Scan(&busy, &pages, &folded) == nil && pages > maxWALPages {
		// The write starts the log afresh. Its file keeps its length, so that later syncs need not wait for the file system's journal.
		_, _ = db.sql.Exec(`PRAGMA busy_timeout = 0; PRAGMA synchronous = NORMAL; PRAGMA wal_checkpoint(RESTART); PRAGMA user_version = 0`)
	}
	return db.sql.Close()
}
