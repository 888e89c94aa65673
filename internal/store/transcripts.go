package store

import (
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/timeline"
)

// SetAlias makes alias another name for a session.
func (tx Tx) SetAlias(alias string, session int64) error {
	return tx.exec(`INSERT INTO aliases (alias, session) VALUES ($1, $2) ON CONFLICT (alias) DO UPDATE SET session = excluded.session`,
		bytesOf(alias), session)
}

// SessionAliased returns the session that alias names.
func (tx Tx) SessionAliased(alias string) (timeline.Session, error) {
	return sessions.one(tx, `WHERE id = (SELECT session FROM aliases WHERE alias = $1) AND workspace > 0`, bytesOf(alias))
}

// AddTranscript stores the part of a transcript that begins at the byte start, in place of any that began there.
func (tx Tx) AddTranscript(session int64, name string, start int64, part []byte) error {
	return tx.exec(`INSERT INTO transcripts (session, name, start, body) VALUES ($1, $2, $3, $4)
		ON CONFLICT (session, name, start) DO UPDATE SET body = excluded.body`, session, bytesOf(name), start, object.Pack(part))
}

// Transcript returns a whole transcript.
func (tx Tx) Transcript(session int64, name string) ([]byte, error) {
	var whole []byte
	var start int64
	var part packed
	err := tx.each([]any{&start, &part}, func() error {
		whole = append(whole[:min(start, int64(len(whole)))], part...)
		return nil
	}, `SELECT start, body FROM transcripts WHERE session = $1 AND name = $2 ORDER BY start`, session, bytesOf(name))
	return whole, err
}
