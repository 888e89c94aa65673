package belay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

// Prompt is a user's message.
type Prompt struct {
	// ID is zero unless the prompt is in a queue.
	ID          int64        `json:"id"`
	Text        string       `json:"text"`
	Delivery    Delivery     `json:"delivery"`
	Attachments []Attachment `json:"attachments,omitempty"`
	// Direct is true if the prompt was added with Send.
	Direct bool `json:"-"`
}

func newPrompt(p timeline.Prompt) Prompt {
	attachments := convertSlice(p.Attachments, func(a timeline.Attachment) Attachment { return Attachment(a) })
	return Prompt{p.ID, p.Text, Delivery(p.Delivery), attachments, p.Direct}
}

func (p Prompt) convert() timeline.Prompt {
	attachments := convertSlice(p.Attachments, func(a Attachment) timeline.Attachment { return timeline.Attachment(a) })
	return timeline.Prompt{ID: p.ID, Text: p.Text, Delivery: timeline.Delivery(p.Delivery), Attachments: attachments, Direct: p.Direct}
}

// Attachment is a file sent with a prompt.
type Attachment struct {
	Name string `json:"name"`
	// MediaType is text/plain, application/pdf, or an image type such as image/png.
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

// Delivery determines when a prompt reaches the model.
type Delivery string

// The delivery modes.
const (
	// Queued waits for the running turn to end, and starts a turn of its own.
	Queued Delivery = "queue"
	// Steer joins the running turn before its next model call. If it comes too late for that, it starts a turn.
	Steer Delivery = "steer"
)

// Validate returns an error unless d is one of the delivery modes or empty.
func (d Delivery) Validate() error { return timeline.Delivery(d).Validate() }

// Queue is a session's prompts that are not in its conversation. Any process may change it at any time.
type Queue struct {
	// Prompts are in the order of delivery.
	Prompts []Prompt `json:"prompts"`
	// Discarded holds the prompts that an abort removed from the queue.
	Discarded []Prompt `json:"discarded"`
	// Paused is true if no turn starts from the queue, because of a rewind or an error.
	Paused bool `json:"paused"`
}

// Queue returns a consistent copy of the session's queue.
func (s *Session) Queue(ctx context.Context) (queue Queue, err error) {
	err = s.workspace.store.engine.DB.View(ctx, func(tx store.Tx) error {
		row, _, err := s.engine.LoadPosition(tx)
		if err != nil {
			return err
		}
		queued, discarded, err := s.loadPrompts(tx)
		queue = Queue{append([]Prompt{}, convertSlice(queued, newPrompt)...), append([]Prompt{}, convertSlice(discarded, newPrompt)...), row.Paused}
		return err
	})
	return queue, err
}

func (s *Session) loadPrompts(tx store.Tx) (queued, discarded []timeline.Prompt, err error) {
	queued, err = tx.Prompts(s.engine.ID)
	if err != nil {
		return nil, nil, fmt.Errorf("read the queue: %w", err)
	}
	discarded, err = tx.Discarded(s.engine.ID)
	return queued, discarded, wrapStep("read the discarded prompts", err)
}

// Enqueue adds a prompt to the back of the queue and returns it with its id. If its Delivery is Steer, it goes
// behind the other steers and ahead of all else. Like an edit, it ends a pause.
func (s *Session) Enqueue(ctx context.Context, prompt Prompt) (Prompt, error) {
	return s.enqueuePrompt(ctx, prompt, false, "")
}

// EnqueueOnce is Enqueue with an idempotency key, for a caller that may retry. If a prompt
// has been added to the session under key before, it adds none, and returns prompt with that one's id.
func (s *Session) EnqueueOnce(ctx context.Context, key string, prompt Prompt) (Prompt, error) {
	const maxKeyBytes = 200
	if len(key) > maxKeyBytes {
		return prompt, workspace.Errorf(ErrInvalid, "a prompt's key can be at most %d bytes long, got %d", maxKeyBytes, len(key))
	}
	return s.enqueuePrompt(ctx, prompt, false, key)
}

// Send is Enqueue for a prompt that is to run now. It goes to the front, and aborting its turn keeps the queue.
func (s *Session) Send(ctx context.Context, prompt Prompt) (Prompt, error) {
	return s.enqueuePrompt(ctx, prompt, true, "")
}

// errDuplicateKey rolls back the transaction of a prompt that has been added before.
var errDuplicateKey = errors.New("duplicate prompt key")

func (s *Session) enqueuePrompt(ctx context.Context, prompt Prompt, isDirect bool, key string) (Prompt, error) {
	if err := prompt.Delivery.Validate(); err != nil {
		return prompt, workspace.WrapInvalid(err)
	}
	prompt.Delivery = cmp.Or(prompt.Delivery, Queued)
	if strings.TrimSpace(prompt.Text) == "" && len(prompt.Attachments) == 0 {
		return prompt, workspace.Errorf(ErrInvalid, "the prompt is empty")
	}
	stored := prompt.convert()
	err := s.updateAsNonWriter(ctx, func(tx store.Tx, row *timeline.Session, _ timeline.Point) (Event, error) {
		row.Paused = false
		err := insertPrompt(tx, s.engine.ID, &stored, isDirect, key)
		return Event{Type: PromptAdded, Prompt: stored.ID, Text: stored.Text}, wrapStep("store the prompt", err)
	})
	if errors.Is(err, errDuplicateKey) {
		err = nil
	}
	return newPrompt(stored), err
}

// insertPrompt stores prompt and sets its ID. If key is in use, it only sets the ID, and returns errDuplicateKey.
func insertPrompt(tx store.Tx, sessionID int64, prompt *timeline.Prompt, isDirect bool, key string) (err error) {
	if key == "" {
		return tx.AddPrompt(sessionID, prompt, isDirect)
	}
	prompt.ID, err = workspace.Optional(tx.PromptKeyed(sessionID, key))
	if err != nil || prompt.ID != 0 {
		return cmp.Or(err, errDuplicateKey)
	}
	if err := tx.AddPrompt(sessionID, prompt, isDirect); err != nil {
		return err
	}
	return tx.KeyPrompt(sessionID, key, prompt.ID)
}

func (s *Session) describeMissingPrompt(err error, id int64) error {
	return workspace.CausePromptNotFound.For(s.Name()).DescribeNotFound(err, "session %s has no prompt %d; it may have been delivered", s.Name(), id)
}

// EditPrompt replaces a prompt's text. It keeps its position and its attachments.
func (s *Session) EditPrompt(ctx context.Context, id int64, text string) error {
	if strings.TrimSpace(text) == "" {
		return workspace.Errorf(ErrInvalid, "the prompt is empty")
	}
	return s.updateAsNonWriter(ctx, func(tx store.Tx, row *timeline.Session, _ timeline.Point) (Event, error) {
		row.Paused = false
		return Event{Type: PromptEdited, Prompt: id, Text: text}, s.describeMissingPrompt(tx.EditPrompt(s.engine.ID, id, text), id)
	})
}

// RemovePrompt deletes one prompt from the queue or the discard list.
func (s *Session) RemovePrompt(ctx context.Context, id int64) error {
	return s.updateAsNonWriter(ctx, func(tx store.Tx, _ *timeline.Session, _ timeline.Point) (Event, error) {
		return Event{Type: PromptRemoved, Prompt: id}, s.describeMissingPrompt(tx.RemovePrompt(s.engine.ID, id), id)
	})
}

// MovePrompt moves a prompt to a position in the queue, counted from 1, or to the nearest valid one: steers stay ahead of the rest.
func (s *Session) MovePrompt(ctx context.Context, id int64, position int) error {
	if position < 1 {
		return workspace.Errorf(ErrInvalid, "position must be at least 1, got %d", position)
	}
	return s.updateAsNonWriter(ctx, func(tx store.Tx, _ *timeline.Session, _ timeline.Point) (Event, error) {
		queue, err := tx.Prompts(s.engine.ID)
		if err != nil {
			return Event{}, fmt.Errorf("read the queue: %w", err)
		}
		index := slices.IndexFunc(queue, func(p timeline.Prompt) bool { return p.ID == id })
		if index < 0 {
			return Event{}, s.describeMissingPrompt(ErrNotFound, id)
		}
		return Event{Type: PromptMoved, Prompt: id}, tx.Arrange(s.engine.ID, timeline.Reorder(queue, index, position-1))
	})
}

// RestorePrompts returns the discarded prompts to the queue, ahead of those queued since, and counts them.
func (s *Session) RestorePrompts(ctx context.Context) (restored int, err error) {
	err = s.updateAsNonWriter(ctx, func(tx store.Tx, row *timeline.Session, _ timeline.Point) (Event, error) {
		queued, discarded, err := s.loadPrompts(tx)
		if err != nil {
			return Event{}, err
		}
		restored = len(discarded)
		row.Paused = row.Paused && restored == 0
		return Event{Type: QueueRestored, Text: fmt.Sprintf("%d restored", restored)}, tx.Arrange(s.engine.ID, append(discarded, queued...))
	})
	return restored, err
}

// Unpause ends a pause, so that the session's next writer continues its turn and its queue.
func (s *Session) Unpause(ctx context.Context) error {
	return s.updateAsNonWriter(ctx, func(_ store.Tx, row *timeline.Session, _ timeline.Point) (Event, error) {
		row.Paused = false
		return Event{Type: Unpaused}, nil
	})
}

// Abort asks the session's writer, through Recorder.Signals, to stop its turn. If the queue started that
// turn, the whole batch stops: the rest of the queue moves to the discard list at once, and Abort counts those
// prompts. Prompts added afterwards are not affected. A turn that no process is running just ends.
func (s *Session) Abort(ctx context.Context) (discarded int, err error) {
	hasWriter, err := s.engine.HasWriter(ctx)
	if err != nil {
		return 0, err
	}
	err = s.updateAsNonWriter(ctx, func(tx store.Tx, row *timeline.Session, head timeline.Point) (Event, error) {
		event := Event{Type: AbortRequested, Point: head.Name(s.Name())}
		// Between two turns of a batch no turn is open, and the abort still applies to the batch.
		if row.Agent == "" && !hasWriter || !row.IsTurnOpen(head) && (!hasWriter || !row.Batch) {
			return event, workspace.Errorf(ErrRefused, "session %s has no turn to abort", s.Name())
		}
		if row.IsAborting(head) {
			return event, nil
		}
		row.Aborting, row.Wait = head.Turn, nil
		if !row.Batch {
			return event, nil
		}
		count, err := tx.Discard(s.engine.ID)
		discarded, event.Text = int(count), formatDiscardNote(int(count))
		return event, wrapStep("discard the queue", err)
	})
	return discarded, err
}

func formatDiscardNote(promptCount int) string {
	if promptCount == 0 {
		return ""
	}
	return fmt.Sprintf("The rest of the queue is discarded (%d); belay queue restore brings it back.", promptCount)
}

// NextPrompt returns the prompt with which to begin the next turn. There is none if the queue is empty or paused.
func (r *Recorder) NextPrompt(ctx context.Context) (prompt Prompt, ok bool, err error) {
	queue, err := r.Queue(ctx)
	if err != nil || len(queue.Prompts) == 0 || queue.Paused && !queue.Prompts[0].Direct {
		return Prompt{}, false, err
	}
	return queue.Prompts[0], true, nil
}

// Pause stops turns from starting from the queue, as a harness does after an error, or lets them start again.
// Adding or editing a prompt ends the pause too, and so does a turn's final reply.
func (r *Recorder) Pause(ctx context.Context, paused bool) error {
	return r.update(ctx, func(tx *writerTx) error {
		tx.row.Paused = paused
		return nil
	})
}

// Signals holds other processes' requests to a running turn.
type Signals struct {
	// Abort means: stop the turn, give its calls their outcomes, and call EndTurn.
	Abort bool
	// Steer is true if NextSteer has a prompt.
	Steer bool
}

// Signals returns the pending signals. It is cheap enough to poll ten times a second.
func (r *Recorder) Signals(ctx context.Context) (Signals, error) {
	tx := r.engine.Autocommit(ctx)
	row, head, err := r.engine.LoadPosition(tx)
	if err != nil {
		return Signals{}, err
	}
	hasSteer, err := tx.HasSteer(r.engine.ID)
	return Signals{row.IsAborting(head), hasSteer}, wrapStep("read the queue", err)
}

// NextSteer returns the first prompt that is to join the running turn, if there is one.
func (r *Recorder) NextSteer(ctx context.Context) (prompt Prompt, ok bool, err error) {
	tx := r.engine.Autocommit(ctx)
	hasSteer, err := tx.HasSteer(r.engine.ID)
	if err != nil || !hasSteer {
		return Prompt{}, false, wrapStep("read the queue", err)
	}
	queue, err := tx.Prompts(r.engine.ID)
	index := slices.IndexFunc(queue, func(p timeline.Prompt) bool { return p.Delivery == timeline.Steer })
	if err != nil || index < 0 {
		return Prompt{}, false, wrapStep("read the queue", err)
	}
	return newPrompt(queue[index]), true, nil
}

// Steer moves a prompt from the queue into the running turn, as message. It starts no turn and takes no checkpoint.
// If the prompt has been edited or removed meanwhile, it returns ErrNotFound and changes nothing.
func (r *Recorder) Steer(ctx context.Context, prompt Prompt, message []byte) error {
	return r.update(ctx, func(tx *writerTx) error {
		if !tx.row.IsTurnOpen(tx.head) {
			return workspace.Errorf(ErrInvalid, "no turn of session %s is running, so the prompt must begin one", r.Name())
		}
		if err := tx.checkStepEnded(); err != nil {
			return err
		}
		if err := tx.deliverPrompt(prompt, message); err != nil {
			return err
		}
		return tx.emitEvent(Event{Type: Steered, Prompt: prompt.ID, Text: prompt.Text})
	})
}

// deliverPrompt removes prompt from the queue, if it came from there, and appends message to the conversation.
func (tx *writerTx) deliverPrompt(prompt Prompt, message []byte) error {
	if prompt.ID != 0 {
		if err := tx.TakePrompt(tx.row.ID, prompt.convert()); err != nil {
			return workspace.DescribeNotFound(err, "prompt %d has been edited or removed from the queue", prompt.ID)
		}
	}
	return tx.appendMessage(&tx.row.Tail, message)
}
