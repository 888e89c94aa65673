package store

import "github.com/belay/belay/internal/timeline"

var prompts = table[timeline.Prompt]{
	"prompts", "delivery, direct, body, attachments",
	func(p *timeline.Prompt) (*int64, []any) {
		return &p.ID, []any{&p.Delivery, &p.Direct, (*text)(&p.Text), asJSON(&p.Attachments)}
	},
}

// AddPrompt puts p in the session's queue and sets its id. A direct prompt goes to the front, and any other to the back.
func (tx Tx) AddPrompt(session int64, p *timeline.Prompt, direct bool) (err error) {
	position := "max(place) + 1"
	if p.Direct = direct; direct {
		position, p.Delivery = "min(place) - 1", timeline.Queue
	}
	p.ID, err = scalar[int64](tx, `INSERT INTO prompts (session, place, discarded, delivery, direct, body, attachments)
		VALUES ($1, (SELECT coalesce(`+position+`, 0) FROM prompts WHERE session = $1), $2, $3, $4, $5, $6) RETURNING id`,
		session, false, p.Delivery, p.Direct, bytesOf(p.Text), asJSON(&p.Attachments))
	return err
}

// Prompts lists the session's queue in the order of delivery.
func (tx Tx) Prompts(session int64) ([]timeline.Prompt, error) {
	queue, err := prompts.all(tx, `WHERE session = $1 AND NOT discarded ORDER BY place`, session)
	return timeline.InOrder(queue), err
}

// Discarded lists the session's discard list.
func (tx Tx) Discarded(session int64) ([]timeline.Prompt, error) {
	return prompts.all(tx, `WHERE session = $1 AND discarded ORDER BY place`, session)
}

// HasSteer reports whether a steer is waiting. It reads no prompt's content.
func (tx Tx) HasSteer(session int64) (bool, error) {
	return scalar[bool](tx, `SELECT EXISTS (SELECT 1 FROM prompts WHERE session = $1 AND NOT discarded AND delivery = $2)`, session, timeline.Steer)
}

// TakePrompt removes p from the queue. It returns ErrNotFound if p is gone or its text has changed.
func (tx Tx) TakePrompt(session int64, p timeline.Prompt) error {
	_, err := scalar[int64](tx, `DELETE FROM prompts WHERE session = $1 AND id = $2 AND body = $3 AND NOT discarded RETURNING id`,
		session, p.ID, bytesOf(p.Text))
	return err
}

// RemovePrompt deletes a prompt from the queue or the discard list.
func (tx Tx) RemovePrompt(session, id int64) error {
	_, err := scalar[int64](tx, `DELETE FROM prompts WHERE session = $1 AND id = $2 RETURNING id`, session, id)
	return err
}

// EditPrompt replaces the text of a prompt in the queue or the discard list.
func (tx Tx) EditPrompt(session, id int64, body string) error {
	_, err := scalar[int64](tx, `UPDATE prompts SET body = $3 WHERE session = $1 AND id = $2 RETURNING id`, session, id, bytesOf(body))
	return err
}

// Arrange makes the prompts the session's queue, in that order. Discarded ones among them come back.
func (tx Tx) Arrange(session int64, queue []timeline.Prompt) error {
	after, err := scalar[int64](tx, `SELECT coalesce(max(place), 0) FROM prompts WHERE session = $1`, session)
	for i := 0; err == nil && i < len(queue); i++ {
		err = tx.exec(`UPDATE prompts SET place = $2, discarded = $3, direct = $4 WHERE id = $1`, queue[i].ID, after+1+int64(i), false, queue[i].Direct)
	}
	return err
}

// Discard moves the whole queue to the discard list, and returns how many prompts that was.
func (tx Tx) Discard(session int64) (int64, error) {
	return tx.count(`UPDATE prompts SET discarded = $2, direct = $3 WHERE session = $1 AND NOT discarded`, session, true, false)
}
