package store

import (
	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/timeline"
)

var points = table[timeline.Point]{
	"points", "workspace, session, parent, turn, step, phase, tree, staged, head, branch, message, opening, work, manual, final, compacted, knows, prompt, label, tokens, changed, created",
	func(p *timeline.Point) (*int64, []any) {
		return &p.ID, []any{
			&p.Workspace, &p.Session, &p.Parent, &p.Turn, &p.Step, &p.Phase, &p.Tree, &p.Staged, &p.Head.Commit, (*text)(&p.Head.Branch),
			&p.Message, &p.Opening, &p.ChangeSet, &p.Manual, &p.Final, &p.Compacted, &p.Knows, (*packed)(&p.Prompt), (*text)(&p.Label), asJSON(&p.Usage), asJSON(&p.Changed),
			(*instant)(&p.Created),
		}
	},
}

// Point returns the point with that id.
func (tx Tx) Point(id int64) (timeline.Point, error) { return points.get(tx, id) }

// Points lists a session's points, oldest first.
func (tx Tx) Points(session int64) ([]timeline.Point, error) {
	return points.all(tx, `WHERE session = $1 ORDER BY id`, session)
}

// FirstPoint returns the point at which a session starts.
func (tx Tx) FirstPoint(session int64) (timeline.Point, error) {
	return points.one(tx, `WHERE session = $1 ORDER BY turn, step, phase`, session)
}

// TurnStart returns a turn's first point. In a fork's first turn, that can be a step's.
func (tx Tx) TurnStart(session int64, turn int) (timeline.Point, error) {
	return points.one(tx, `WHERE session = $1 AND turn = $2 ORDER BY step, phase`, session, turn)
}

// PointAt returns the last of a session's points that the address matches.
func (tx Tx) PointAt(session int64, at timeline.Address) (timeline.Point, error) {
	if at.Step == 0 && at.Phase == "" {
		return points.one(tx, `WHERE session = $1 AND turn = $2 ORDER BY step DESC, phase DESC`, session, at.Turn)
	}
	return points.one(tx, `WHERE session = $1 AND turn = $2 AND step = $3 AND $4 IN ('', phase) ORDER BY phase DESC`,
		session, at.Turn, at.Step, at.Phase)
}

// NextTurnStart returns the latest turn start that follows on from a point of the given turn.
func (tx Tx) NextTurnStart(session int64, turn int) (timeline.Point, error) {
	return points.one(tx, `WHERE session = $1 AND turn > $2 AND step = 0
		AND parent IN (SELECT id FROM points WHERE session = $1 AND turn = $2) ORDER BY turn DESC`, session, turn)
}

// PointLabelled returns the latest point with that label among a namespace's workspaces.
func (tx Tx) PointLabelled(namespace, label string) (timeline.Point, error) {
	return points.one(tx, `WHERE label = $1 AND length(label) > 0
		AND workspace IN (SELECT id FROM workspaces WHERE family = $2) ORDER BY id DESC`, bytesOf(label), bytesOf(namespace))
}

// AddPoint inserts p and sets its id.
func (tx Tx) AddPoint(p *timeline.Point) error { return points.insert(tx, p) }

// RepliesOnLine returns the replies whose calls were answered on the way to a point of their own session, and the
// id of the latest compaction on that way, or zero. It may leave out what is older than the point oldest.
func (tx Tx) RepliesOnLine(point, oldest int64) (replies []int64, compaction int64, err error) {
	var id, parent int64
	var isCompaction bool
	err = tx.collect([]any{&id, &parent, &isCompaction}, func() error {
		replies = append(replies, parent)
		if isCompaction {
			compaction = max(compaction, id)
		}
		return nil
	}, `WITH RECURSIVE line (id, parent, phase, compacted) AS (
			SELECT id, parent, phase, compacted FROM points WHERE id = $1
			UNION ALL SELECT p.id, p.parent, p.phase, p.compacted FROM points p JOIN line ON p.id = line.parent WHERE p.id >= $2)
		SELECT id, parent, compacted FROM line WHERE phase = 'b'`, point, oldest)
	return replies, compaction, err
}

// SetOpening notes the message that began a turn, in the transaction that adds the turn's start.
func (tx Tx) SetOpening(point, message int64) error {
	return tx.exec(`UPDATE points SET opening = $2 WHERE id = $1`, point, message)
}

// Label names a point.
func (tx Tx) Label(point int64, label string) error {
	return tx.exec(`UPDATE points SET label = $2 WHERE id = $1`, point, bytesOf(label))
}

// AddMessage appends a message to the conversation that ends at previous, and returns its id.
func (tx Tx) AddMessage(previous int64, body []byte) (int64, error) {
	return scalar[int64](tx, `INSERT INTO messages (previous, body) VALUES ($1, $2) RETURNING id`, previous, object.Pack(body))
}

// MessagesAfter returns what the conversation that ends at last has after the message known. It reports false if that is not in it.
func (tx Tx) MessagesAfter(known, last int64) (bodies [][]byte, found bool, err error) {
	var previous int64
	var body []byte
	found = known == last
	err = tx.collect([]any{&previous, &body}, func() error {
		unpacked, err := object.Unpack(body)
		found, bodies = found || previous == known, append(bodies, unpacked)
		return err
	}, `WITH RECURSIVE line (id) AS (
			SELECT CAST($1 AS BIGINT) UNION ALL SELECT m.previous FROM messages m JOIN line ON m.id = line.id WHERE m.previous > $2)
		SELECT previous, body FROM messages WHERE id IN (SELECT id FROM line) AND id > $2 ORDER BY id`, last, known)
	return bodies, found, err
}

// Messages returns the conversation that ends at last, from its start.
func (tx Tx) Messages(last int64) ([][]byte, error) {
	bodies, _, err := tx.MessagesAfter(0, last)
	return bodies, err
}
