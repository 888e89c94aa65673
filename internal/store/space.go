package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/belay/belay/internal/failpoint"
	"github.com/belay/belay/internal/object"
)

// Size returns how many bytes the database's contents take. On SQLite it is quick.
func (tx Tx) Size() (int64, error) {
	if !tx.db.sqlite { // Its files keep the disk space of what has been deleted, so their size would mislead retention.
		objects, objectsErr := scalar[int64](tx, `SELECT coalesce(sum(length(data)), 0) FROM objects`)
		conversations, err := tx.ConversationSize()
		return objects + conversations, errors.Join(objectsErr, err)
	}
	return scalar[int64](tx, `SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size`)
}

// ConversationSize returns how many bytes messages, calls, events and transcripts take.
func (tx Tx) ConversationSize() (int64, error) {
	return scalar[int64](tx, `SELECT (SELECT coalesce(sum(length(body)), 0) FROM messages)
		+ (SELECT coalesce(sum(length(input)), 0) FROM calls) + (SELECT coalesce(sum(length(body)), 0) FROM events)
		+ (SELECT coalesce(sum(length(body)), 0) FROM transcripts)`)
}

// Shrink hands free pages back to the file system, a few at a time so that other writers get their turn.
// It reports whether deleted data may linger in the files, because somebody was reading meanwhile.
func (db *DB) Shrink(ctx context.Context) (lingers bool, err error) {
	for last := int64(-1); db.sqlite; {
		free, err := scalar[int64](db.Autocommit(ctx), `PRAGMA freelist_count`)
		if err != nil {
			return false, err
		}
		if free == 0 || free == last { // A database that was not made here may not support it.
			return db.emptyLog(ctx)
		}
		last = free
		if err := db.UpdateNoSync(ctx, func(tx Tx) error { return tx.exec(`PRAGMA incremental_vacuum(1024)`) }); err != nil {
			return false, err
		}
	}
	return false, nil
}

// emptyLog keeps writers waiting while it waits for readers, so it has a short timeout.
func (db *DB) emptyLog(ctx context.Context) (busy bool, err error) {
	conn, err := db.sql.Conn(ctx)
	if err != nil {
		return false, err
	}
	defer conn.Close()
	tx := Tx{ctx: ctx, db: db, on: conn}
	timeout, err := scalar[int](tx, `PRAGMA busy_timeout`)
	if err = errors.Join(err, failpoint.At("store.shrink")); err != nil {
		return false, err
	}
	if err = tx.exec(`PRAGMA busy_timeout = 2000`); err == nil {
		err = tx.each([]any{&busy, new(int), new(int)}, func() error { return nil }, `PRAGMA wal_checkpoint(TRUNCATE)`)
	}
	_, restored := conn.ExecContext(context.WithoutCancel(ctx), fmt.Sprint(`PRAGMA busy_timeout = `, timeout))
	return busy, errors.Join(err, restored)
}

// Problems returns what is wrong with the database itself, or with the references between its rows.
func (tx Tx) Problems() ([]string, error) {
	var problems []string
	if tx.db.sqlite {
		var err error
		if problems, err = column[string](tx, `SELECT integrity_check FROM pragma_integrity_check WHERE integrity_check <> 'ok'`); err != nil {
			return nil, err
		}
	}
	for _, ref := range [][3]string{
		{"points", "parent", "points"}, {"points", "message", "messages"}, {"points", "work", "works"},
		{"points", "session", "sessions"}, {"points", "workspace", "workspaces"},
		{"sessions", "head", "points"}, {"sessions", "tail", "messages"}, {"sessions", "work", "works"}, {"sessions", "workspace", "workspaces"},
		{"messages", "previous", "messages"}, {"works", "previous", "works"}, {"calls", "point", "points"}, {"calls", "tail", "messages"},
		{"points", "opening", "messages"}, {"operations", "saved", "points"},
	} {
		broken, err := column[string](tx, `SELECT 'row ' || id || ' of `+ref[0]+` has lost its `+ref[1]+`' FROM `+ref[0]+` r
			WHERE r.`+ref[1]+` > 0 AND NOT EXISTS (SELECT 1 FROM `+ref[2]+` t WHERE t.id = r.`+ref[1]+`)`)
		if err != nil {
			return nil, err
		}
		problems = append(problems, broken...)
	}
	var id int64
	var body []byte
	err := tx.each([]any{&id, &body}, func() error {
		if _, err := object.Unpack(body); err != nil {
			problems = append(problems, fmt.Sprintf("message %d: %v", id, err))
		}
		return nil
	}, `SELECT id, body FROM messages`)
	return problems, err
}

// EachSnapshotCount calls visit with the path of each workspace that has snapshots, and their number.
func (tx Tx) EachSnapshotCount(visit func(path string, count int)) error {
	var path text
	var count int
	return tx.each([]any{&path, &count}, func() error {
		visit(string(path), count)
		return nil
	}, `SELECT w.path, count(*) FROM points p JOIN workspaces w ON w.id = p.workspace WHERE p.tree IS NOT NULL GROUP BY w.id, w.path`)
}
