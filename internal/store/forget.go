package store

import (
	"errors"

	"github.com/belay/belay/internal/timeline"
)

// ForgetSession deletes a session, all but its external calls and the bare row that they belong to.
// Its messages stay until DeleteMessage, since forks may share them.
func (tx Tx) ForgetSession(session timeline.Session) error {
	ops, err := tx.Operations(session.Workspace)
	if err = errors.Join(err, tx.lockSession(session.ID)); err != nil {
		return err
	}
	for _, op := range ops {
		if op.Session != session.ID {
			continue
		}
		op.MetadataUpdate = timeline.MetadataUpdate{Reverses: op.Reverses, AbandonedCalls: op.AbandonedCalls}
		if err := tx.SaveOperation(op); err != nil {
			return err
		}
		if err := tx.exec(`UPDATE points SET message = 0 WHERE id = $1`, op.Saved); err != nil {
			return err
		}
	}
	for _, statement := range []string{
		`DELETE FROM points WHERE session = $1`, `DELETE FROM works WHERE session = $1`, `DELETE FROM events WHERE session = $1`,
		`DELETE FROM prompts WHERE session = $1`, `DELETE FROM notices WHERE session = $1`,
		`DELETE FROM prompt_keys WHERE session = $1`, `DELETE FROM leases WHERE session = $1`, `DELETE FROM wakeups WHERE session = $1`,
		`DELETE FROM aliases WHERE session = $1`, `DELETE FROM transcripts WHERE session = $1`,
		`DELETE FROM calls WHERE session = $1 AND class <> '` + string(timeline.ClassExternal) + `'`,
		`UPDATE calls SET point = 0, parent = 0, tail = 0, reach = 0 WHERE session = $1`,
		// A colon is in no live session's name, so the name is free again.
		`UPDATE sessions SET name = name || ':' || id, workspace = 0, epoch = epoch + 1, head = 0, tail = 0, work = 0,
			settings = NULL, wait = NULL, pick_base = NULL WHERE id = $1`,
		`DELETE FROM bases WHERE lineage = (SELECT lineage FROM sessions WHERE id = $1)
			AND NOT EXISTS (SELECT 1 FROM sessions s WHERE s.lineage = bases.lineage AND s.workspace > 0)`,
	} {
		if err := tx.exec(statement, session.ID); err != nil {
			return err
		}
	}
	return nil
}

// ForgetWorkspace deletes the backup snapshots of a forgotten fork's workspace and frees its path.
// The forks that were made from it are handed on to the workspace that it came from.
func (tx Tx) ForgetWorkspace(fork timeline.Session) error {
	return errors.Join(
		tx.exec(`DELETE FROM operations WHERE workspace = $1`, fork.Workspace),
		tx.exec(`DELETE FROM points WHERE workspace = $1`, fork.Workspace),
		tx.exec(`UPDATE workspaces SET path = NULL WHERE id = $1`, fork.Workspace),
		tx.exec(`UPDATE sessions SET pick_into = $2 WHERE pick_into = $1`, fork.Workspace, fork.PickInto))
}

// UnusedMessages lists the messages that no conversation reaches, newest first. None of them can come into use again.
func (tx Tx) UnusedMessages() ([]int64, error) {
	return column[int64](tx, `WITH RECURSIVE used (id) AS (
			SELECT id FROM (SELECT message AS id FROM points UNION SELECT opening FROM points
				UNION SELECT tail FROM sessions UNION SELECT tail FROM calls) ends
			UNION SELECT m.previous FROM messages m JOIN used ON m.id = used.id)
		SELECT id FROM messages EXCEPT SELECT id FROM used ORDER BY id DESC`)
}

// DeleteMessage deletes a message.
func (tx Tx) DeleteMessage(id int64) error { return tx.exec(`DELETE FROM messages WHERE id = $1`, id) }
