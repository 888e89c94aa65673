package store

import (
	"errors"
	"slices"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/timeline"
)

// Passage says how a session's move between two stores stands, as seen from this one.
type Passage string

// The states of a move. Only a session that has never moved, or whose latest move is Arrived, may go on.
const (
	// Leaving means that the other store may or may not have the session.
	Leaving Passage = "leaving"
	Gone    Passage = "gone"
	Arrived Passage = "arrived"
)

// Move is one move of a session into or out of the store.
type Move struct {
	ID, Session int64
	// Ticket names the move in both stores, and Identity names the session in all that it has been in.
	Ticket, Identity string
	// Hop counts the session's moves.
	Hop   int64
	State Passage
	// Peer is the id of the store that a session left for.
	Peer string
}

// Away reports whether the session belongs to another store, or may.
func (m Move) Away() bool { return m.State == Leaving || m.State == Gone }

var moves = table[Move]{"moves", "session, ticket, identity, hop, state, peer", func(m *Move) (*int64, []any) {
	return &m.ID, []any{&m.Session, &m.Ticket, &m.Identity, &m.Hop, &m.State, &m.Peer}
}}

// LatestMove returns a session's latest move.
func (tx Tx) LatestMove(session int64) (Move, error) {
	return moves.one(tx, `WHERE session = $1 ORDER BY id DESC`, session)
}

// MoveWith returns the move that has the ticket.
func (tx Tx) MoveWith(ticket string) (Move, error) { return moves.one(tx, `WHERE ticket = $1`, ticket) }

// LatestMoveOf returns the latest move of a namespace's sessions that have the identity.
func (tx Tx) LatestMoveOf(namespace, identity string) (Move, error) {
	return moves.one(tx, `WHERE identity = $2 AND session IN (SELECT id FROM sessions WHERE family = $1 AND workspace > 0) ORDER BY id DESC`,
		bytesOf(namespace), identity)
}

// AddMove inserts m and sets its id.
func (tx Tx) AddMove(m *Move) error { return moves.insert(tx, m) }

// CancelMove deletes a move that did not take place.
func (tx Tx) CancelMove(m Move) error { return tx.exec(`DELETE FROM moves WHERE id = $1`, m.ID) }

// FinishMove records that the other store has the session, and with it the queue.
func (tx Tx) FinishMove(m Move) error {
	return errors.Join(tx.exec(`UPDATE moves SET state = $2 WHERE id = $1`, m.ID, Gone), tx.ClearQueue(m.Session))
}

// ClearQueue deletes a session's queue, its discard list and its notices.
func (tx Tx) ClearQueue(session int64) error {
	return errors.Join(tx.exec(`DELETE FROM prompts WHERE session = $1`, session), tx.exec(`DELETE FROM notices WHERE session = $1`, session))
}

// AppendPrompt puts p, as it is, at the end of a session's queue or discard list.
func (tx Tx) AppendPrompt(session int64, p timeline.Prompt, discarded bool) error {
	direct := p.Direct
	if err := tx.AddPrompt(session, &p, false); err != nil {
		return err
	}
	return tx.exec(`UPDATE prompts SET direct = $2, discarded = $3 WHERE id = $1`, p.ID, direct, discarded)
}

// StoreID returns the id by which other stores know this one. The first call makes it fresh.
func (tx Tx) StoreID(fresh string) (string, error) {
	if err := tx.exec(`INSERT INTO self (one, id) VALUES (1, $1) ON CONFLICT DO NOTHING`, fresh); err != nil {
		return "", err
	}
	return scalar[string](tx, `SELECT id FROM self`)
}

// Rehome stores the parts of s that SaveSession leaves, for a session that has come from another store.
func (tx Tx) Rehome(s timeline.Session) error {
	return tx.exec(`UPDATE sessions SET workspace = $2, lineage = $3, pick_into = $4, pick_base = $5, agent = $6, settings = $7 WHERE id = $1`,
		s.ID, s.Workspace, s.Lineage, s.PickInto, s.PickBase, bytesOf(s.Agent), s.Settings)
}

// Holds returns those of the objects that the store has.
func (tx Tx) Holds(hashes []object.Hash) (map[object.Hash]bool, error) {
	held := map[object.Hash]bool{}
	for some := range slices.Chunk(hashes, 128) {
		args := make([]any, len(some))
		for i := range some {
			args[i] = some[i][:]
		}
		found, err := column[object.Hash](tx, `SELECT hash FROM objects WHERE hash IN (`+placeholders(len(some))+`)`, args...)
		if err != nil {
			return nil, err
		}
		for _, hash := range found {
			held[hash] = true
		}
	}
	return held, nil
}

// ArrivedTrees returns the last known files of the few sessions of a namespace that arrived last.
func (tx Tx) ArrivedTrees(namespace string) ([]object.Hash, error) {
	return column[object.Hash](tx, `SELECT w.tree FROM moves m JOIN sessions s ON s.id = m.session JOIN workspaces w ON w.id = s.workspace
		WHERE s.family = $1 AND m.state = $2 ORDER BY m.id DESC LIMIT 4`, bytesOf(namespace), Arrived)
}

// Link is a position in a linked list of messages or of changes.
type Link struct {
	ID       int64 `json:"ID"`
	Previous int64 `json:"Previous"`
}

// MessageLinks lists the messages that a session reaches, oldest first.
func (tx Tx) MessageLinks(session int64) ([]Link, error) {
	return tx.links("messages", `SELECT message AS id FROM points WHERE session = $1 UNION SELECT opening FROM points WHERE session = $1
		UNION SELECT tail FROM sessions WHERE id = $1 UNION SELECT tail FROM calls WHERE session = $1`, session)
}

// ChangeSetLinks lists the batches of changes that a session reaches, oldest first.
func (tx Tx) ChangeSetLinks(session int64) ([]Link, error) {
	return tx.links("works", `SELECT work AS id FROM points WHERE session = $1 UNION SELECT work FROM sessions WHERE id = $1`, session)
}

func (tx Tx) links(table, ends string, session int64) (links []Link, err error) {
	var link Link
	err = tx.each([]any{&link.ID, &link.Previous}, func() error {
		links = append(links, link)
		return nil
	}, `WITH RECURSIVE used (id) AS (SELECT id FROM (`+ends+`) ends UNION SELECT t.previous FROM `+table+` t JOIN used ON t.id = used.id)
		SELECT id, previous FROM `+table+` WHERE id IN (SELECT id FROM used) ORDER BY id`, session)
	return links, err
}

// Message returns one message.
func (tx Tx) Message(id int64) ([]byte, error) {
	body, err := scalar[[]byte](tx, `SELECT body FROM messages WHERE id = $1`, id)
	if err != nil {
		return nil, err
	}
	return object.Unpack(body)
}

// AddChangeSet inserts w after the batch that it names, and sets its id.
func (tx Tx) AddChangeSet(w *timeline.ChangeSet) error { return changeSets.insert(tx, w) }

// SetChangeSetCall records in which call's window a batch of changes was made.
func (tx Tx) SetChangeSetCall(changeSetID, call int64) error {
	return tx.exec(`UPDATE works SET call = $2 WHERE id = $1`, changeSetID, call)
}

// CountEvents returns how many events a session has.
func (tx Tx) CountEvents(session int64) (int, error) {
	return scalar[int](tx, `SELECT count(*) FROM events WHERE session = $1`, session)
}
