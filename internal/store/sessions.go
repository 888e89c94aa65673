package store

import (
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/timeline"
)

// ErrFenced means that a newer writer has taken the session.
var ErrFenced = errors.New("another process has taken over the session")

var sessions = table[timeline.Session]{
	"sessions", "workspace, family, name, agent, settings, epoch, holder, head, tail, work, rewound, turns, paused, " +
		"batch, aborting, ended_at, wait, lineage, origin, pick_into, pick_base, created, active",
	func(s *timeline.Session) (*int64, []any) {
		return &s.ID, []any{
			&s.Workspace, (*text)(&s.Namespace), &s.Name, (*text)(&s.Agent), &s.Settings, &s.Epoch, (*text)(&s.Holder),
			&s.Head, &s.Tail, &s.ChangeSet, &s.Rewound, &s.Turns, &s.Paused, &s.Batch, &s.Aborting, &s.EndedAt, asJSON(&s.Wait), &s.Lineage,
			&s.Origin, &s.PickInto, &s.PickBase, (*instant)(&s.Created), (*instant)(&s.Active),
		}
	},
}

// Session returns the session with that id. In a transaction, no other can change it or its relatives from then on.
func (tx Tx) Session(id int64) (timeline.Session, error) {
	if err := tx.lockSession(id); err != nil {
		return timeline.Session{}, err
	}
	return sessions.one(tx, `WHERE id = $1 AND workspace > 0`, id)
}

// SessionNamed finds a session in a namespace. Case does not matter, as on some file systems it does not in refs.
func (tx Tx) SessionNamed(namespace, name string) (timeline.Session, error) {
	if !utf8.ValidString(name) || strings.ContainsRune(name, 0) { // PostgreSQL would refuse the query.
		return timeline.Session{}, ErrNotFound
	}
	if err := tx.lockName(namespace + "/" + strings.ToLower(name)); err != nil {
		return timeline.Session{}, err
	}
	return sessions.one(tx, `WHERE family = $1 AND lower(name) = lower($2)`, bytesOf(namespace), name)
}

// Sessions lists a namespace's sessions, the most recently active first.
func (tx Tx) Sessions(namespace string) ([]timeline.Session, error) {
	return sessions.all(tx, `WHERE family = $1 AND workspace > 0 ORDER BY active DESC`, bytesOf(namespace))
}

// HeldSessions is Sessions for those that have a holder on record.
func (tx Tx) HeldSessions(namespace string) ([]timeline.Session, error) {
	return sessions.all(tx, `WHERE family = $1 AND workspace > 0 AND length(holder) > 0 ORDER BY active DESC`, bytesOf(namespace))
}

// RecentSessions lists up to limit of a workspace's sessions, the most recently active first.
func (tx Tx) RecentSessions(workspace int64, limit int) ([]timeline.Session, error) {
	return sessions.all(tx, `WHERE workspace = $1 AND workspace > 0 ORDER BY active DESC LIMIT $2`, workspace, limit)
}

// ManualSession returns the id of the workspace's most recently active session whose head is a manual checkpoint.
func (tx Tx) ManualSession(workspace int64) (int64, error) {
	return scalar[int64](tx, `SELECT id FROM sessions WHERE workspace = $1 AND workspace > 0 AND manual ORDER BY active DESC LIMIT 1`, workspace)
}

// AddSession inserts s, and sets its id and its lineage: that of its origin, or of the fork whose directory it is in, or a new one.
func (tx Tx) AddSession(s *timeline.Session) (err error) {
	if err := sessions.insert(tx, s); err != nil {
		return err
	}
	s.Lineage, err = scalar[int64](tx, `UPDATE sessions SET lineage = coalesce(
		(SELECT o.lineage FROM sessions o JOIN points p ON p.session = o.id WHERE p.id = $2),
		(SELECT min(f.lineage) FROM sessions f WHERE f.workspace = $3 AND f.pick_into <> 0),
		$1) WHERE id = $1 RETURNING lineage`, s.ID, s.Origin, s.Workspace)
	return err
}

// SessionName returns a session's name, also if it has been forgotten.
func (tx Tx) SessionName(id int64) (string, error) {
	name, err := scalar[string](tx, `SELECT name FROM sessions WHERE id = $1`, id)
	name, _, _ = strings.Cut(name, ":")
	return name, err
}

// Claim stores a session's new holder, agent and settings, and returns the holder's epoch.
func (tx Tx) Claim(s timeline.Session) (int64, error) {
	return scalar[int64](tx, `UPDATE sessions SET epoch = epoch + 1, holder = $2, agent = $3, settings = $4 WHERE id = $1 RETURNING epoch`,
		s.ID, bytesOf(s.Holder), bytesOf(s.Agent), s.Settings)
}

// SaveSettings stores what a harness keeps with a session.
func (tx Tx) SaveSettings(session int64, settings []byte) error {
	return tx.exec(`UPDATE sessions SET settings = $2 WHERE id = $1`, session, settings)
}

// Unclaim ends the epoch, unless another writer has already done so.
func (tx Tx) Unclaim(session, epoch int64) error {
	if err := tx.lockSession(session); err != nil {
		return err
	}
	return tx.exec(`UPDATE sessions SET epoch = epoch + 1, holder = NULL WHERE id = $1 AND epoch = $2`, session, epoch)
}

// SaveSession stores what can change in s, or returns ErrFenced if its epoch is no longer the session's.
func (tx Tx) SaveSession(s timeline.Session) error {
	changed, err := tx.count(`UPDATE sessions SET head = $3, tail = $4, work = $5, rewound = $6,
		manual = EXISTS (SELECT 1 FROM points p WHERE p.id = $3 AND p.manual),
		turns = $7, paused = $8, active = $9, batch = $10, aborting = $11, ended_at = $12, wait = $13 WHERE id = $1 AND epoch = $2`,
		s.ID, s.Epoch, s.Head, s.Tail, s.ChangeSet, s.Rewound, s.Turns, s.Paused, (*instant)(&s.Active), s.Batch, s.Aborting, s.EndedAt, asJSON(&s.Wait))
	if err == nil && changed == 0 {
		return ErrFenced
	}
	return err
}

// SetPickBase records up to where a fork has been picked.
func (tx Tx) SetPickBase(session int64, base object.Hash) error {
	if err := tx.lockSession(session); err != nil {
		return err
	}
	return tx.exec(`UPDATE sessions SET pick_base = $2 WHERE id = $1`, session, base)
}

// AddEvent stores an event and sets its sequence number.
func (tx Tx) AddEvent(session int64, event *timeline.Event) (err error) {
	event.Seq, err = scalar[int64](tx, `INSERT INTO events (session, seq, body)
		VALUES ($1, (SELECT coalesce(max(seq), 0) + 1 FROM events WHERE session = $1), $2) RETURNING seq`, session, asJSON(event))
	return err
}

// Events lists a session's events whose sequence number is above after.
func (tx Tx) Events(session, after int64) ([]timeline.Event, error) {
	var events []timeline.Event
	var event timeline.Event
	err := tx.each([]any{asJSON(&event), &event.Seq}, func() error {
		events, event = append(events, event), timeline.Event{}
		return nil
	}, `SELECT body, seq FROM events WHERE session = $1 AND seq > $2 ORDER BY seq`, session, after)
	return events, err
}

// AddNotice keeps text for the session's model.
func (tx Tx) AddNotice(session int64, body string) error {
	return tx.exec(`INSERT INTO notices (session, body) VALUES ($1, $2)`, session, bytesOf(body))
}

// Notices lists what the session's model has not been told yet, oldest first.
func (tx Tx) Notices(session int64) ([]timeline.Notice, error) {
	return table[timeline.Notice]{"notices", "body", func(n *timeline.Notice) (*int64, []any) {
		return &n.ID, []any{(*text)(&n.Text)}
	}}.all(tx, `WHERE session = $1 ORDER BY id`, session)
}

// DropNotices deletes the session's notices up to and including the one with id last.
func (tx Tx) DropNotices(session, last int64) error {
	return tx.exec(`DELETE FROM notices WHERE session = $1 AND id <= $2`, session, last)
}
