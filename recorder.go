package belay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

// RecordOptions describe a session's writer.
type RecordOptions struct {
	// Agent names the harness, and so the format of its messages. A session keeps
	// the first that it is given and refuses any other. Leave it empty to write no message.
	Agent string
	// Holder names the program in the error that other writers get meanwhile.
	Holder string
	// Brief promises that the recorder is short-lived, as a hook's is. Other writers then wait for it instead of failing.
	Brief bool
	// Settings, if not nil, is saved with the session, and inherited by its forks.
	Settings []byte
	// OnEvent is called with each of the recorder's events once it is stored. It must not call the recorder.
	OnEvent func(Event)
}

func (o RecordOptions) convert() workspace.WriterOptions {
	converted := workspace.WriterOptions{Agent: o.Agent, Settings: o.Settings}
	if !o.Brief {
		converted.Holder = fmt.Sprintf("%s, process %d", cmp.Or(o.Holder, "a program"), os.Getpid())
	}
	return converted
}

// Recorder is a session's only writer. Each of its methods is one durable transaction, so after
// a kill at any moment Load returns the exact state to resume from. Calls' windows may overlap.
type Recorder struct {
	*Session
	callRecorder
	writer       *workspace.Writer
	onEvent      func(Event)
	messageCache messageCache
	isClosed     atomic.Bool
	// isUnlocked is set by RecordWithoutLocks.
	isUnlocked bool
	// mu makes a read of the session and the write that follows it atomic.
	mu sync.Mutex
}

func (s *Session) newRecorder(writer *workspace.Writer, onEvent func(Event)) *Recorder {
	r := &Recorder{Session: s, writer: writer, onEvent: onEvent}
	r.callRecorder = callRecorder{recorder: r}
	return r
}

// Record makes the caller the session's writer until it closes the recorder or exits.
// It is refused, naming the holder, while another process is the writer.
func (s *Session) Record(ctx context.Context, opts RecordOptions) (*Recorder, error) {
	if s.workspace.engine.IsRoaming() {
		return nil, workspace.Errorf(ErrRefused, "session %s is roaming, so its writer must take it over and check out its files", s.Name())
	}
	r, err := s.claimWriter(ctx, opts)
	if err != nil {
		return nil, err
	}
	if err := r.endAbandonedCommand(ctx); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (s *Session) claimWriter(ctx context.Context, opts RecordOptions) (*Recorder, error) {
	writer, err := s.engine.Claim(ctx, opts.convert())
	if err != nil {
		return nil, err
	}
	return s.newRecorder(writer, opts.OnEvent), nil
}

// Close releases the session. A call that was begun and not ended counts as killed.
// Later writes return ErrFenced, and closing again does nothing.
func (r *Recorder) Close() error {
	if r.isClosed.Swap(true) {
		return nil
	}
	return r.writer.Close()
}

// SaveSettings replaces what RecordOptions.Settings saved.
func (r *Recorder) SaveSettings(ctx context.Context, settings []byte) error {
	return r.update(ctx, func(tx *writerTx) error { return tx.SaveSettings(r.engine.ID, settings) })
}

// Configure replaces what RecordOptions.Settings saved. It is refused while the session has a writer.
func (s *Session) Configure(ctx context.Context, settings []byte) (err error) {
	r, err := s.claimWriter(ctx, RecordOptions{Brief: true})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.Close()) }()
	return r.SaveSettings(ctx, settings)
}

// State is all that a harness needs to resume a session.
type State struct {
	// Head is zero before the first turn.
	Head Point
	// Messages is the conversation, with the results that were recorded after the head. Their bytes must not be changed.
	Messages [][]byte
	// Pending lists the head's calls that have no result.
	Pending []PendingCall
	// Open is true if the turn has not ended: once the pending calls have results, the model must reply.
	Open bool
	// Aborted is true if the user has aborted the open turn: answer its pending calls without running them, then call EndTurn.
	Aborted bool
}

// Load returns the session's state as of the last transaction of this or any earlier writer.
func (r *Recorder) Load(ctx context.Context) (State, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	tx := r.engine.Autocommit(ctx)
	row, head, err := r.engine.LoadPosition(tx)
	if err != nil || head.ID == 0 {
		return State{}, err
	}
	state := State{Head: newPoint(head, r.Name()), Open: row.IsTurnOpen(head), Aborted: row.IsAborting(head)}
	state.Messages, err = r.messageCache.loadMessages(tx, row.Tail)
	if err != nil {
		return State{}, fmt.Errorf("read the conversation: %w", err)
	}
	calls, err := workspace.ListHeadCalls(tx, row, head)
	if err != nil {
		return State{}, err
	}
	state.Pending, err = r.describePendingCalls(ctx, calls, head)
	return state, err
}

// messageCache holds the conversation up to the message tail, so that Load reads only newer messages.
type messageCache struct {
	tail     int64
	messages [][]byte
}

func (c *messageCache) loadMessages(tx store.Tx, tail int64) ([][]byte, error) {
	added, isDescendant, err := tx.MessagesAfter(c.tail, tail)
	if err == nil && !isDescendant { // A rewind or a compaction has replaced the conversation.
		*c = messageCache{}
		added, err = tx.Messages(tail)
	}
	if err != nil {
		return nil, err
	}
	c.tail, c.messages = tail, append(c.messages, added...)
	return slices.Clone(c.messages), nil
}

// isFenced reports whether another writer has replaced r.
func (r *Recorder) isFenced(row timeline.Session) bool {
	return row.Epoch != r.writer.Epoch && !r.isUnlocked
}

// update runs fn in a transaction with no capture.
func (r *Recorder) update(ctx context.Context, fn func(*writerTx) error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.commit(ctx, nil, fn)
}

// captureAndCommit runs fn in the transaction that commits a capture. The caller must hold r.mu.
func (r *Recorder) captureAndCommit(ctx context.Context, fn func(*writerTx) error) error {
	return r.withCapture(ctx, workspace.CaptureOptions{}, func(wtx *workspace.Tx) error { return r.commit(ctx, wtx, fn) })
}

// commit runs fn on the session's row and saves it, together with the capture in wtx unless that is nil.
// It returns ErrFenced if r is closed or replaced.
func (r *Recorder) commit(ctx context.Context, wtx *workspace.Tx, fn func(*writerTx) error) error {
	tx := &writerTx{}
	transact := func(fn func(store.Tx) error) error { return r.workspace.store.engine.DB.Update(ctx, fn) }
	if wtx != nil {
		_, head, err := r.engine.LoadPosition(wtx.Autocommit())
		if err != nil {
			return err
		}
		tx.changed, err = wtx.SummarizeChangesSince(head)
		if err != nil {
			return err
		}
		tx.workspaceState, transact = &wtx.State, wtx.Commit
	}
	err := transact(func(storeTx store.Tx) (err error) {
		tx.Tx = storeTx
		tx.row, tx.head, err = r.engine.LoadPosition(storeTx)
		if err != nil {
			return err
		}
		if r.isFenced(tx.row) || r.isClosed.Load() {
			return ErrFenced
		}
		if err := fn(tx); err != nil {
			return err
		}
		tx.row.Active = time.Now()
		return tx.SaveSession(tx.row)
	})
	if err == nil && r.onEvent != nil {
		for _, event := range tx.events {
			r.onEvent(newEvent(event))
		}
	}
	return err
}

// withCapture calls fn in a workspace transaction that has captured the files. A recorder without locks captures nothing.
func (r *Recorder) withCapture(ctx context.Context, opts workspace.CaptureOptions, fn func(*workspace.Tx) error) error {
	if r.isUnlocked {
		wtx := r.workspace.engine.BeginWithoutLocks(ctx)
		defer wtx.Close()
		return fn(wtx)
	}
	return r.writer.WithCapture(ctx, opts, fn)
}

// writerTx is one of a recorder's transactions. Recorder.commit saves row at its end.
type writerTx struct {
	store.Tx
	row  timeline.Session
	head timeline.Point
	// workspaceState is nil in a transaction with no capture. changed summarizes its differences from head.
	workspaceState *timeline.WorkspaceState
	changed        timeline.Changed
	events         []timeline.Event
}

// appendMessage appends message to the list that ends at tail, and updates tail. It does nothing if message is nil.
func (tx *writerTx) appendMessage(tail *int64, message []byte) (err error) {
	if message == nil {
		return nil
	}
	*tail, err = tx.AddMessage(*tail, message)
	return wrapStep("store the message", err)
}

// appendPoint stores point with the captured state and the current conversation, and makes it the head.
func (tx *writerTx) appendPoint(point timeline.Point) error {
	point.Workspace, point.Session, point.Parent = tx.row.Workspace, tx.row.ID, tx.row.Head
	point.WorkspaceState, point.Changed = *tx.workspaceState, tx.changed
	point.Message, point.ChangeSet, point.Created = tx.row.Tail, tx.row.ChangeSet, time.Now()
	if err := tx.AddPoint(&point); err != nil {
		return fmt.Errorf("store the point %s: %w", point.Name(tx.row.Name), err)
	}
	tx.head, tx.row.Head, tx.row.Rewound, tx.changed = point, point.ID, false, timeline.Summarize(nil)
	return nil
}

// emitEvent stores an event about the head.
func (tx *writerTx) emitEvent(event Event) error {
	row := event.convert()
	if tx.head.ID != 0 {
		row.Point = tx.head.Name(tx.row.Name)
	}
	if err := workspace.AddEvent(tx.Tx, tx.row, &row); err != nil {
		return fmt.Errorf("store the event %s: %w", event.Type, err)
	}
	tx.events = append(tx.events, row)
	return nil
}

func (tx *writerTx) checkHasTurn() error {
	if tx.head.ID == 0 {
		return workspace.Errorf(ErrInvalid, "session %s has no turn yet; call BeginTurn first", tx.row.Name)
	}
	return nil
}

func (tx *writerTx) checkStepEnded() error {
	if tx.head.Phase == timeline.Replied {
		return workspace.CausePendingCalls.For(tx.row.Name).Errorf(ErrRefused, "the tool calls of %s have no results yet", tx.head.Name(tx.row.Name))
	}
	return nil
}
