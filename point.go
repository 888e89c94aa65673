package belay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

// Point is a save point: a snapshot of the files and a position in a conversation.
// A turn has one at its start, before its prompt. A step has one when its reply
// has arrived (a) and one when its calls have their results (b).
//
// A Point that was decoded from JSON, or that has only its ID, is valid as any argument.
type Point struct {
	// ID is the full name, such as fix/3 or fix/3.2b.
	ID string `json:"id"`
	// Session is empty for an operation's backup point, such as saved/2.
	Session string `json:"session"`
	Turn    int    `json:"turn"`
	// Step is zero at a turn's start.
	Step  int    `json:"step"`
	Label string `json:"label,omitempty"`
	// Prompt is set at a turn's start. It is not yet in the point's conversation.
	Prompt string `json:"prompt,omitempty"`
	// Compacted is true if the point's conversation is a summary of its parent's.
	Compacted bool `json:"compacted,omitempty"`
	// Commit and Branch are those of HEAD.
	Commit string `json:"commit,omitempty"`
	Branch string `json:"branch,omitempty"`
	// HasFiles is false if no snapshot was taken, or retention has pruned it.
	HasFiles bool `json:"has_files"`
	// Changed counts the files that differ from the parent, and Files names up to 20 of them.
	Changed int       `json:"changed"`
	Files   []string  `json:"files"`
	Usage   Usage     `json:"tokens"`
	Time    time.Time `json:"time"`

	row timeline.Point
}

func newPoint(row timeline.Point, session string) Point {
	return Point{
		ID: row.Name(session), Session: session, Turn: row.Turn, Step: row.Step, Label: row.Label, Prompt: row.Prompt, Compacted: row.Compacted,
		Commit: row.Head.Commit, Branch: strings.TrimPrefix(row.Head.Branch, "refs/heads/"), HasFiles: !row.Tree.IsZero(),
		Changed: row.Changed.Count, Files: row.Changed.Paths, Usage: Usage(row.Usage), Time: row.Created, row: row,
	}
}

// wrapPoint converts the result of a query for one of the session's points.
func (s *Session) wrapPoint(row timeline.Point, err error) (Point, error) {
	if err != nil {
		return Point{}, workspace.DescribeNotFound(err, "session %s has no point yet", s.Name())
	}
	return newPoint(row, s.Name()), nil
}

// describePoint converts a point of any session, whose name it reads.
func describePoint(tx store.Tx, row timeline.Point) (Point, error) {
	session, err := workspace.Optional(tx.Session(row.Session))
	return newPoint(row, session.Name), wrapStep("read the point's session", err)
}

func loadPoint(tx store.Tx, id int64) (Point, error) {
	row, err := tx.Point(id)
	if err != nil {
		return Point{}, err
	}
	return describePoint(tx, row)
}

// resolvePoint returns the stored point that a caller's Point refers to. One that was decoded or built by hand
// has only its exported fields, and is found by its ID. A point of another store or of a forgotten session is ErrNotFound.
func (w *Workspace) resolvePoint(ctx context.Context, point Point) (stored Point, err error) {
	switch {
	case point.row.ID != 0:
		stored, err = loadPoint(w.engine.Autocommit(ctx), point.row.ID)
	case point.ID != "":
		stored, err = w.Point(ctx, point.ID)
	default:
		return Point{}, workspace.Errorf(ErrInvalid, "the point has no ID")
	}
	if err == nil && !point.Time.IsZero() && !point.Time.Equal(stored.Time) { // Its name or row id now belongs to another point.
		err = ErrNotFound
	}
	if err != nil {
		return Point{}, workspace.DescribeNotFound(err, "there is no point %q", point.ID)
	}
	return stored, nil
}

// resolveOptionalPoint is resolvePoint, except that it returns nil for nil.
func (w *Workspace) resolveOptionalPoint(ctx context.Context, point *Point) (*Point, error) {
	if point == nil {
		return nil, nil
	}
	stored, err := w.resolvePoint(ctx, *point)
	return &stored, err
}

// Point finds a point by a name that includes its session:
//
//	fix/3      the start of turn 3
//	fix/3.2    the last point of its second step; fix/3.2a and fix/3.2b select one
//	fix/3.end  the turn's last point
//	fix        the session's head
//	saved/2    the backup point of the workspace's second operation
//
// Any other name is looked up as a label. For a name such as 3.2 it returns ErrNeedsSession.
func (w *Workspace) Point(ctx context.Context, name string) (Point, error) {
	address, isAddress := timeline.ParseAddress(name)
	switch {
	case !isAddress:
		return w.findHeadOrLabel(ctx, name)
	case address.Session == "":
		return Point{}, ErrNeedsSession
	case address.Session == timeline.SavedSession && address.Phase == timeline.TurnStart:
		operation, err := w.engine.Autocommit(ctx).Operation(w.engine.ID(), address.Turn)
		if err != nil {
			return Point{}, workspace.CauseOperationNotFound.For(name).DescribeNotFound(err, "there is no point %s", name)
		}
		return loadPoint(w.engine.Autocommit(ctx), operation.Saved)
	}
	session, err := w.Session(ctx, address.Session)
	if err != nil {
		return Point{}, err
	}
	return session.findPoint(ctx, address, name)
}

func (w *Workspace) findHeadOrLabel(ctx context.Context, name string) (Point, error) {
	tx := w.engine.Autocommit(ctx)
	var labelled Point
	row, labelErr := tx.PointLabelled(w.engine.Namespace, name)
	if labelErr == nil {
		labelled, labelErr = describePoint(tx, row)
	}
	session, err := w.Session(ctx, name)
	if errors.Is(err, ErrNotFound) {
		return labelled, workspace.CauseNameNotFound.For(name).DescribeNotFound(labelErr, "%q is not a point, a session or a label", name)
	}
	if err != nil {
		return Point{}, err
	}
	head, err := session.Head(ctx)
	if err == nil && labelled.ID != "" && labelled.ID != head.ID {
		return Point{}, workspace.Errorf(ErrRefused, "%q is both the label of %s and a session whose head is %s; name the point that you mean", name, labelled.ID, head.ID)
	}
	return head, err
}

// Point is Workspace.Point, except that a name with no session, such as 3.2, is one of this session's.
func (s *Session) Point(ctx context.Context, name string) (Point, error) {
	if address, isAddress := timeline.ParseAddress(name); isAddress && address.Session == "" {
		return s.findPoint(ctx, address, s.Name()+"/"+name)
	}
	return s.workspace.Point(ctx, name)
}

func (s *Session) findPoint(ctx context.Context, address timeline.Address, name string) (Point, error) {
	row, err := s.engine.Autocommit(ctx).PointAt(s.engine.ID, address)
	return s.wrapPoint(row, workspace.CausePointNotFound.For(s.Name()).DescribeNotFound(err, "there is no point %s", name))
}

// Head returns the session's current point.
func (s *Session) Head(ctx context.Context) (Point, error) {
	_, head, err := s.engine.LoadPosition(s.engine.Autocommit(ctx))
	if err == nil && head.ID == 0 {
		err = ErrNotFound
	}
	return s.wrapPoint(head, err)
}

// Start returns the session's first point.
func (s *Session) Start(ctx context.Context) (Point, error) {
	return s.wrapPoint(s.engine.Autocommit(ctx).FirstPoint(s.engine.ID))
}

// LastTurn returns the start of the head's turn.
func (s *Session) LastTurn(ctx context.Context) (Point, error) {
	tx := s.engine.Autocommit(ctx)
	_, head, err := s.engine.LoadPosition(tx)
	if err != nil {
		return Point{}, err
	}
	return s.wrapPoint(tx.TurnStart(s.engine.ID, head.Turn))
}

// Turn returns the points between which a turn made its changes. A turn without steps
// lasts until the session's next point; if there is none yet, end is nil.
func (s *Session) Turn(ctx context.Context, turn int) (start Point, end *Point, err error) {
	tx := s.engine.Autocommit(ctx)
	first, err := tx.TurnStart(s.engine.ID, turn)
	if err != nil {
		return start, nil, workspace.CauseTurnNotFound.For(s.Name()).DescribeNotFound(err, "session %s has no turn %d", s.Name(), turn)
	}
	last, err := tx.PointAt(s.engine.ID, timeline.Address{Turn: turn})
	if err == nil && last.Step == 0 {
		last, err = workspace.Optional(tx.NextTurnStart(s.engine.ID, turn))
	}
	if last.ID != 0 {
		end = new(newPoint(last, s.Name()))
	}
	return newPoint(first, s.Name()), end, wrapStep("read the turn's last point", err)
}

// Label gives a point a user-defined name. Retention never prunes a labelled point.
// If two points have the same label, it names the later one.
func (w *Workspace) Label(ctx context.Context, point Point, label string) error {
	if err := timeline.CheckLabel(label); err != nil {
		return workspace.WrapInvalid(err)
	}
	point, err := w.resolvePoint(ctx, point)
	if err != nil {
		return err
	}
	return w.store.engine.DB.Update(ctx, func(tx store.Tx) error { return tx.Label(point.row.ID, label) })
}

// Conversation returns the messages up to a point, in order.
func (w *Workspace) Conversation(ctx context.Context, point Point) ([][]byte, error) {
	point, err := w.resolvePoint(ctx, point)
	if err != nil {
		return nil, err
	}
	return w.engine.Autocommit(ctx).Messages(point.row.Message)
}

// ConversationWithPrompt is Conversation, except that at a turn's start it includes the message that began the turn.
func (w *Workspace) ConversationWithPrompt(ctx context.Context, point Point) ([][]byte, error) {
	point, err := w.resolvePoint(ctx, point)
	if err != nil {
		return nil, err
	}
	return w.engine.Autocommit(ctx).Messages(cmp.Or(point.row.Opening, point.row.Message))
}

// CopyFile writes a file's content, or a link's target, as it was at a point. path is relative to the workspace's root.
func (w *Workspace) CopyFile(ctx context.Context, out io.Writer, point Point, path string) error {
	point, err := w.resolvePoint(ctx, point)
	if err != nil {
		return err
	}
	paths, err := w.engine.ParseSelection([]string{path})
	if err != nil {
		return err
	}
	objects, err := w.store.engine.OpenObjects(ctx)
	if err != nil {
		return err
	}
	defer objects.Close()
	row, err := workspace.LoadSnapshot(w.engine.Autocommit(ctx), point.row.ID, point.ID)
	if err != nil {
		return err
	}
	switch entry, err := objects.Lookup(row.Tree, paths[0]); {
	case err != nil:
		return err
	case entry.Kind == object.Dir:
		return workspace.Errorf(ErrInvalid, "%s is a directory at %s; name a file in it", path, point.ID)
	case entry.Kind == object.Omitted:
		return workspace.Errorf(ErrNotFound, "%s was left out of %s (%s)", path, point.ID, entry.Reason)
	case entry.Kind == object.Absent:
		return workspace.Errorf(ErrNotFound, "there was no %s at %s", path, point.ID)
	default:
		return objects.Copy(out, entry.Hash)
	}
}

// Log is a session's whole tree of points.
type Log struct {
	Session string `json:"session"`
	Head    string `json:"head"`
	// Points are oldest first, so each comes after its parent.
	Points []LogPoint `json:"points"`
}

// LogPoint is a point with its position in the tree.
type LogPoint struct {
	Point
	// Parent is nil for the session's first point.
	Parent *string `json:"parent"`
	// Abandoned is true if the point is neither the head nor an ancestor of it.
	Abandoned bool `json:"abandoned"`
	// Calls holds the ledger's entries for the calls that the point's reply requested.
	Calls []LedgerEntry `json:"calls,omitempty"`
}

// Log returns the session's points.
func (s *Session) Log(ctx context.Context) (log Log, err error) {
	err = s.workspace.store.engine.DB.View(ctx, func(tx store.Tx) error {
		log, err = s.loadLog(tx)
		return err
	})
	return log, err
}

func (s *Session) loadLog(tx store.Tx) (Log, error) {
	session, _, err := s.engine.LoadPosition(tx)
	if err != nil {
		return Log{}, err
	}
	calls, err := tx.Calls(s.engine.ID)
	if err != nil {
		return Log{}, fmt.Errorf("read the ledger: %w", err)
	}
	rows, err := tx.Points(s.engine.ID)
	if err != nil {
		return Log{}, fmt.Errorf("read the points: %w", err)
	}
	log := Log{Session: s.Name(), Points: make([]LogPoint, len(rows))}
	byID := make(map[int64]*LogPoint, len(rows))
	for i, row := range rows {
		log.Points[i] = LogPoint{Point: newPoint(row, s.Name()), Abandoned: true}
		byID[row.ID] = &log.Points[i]
		if parent := byID[row.Parent]; parent != nil {
			log.Points[i].Parent = &parent.ID
		}
	}
	for point := byID[session.Head]; point != nil; point = byID[point.row.Parent] {
		point.Abandoned, log.Head = false, cmp.Or(log.Head, point.ID)
	}
	for _, call := range calls {
		if point := byID[call.Point]; point != nil && call.State != timeline.Planned {
			point.Calls = append(point.Calls, newLedgerEntry(call, point.ID))
		}
	}
	return log, nil
}
