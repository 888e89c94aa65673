package store

import (
	"time"

	"github.com/belay/belay/internal/timeline"
)

// TakeWorkspace starts a new epoch of a roaming workspace and returns its row. No directory from an earlier one can be saved.
func (tx Tx) TakeWorkspace(id int64) (timeline.Workspace, error) {
	if err := tx.exec(`UPDATE workspaces SET epoch = epoch + 1 WHERE id = $1`, id); err != nil {
		return timeline.Workspace{}, err
	}
	return tx.Workspace(id)
}

// now is the database's clock in milliseconds, so that machines need not agree on the time.
func (tx Tx) now() string {
	if tx.db.sqlite {
		return `CAST(unixepoch('subsec') * 1000 AS BIGINT)`
	}
	return `CAST(extract(epoch FROM clock_timestamp()) * 1000 AS BIGINT)`
}

// Lease says that the session's writer of that epoch is active for the given time. It returns ErrFenced if the epoch is over.
func (tx Tx) Lease(session, epoch int64, length time.Duration) error {
	changed, err := tx.count(`INSERT INTO leases (session, epoch, until) SELECT id, epoch, `+tx.now()+` + $3 FROM sessions WHERE id = $1 AND epoch = $2
		ON CONFLICT (session) DO UPDATE SET epoch = excluded.epoch, until = excluded.until WHERE leases.epoch <= excluded.epoch`,
		session, epoch, length.Milliseconds())
	if err == nil && changed == 0 {
		return ErrFenced
	}
	return err
}

// Leased reports whether the session's current writer has a lease that has not run out.
func (tx Tx) Leased(session timeline.Session) (bool, error) {
	return scalar[bool](tx, `SELECT EXISTS (SELECT 1 FROM leases WHERE session = $1 AND epoch = $2 AND until > `+tx.now()+`)`, session.ID, session.Epoch)
}

// Wakeup says that a roaming session may have work to do.
type Wakeup struct {
	ID, Session int64
	// Abort says that the work is to stop a turn.
	Abort bool
}

var wakeups = table[Wakeup]{"wakeups", "session, aborts", func(w *Wakeup) (*int64, []any) { return &w.ID, []any{&w.Session, &w.Abort} }}

// AddWakeup inserts w.
func (tx Tx) AddWakeup(w Wakeup) error { return wakeups.insert(tx, &w) }

// Wakeups lists up to limit wake-ups whose id is above after, oldest first.
func (tx Tx) Wakeups(after int64, limit int) ([]Wakeup, error) {
	return wakeups.all(tx, `WHERE id > $1 ORDER BY id LIMIT $2`, after, limit)
}

// DeleteWakeup deletes a wake-up that has been passed on.
func (tx Tx) DeleteWakeup(id int64) error { return tx.exec(`DELETE FROM wakeups WHERE id = $1`, id) }

// PromptKeyed returns the id of the prompt that was added to the session under key.
func (tx Tx) PromptKeyed(session int64, key string) (int64, error) {
	return scalar[int64](tx, `SELECT prompt FROM prompt_keys WHERE session = $1 AND name = $2`, session, bytesOf(key))
}

// KeyPrompt notes the key under which a prompt was added.
func (tx Tx) KeyPrompt(session int64, key string, prompt int64) error {
	return tx.exec(`INSERT INTO prompt_keys (session, name, prompt) VALUES ($1, $2, $3)`, session, bytesOf(key), prompt)
}
