package belay

import (
	"cmp"
	"context"
	"fmt"

	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

// Checkpoint is a turn's starting point, and the result of publishing it in the user's repository.
type Checkpoint struct {
	Point
	// Ref names the published commit. If it is empty, NoRef gives the reason; the point is still complete.
	Ref, NoRef string
	// Skipped lists all that the snapshot omits.
	Skipped []PathNote
	// Withheld lists the paths whose uncommitted content is in the snapshot, but is private and so not in the ref.
	Withheld []PathNote
}

// BeginTurn starts a turn: it takes a checkpoint, then appends message, which is the prompt in the harness's format.
// A prompt that came from the queue leaves it in the same transaction; if it has been
// edited or removed meanwhile, BeginTurn returns ErrNotFound and changes nothing.
func (r *Recorder) BeginTurn(ctx context.Context, prompt Prompt, message []byte) (Checkpoint, error) {
	return r.beginTurn(ctx, timeline.Point{Prompt: prompt.Text}, func(tx *writerTx) error {
		tx.row.Batch = prompt.ID != 0 && !prompt.Direct
		if err := tx.deliverPrompt(prompt, message); err != nil {
			return err
		}
		return tx.SetOpening(tx.head.ID, tx.row.Tail)
	})
}

// Checkpoint starts a turn with no prompt. Every change until the session's next
// point is attributed to it, unless a tool call or a later checkpoint claims it.
func (s *Session) Checkpoint(ctx context.Context, label string) (Checkpoint, error) {
	if err := timeline.CheckLabel(label); err != nil {
		return Checkpoint{}, workspace.WrapInvalid(err)
	}
	if err := s.workspace.engine.CheckSnapshotsEnabled(); err != nil {
		return Checkpoint{}, err
	}
	r, err := s.claimWriter(ctx, RecordOptions{Brief: true})
	if err != nil {
		return Checkpoint{}, err
	}
	defer r.Close()
	if err := r.endAbandonedCommand(ctx); err != nil {
		return Checkpoint{}, err
	}
	return r.beginTurn(ctx, timeline.Point{Label: label, Manual: true}, func(*writerTx) error { return nil })
}

// beginTurn commits start as the next turn's first point, runs fn in the same transaction, and publishes the point.
func (r *Recorder) beginTurn(ctx context.Context, start timeline.Point, fn func(*writerTx) error) (checkpoint Checkpoint, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	start.Turn, start.Phase = r.writer.Turns+1, timeline.TurnStart
	name := start.Name(r.Name())
	err = r.withCapture(ctx, workspace.CaptureOptions{Staging: true, Turn: name}, func(wtx *workspace.Tx) error {
		wtx.StartStash(name)
		err := r.commit(ctx, wtx, func(tx *writerTx) error {
			if err := tx.checkStepEnded(); err != nil {
				return err
			}
			tx.row.Turns, tx.row.Aborting = start.Turn, 0
			if err := tx.appendPoint(start); err != nil {
				return err
			}
			checkpoint.Point = newPoint(tx.head, r.Name())
			if err := tx.emitEvent(Event{Type: TurnStarted, Text: start.Prompt}); err != nil {
				return err
			}
			return fn(tx)
		})
		if err != nil {
			return err
		}
		r.writer.Turns++
		published := wtx.Publish(name)
		checkpoint.Ref, checkpoint.NoRef = published.Ref, published.NoRef
		checkpoint.Skipped, checkpoint.Withheld = convertNotes(published.Skipped), convertNotes(published.Withheld)
		return nil
	})
	return checkpoint, err
}

// EndTurn ends the head's turn without a final reply, as after an abort, so that a resume does not continue it.
// The step's calls must all have their results.
func (r *Recorder) EndTurn(ctx context.Context) error {
	return r.update(ctx, func(tx *writerTx) error {
		if err := tx.checkStepEnded(); err != nil {
			return err
		}
		tx.row.EndedAt, tx.row.Aborting, tx.row.Wait = tx.row.Tail, 0, nil
		discarded, err := tx.Discarded(r.engine.ID)
		if err != nil {
			return fmt.Errorf("read the discarded prompts: %w", err)
		}
		return tx.emitEvent(Event{Type: TurnEnded, Text: formatDiscardNote(len(discarded))})
	})
}

// The only call of a turn that Exec records.
const (
	execTool   = "exec"
	execCallID = "belay-exec"
)

// Exec records run as a turn of one step. command describes it. Changes made meanwhile are
// attributed to the session, unless another session's tool call claims them. Exec returns run's error unwrapped.
func (r *Recorder) Exec(ctx context.Context, command string, run func(Checkpoint) error) error {
	if err := r.workspace.engine.CheckSnapshotsEnabled(); err != nil {
		return err
	}
	checkpoint, err := r.beginTurn(ctx, timeline.Point{Prompt: "$ " + command}, func(tx *writerTx) error {
		calls, err := tx.appendReply(nil, Usage{}, []timeline.Call{{ID: execCallID, Tool: execTool, Input: command}})
		if err != nil {
			return err
		}
		return tx.startCall(&calls[0], Intent{Class: ClassWorkspace, Summary: command}, timeline.DuringExec, "")
	})
	if err != nil {
		return err
	}
	outcome, runErr := Outcome{State: Done}, run(checkpoint)
	if runErr != nil {
		outcome = Outcome{State: Failed, Text: runErr.Error()}
	}
	if err := r.EndTool(context.WithoutCancel(ctx), execCallID, outcome); err != nil {
		return err
	}
	return runErr
}

// endAbandonedCommand ends the step of an Exec that was killed. No model waits for its result.
func (r *Recorder) endAbandonedCommand(ctx context.Context) error {
	tx := r.engine.Autocommit(ctx)
	row, head, err := r.engine.LoadPosition(tx)
	if err != nil {
		return err
	}
	calls, err := workspace.ListHeadCalls(tx, row, head)
	if err != nil || len(calls) == 0 || calls[0].Call.ID != execCallID {
		return err
	}
	return r.EndTool(ctx, execCallID, Outcome{State: Unknown})
}

// Reply is one complete response of the model.
type Reply struct {
	// Message is the reply in the harness's format.
	Message []byte
	// Calls are the tool calls that it requests, each with a unique id. With none, the turn ends.
	Calls []Call
	Usage Usage
	// Text is the reply's text, for events.
	Text string
}

// Usage counts tokens. The four counts do not overlap: Input excludes what the cache read or wrote.
type Usage struct {
	Input      int64 `json:"input"`
	Output     int64 `json:"output"`
	CacheRead  int64 `json:"cache_read"`
	CacheWrite int64 `json:"cache_write"`
}

// Add returns the sum of u and other.
func (u Usage) Add(other Usage) Usage { return Usage(timeline.Usage(u).Add(timeline.Usage(other))) }

// Total returns the sum of the four counts.
func (u Usage) Total() int64 { return u.Input + u.Output + u.CacheRead + u.CacheWrite }

// RecordReply starts the turn's next step. Each of the reply's calls then needs an EndTool.
func (r *Recorder) RecordReply(ctx context.Context, reply Reply) (Point, error) {
	calls, err := convertCalls(reply.Calls...)
	if err != nil {
		return Point{}, err
	}
	return r.beginStep(ctx, func(tx *writerTx) error {
		if _, err := tx.appendReply(reply.Message, reply.Usage, calls); err != nil {
			return err
		}
		tx.row.Paused = tx.row.Paused && !tx.head.Final
		return tx.emitEvent(Event{Type: ReplyRecorded, Text: reply.Text, Usage: &reply.Usage})
	})
}

// Compact replaces the conversation with shorter messages, as a step of the head's turn. Every earlier
// point keeps its full conversation. The step's calls must all have their results. If the session has had
// outside effects, Notices then lists them for the model, and the gate holds an identical call that is not idempotent.
func (r *Recorder) Compact(ctx context.Context, messages [][]byte, usage Usage) (Point, error) {
	return r.beginStep(ctx, func(tx *writerTx) error {
		notice, err := buildCompactionNotice(tx.Tx, tx.row)
		if err != nil {
			return err
		}
		if notice != "" {
			if err := tx.AddNotice(tx.row.ID, notice); err != nil {
				return fmt.Errorf("store the compaction notice: %w", err)
			}
		}
		point, err := tx.allocateStep(timeline.Finished, usage)
		if err != nil {
			return err
		}
		point.Compacted, point.Final = true, !tx.row.IsTurnOpen(tx.head)
		tx.row.Tail = 0
		for _, message := range messages {
			if err := tx.appendMessage(&tx.row.Tail, message); err != nil {
				return err
			}
		}
		if err := tx.appendPoint(point); err != nil {
			return err
		}
		return tx.emitEvent(Event{Type: Compacted, Usage: &usage})
	})
}

// beginStep captures the files and runs fn, which must append a step's first point. It returns that point.
func (r *Recorder) beginStep(ctx context.Context, fn func(*writerTx) error) (point Point, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	err = r.captureAndCommit(ctx, func(tx *writerTx) error {
		if err := cmp.Or(tx.checkHasTurn(), tx.checkStepEnded()); err != nil {
			return err
		}
		err := fn(tx)
		point = newPoint(tx.head, r.Name())
		return err
	})
	return point, err
}

// allocateStep returns the first point of the turn's next step. Step numbers are not reused after a rewind.
func (tx *writerTx) allocateStep(phase timeline.Phase, usage Usage) (timeline.Point, error) {
	last, err := tx.PointAt(tx.row.ID, timeline.Address{Turn: tx.head.Turn})
	point := timeline.Point{Turn: last.Turn, Step: last.Step + 1, Phase: phase, Usage: timeline.Usage(usage)}
	return point, wrapStep("read the turn's last point", err)
}

// appendReply appends message and a step's first point, and stores calls as planned.
func (tx *writerTx) appendReply(message []byte, usage Usage, calls []timeline.Call) ([]timeline.Entry, error) {
	point, err := tx.allocateStep(timeline.Replied, usage)
	if err != nil {
		return nil, err
	}
	if len(calls) == 0 {
		point.Phase, point.Final = timeline.Finished, true
	}
	if err := tx.appendMessage(&tx.row.Tail, message); err != nil {
		return nil, err
	}
	if err := tx.appendPoint(point); err != nil {
		return nil, err
	}
	return workspace.PlanCalls(tx.Tx, tx.head, 0, calls)
}

// Notice is a fact that the model cannot observe and must be notified of, such as that files were reverted.
type Notice struct {
	ID   int64
	Text string
}

// Notices returns the notices that the model must receive before its next reply.
func (s *Session) Notices(ctx context.Context) ([]Notice, error) {
	rows, err := s.engine.Autocommit(ctx).Notices(s.engine.ID)
	return convertSlice(rows, func(row timeline.Notice) Notice { return Notice(row) }), wrapStep("read the notices", err)
}

// Tell appends a message that is not a prompt, and so starts no turn: a notice for the model, or any
// other of the harness's. It marks the notices up to the given one, which may be zero, as delivered.
// The step's calls must all have their results.
func (r *Recorder) Tell(ctx context.Context, notice Notice, message []byte) error {
	return r.update(ctx, func(tx *writerTx) error {
		if err := tx.checkStepEnded(); err != nil {
			return err
		}
		if err := tx.DropNotices(r.engine.ID, notice.ID); err != nil {
			return fmt.Errorf("delete the delivered notices: %w", err)
		}
		wasOpen := tx.row.IsTurnOpen(tx.head)
		if err := tx.appendMessage(&tx.row.Tail, message); err != nil {
			return err
		}
		if !wasOpen {
			tx.row.EndedAt = tx.row.Tail
		}
		return tx.emitEvent(Event{Type: Told, Text: notice.Text})
	})
}
