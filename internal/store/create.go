package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/ncruces/go-sqlite3"

	"github.com/belay/belay/internal/object"
)

const (
	// minDatabaseSize is SQLite's smallest page. Opening a shorter file would reinitialise it and delete its WAL.
	minDatabaseSize = 512
	// creationMarker exists while a store is being created, so that a kill then is not mistaken for damage.
	creationMarker = "creating"
)

// IsRecreated reports whether Open created the database in a directory from which an earlier one was deleted.
func (db *DB) IsRecreated() bool { return db.recreated }

// getFileSize returns -1 for a file that does not exist.
func getFileSize(path string) (int64, error) {
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return -1, nil
	} else if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// beginCreation prepares the database file for its first migration, unless it has a schema already.
// It refuses a file that has lost its content. The caller holds the creation lock.
func (db *DB) beginCreation(ctx context.Context, dir string) error {
	size, err := getFileSize(db.file)
	if err != nil {
		return err
	}
	marker := filepath.Join(dir, creationMarker)
	if _, err := os.Stat(marker); err == nil && size >= 0 {
		return nil
	}
	if size >= minDatabaseSize {
		_, err := db.format(ctx)
		if errors.Is(err, sqlite3.CORRUPT) || errors.Is(err, sqlite3.NOTADB) {
			return newLostDatabaseError(fmt.Sprintf("cannot be read (%v)", err))
		} else if !errors.Is(err, sqlite3.ERROR) { // ERROR means that the table does not exist.
			return err
		}
	}
	walSize, err := getFileSize(db.file + "-wal")
	if err != nil {
		return err
	}
	locks, _ := os.ReadDir(filepath.Join(dir, "locks")) // Only an open store creates lock files.
	wasUsed := len(locks) > 0
	switch {
	case size < 0 && walSize >= 0:
		return newLostDatabaseError("is missing")
	case size >= 0 && wasUsed, size < minDatabaseSize && walSize > 0:
		return newLostDatabaseError(fmt.Sprintf("has lost its content (%d bytes remain)", size))
	}
	db.recreated = wasUsed
	if err := os.WriteFile(marker, nil, 0o600); err != nil {
		return err
	}
	// Created here so that the database, and the WAL that copies its mode, are private.
	file, err := os.OpenFile(db.file, os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

func endCreation(dir string) error {
	if err := os.Remove(filepath.Join(dir, creationMarker)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func newLostDatabaseError(condition string) error {
	return fmt.Errorf("%w: %s %s; restore %[2]s, %[2]s-wal and %[2]s-shm from a backup, or move all three away to start an empty history",
		object.ErrCorrupt, FileName, condition)
}
