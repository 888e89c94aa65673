package store

import (
	"time"

	"github.com/belay/belay/internal/timeline"
)

var operationUpdates = table[timeline.Operation]{"operations", "sequel, created", func(o *timeline.Operation) (*int64, []any) {
	return &o.ID, []any{asJSON(&o.MetadataUpdate), (*instant)(&o.Created)}
}}

// recentOperations reads the index on (workspace, number) backwards, and stops at the first operation older than $2.
const recentOperations = `WHERE workspace = $1 AND number >
	coalesce((SELECT number FROM operations WHERE workspace = $1 AND created < $2 ORDER BY number DESC LIMIT 1), 0) ORDER BY number`

// ListOperationsSince returns the id, metadata update and time of a workspace's operations from since on, oldest first.
// Its cost does not depend on the number of older operations.
func (tx Tx) ListOperationsSince(workspace int64, since time.Time) ([]timeline.Operation, error) {
	return operationUpdates.all(tx, recentOperations, workspace, (*instant)(&since))
}

// SaveMetadataUpdate replaces an operation's metadata update.
func (tx Tx) SaveMetadataUpdate(o timeline.Operation) error {
	return tx.exec(`UPDATE operations SET sequel = $2 WHERE id = $1`, o.ID, asJSON(&o.MetadataUpdate))
}

// ListEffectsAfterDivergence returns a session's external calls, on any line, that are no older than the common ancestor of two of its points.
func (tx Tx) ListEffectsAfterDivergence(session, pointA, pointB int64) ([]timeline.Entry, error) {
	// A parent's id is lower than its child's, so each step replaces the higher id with its parent.
	return calls.all(tx, `WHERE session = $1 AND class = 'external' AND point >= (
		WITH RECURSIVE walk (a, b) AS (
			SELECT CAST($2 AS BIGINT), CAST($3 AS BIGINT)
			UNION ALL SELECT p.parent, CASE WHEN a > b THEN b ELSE a END
				FROM walk JOIN points p ON p.id = CASE WHEN a > b THEN a ELSE b END WHERE a <> b)
		SELECT min(CASE WHEN a > b THEN b ELSE a END) FROM walk) ORDER BY point, id`, session, pointA, pointB)
}

// GetCall returns the call with that id.
func (tx Tx) GetCall(id int64) (timeline.Entry, error) { return calls.get(tx, id) }

// PeekSession is Session without the lock on its lineage, for reading a session that is no relative of the transaction's own.
func (tx Tx) PeekSession(id int64) (timeline.Session, error) {
	return sessions.one(tx, `WHERE id = $1 AND workspace > 0`, id)
}

// ReleaseEffects sets ReleasedAt on the calls with the given ids, which are in ascending order.
// They may belong to other lineages, so on PostgreSQL it locks their rows: a second lineage's lock could deadlock.
func (tx Tx) ReleaseEffects(ids []int64, releasedAt time.Time) error {
	query := `WHERE id = $1`
	if !tx.db.sqlite {
		query += ` FOR UPDATE`
	}
	for _, id := range ids {
		call, err := first(calls.all(tx, query, id))
		if err != nil {
			return err
		}
		call.ReleasedAt = releasedAt
		if err := tx.SaveCall(call); err != nil {
			return err
		}
	}
	return nil
}
