package app

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/belay/belay"
)

// Resolver resolves point names in a workspace.
type Resolver struct {
	Workspace *belay.Workspace
	// GetSession returns the session for relative names, such as 3.2, and for defaults. It is called only if one is needed.
	GetSession func() (*belay.Session, error)
}

// NewResolver returns a Resolver for names that are relative to session.
func NewResolver(session *belay.Session) Resolver {
	return Resolver{session.Workspace(), func() (*belay.Session, error) { return session, nil }}
}

// ResolvePoint returns the point with the given name.
func (r Resolver) ResolvePoint(ctx context.Context, name string) (belay.Point, error) {
	point, err := r.Workspace.Point(ctx, name)
	if !errors.Is(err, belay.ErrNeedsSession) {
		return point, err
	}
	session, err := r.GetSession()
	if err != nil {
		return belay.Point{}, err
	}
	return session.Point(ctx, name)
}

// ResolveOptionalPoint is ResolvePoint, except that it returns nil if name is empty.
func (r Resolver) ResolveOptionalPoint(ctx context.Context, name string) (*belay.Point, error) {
	if name == "" {
		return nil, nil
	}
	point, err := r.ResolvePoint(ctx, name)
	return &point, err
}

// DiffRange selects the points of a diff. The zero value compares the start of the last turn with the current files.
type DiffRange struct {
	// From and To are point names.
	From, To string
	// Task starts at the session's first point.
	Task bool
	// Turn, if positive, selects the start and the end of that turn.
	Turn int
}

// ResolveRange returns the points that diffRange selects. A nil to means the current files.
func (r Resolver) ResolveRange(ctx context.Context, diffRange DiffRange) (from belay.Point, to *belay.Point, err error) {
	if diffRange.Turn > 0 && diffRange != (DiffRange{Turn: diffRange.Turn}) || diffRange.Task && diffRange.From != "" {
		return from, nil, Errorf(belay.ErrInvalid, "give points, or task, or turn, and not two of them")
	}
	var session *belay.Session
	if diffRange.From == "" {
		if session, err = r.GetSession(); err != nil {
			return from, nil, err
		}
	}
	switch {
	case diffRange.Turn > 0:
		return session.Turn(ctx, diffRange.Turn)
	case diffRange.From != "":
		from, err = r.ResolvePoint(ctx, diffRange.From)
	case diffRange.Task:
		from, err = session.Start(ctx)
	default:
		from, err = session.LastTurn(ctx)
	}
	if err != nil {
		return from, nil, err
	}
	to, err = r.ResolveOptionalPoint(ctx, diffRange.To)
	return from, to, err
}

const backupPrefix = "saved/"

// ParseUndoNumber parses the argument of undo: a number such as 2, or the name of its backup snapshot, saved/2.
func ParseUndoNumber(text string) (int, error) {
	number, err := strconv.Atoi(strings.TrimPrefix(text, backupPrefix))
	if err != nil || number < 1 {
		return 0, Errorf(belay.ErrInvalid, "%q is not a number from belay undo --list", text)
	}
	return number, nil
}

// GetUndoArgument returns the argument of undo that reverses result, or "" if result changed nothing.
func GetUndoArgument(result belay.Result) string {
	return strings.TrimPrefix(result.Saved, backupPrefix)
}

// GetRewindScope returns the scope that the options "code only" and "chat only" select.
func GetRewindScope(codeOnly, chatOnly bool) (belay.Scope, error) {
	switch {
	case codeOnly && chatOnly:
		return belay.CodeAndChat, Errorf(belay.ErrInvalid, "rewind takes --code or --chat, not both")
	case codeOnly:
		return belay.CodeOnly, nil
	case chatOnly:
		return belay.ChatOnly, nil
	}
	return belay.CodeAndChat, nil
}
