// Package fork creates a session from a point of another session, and builds and deletes the directories of forks.
package fork

import (
	"context"
	"time"

	"github.com/belay/belay/internal/object"
	"github.com/belay/belay/internal/store"
	"github.com/belay/belay/internal/timeline"
	"github.com/belay/belay/internal/workspace"
)

// Options configures Create.
type Options struct {
	// Point is the fork point, and PointName is its name in messages and events.
	Point     timeline.Point
	PointName string
	// Name is the new session's name. It must pass timeline.CheckName.
	Name string
	// Dir is the fork's directory. If it is empty, the fork gets the default directory.
	Dir string
	// ChatOnly copies only the conversation, and shares the origin's directory.
	ChatOnly bool
}

// Result is the new session, and the differences between its directory and the fork point.
type Result struct {
	Session *workspace.Session
	Report
}

// Create starts a session from opts.Point, which must be in the namespace of w.
func Create(ctx context.Context, w *workspace.Workspace, opts Options) (Result, error) {
	if opts.Point.Session == 0 {
		return Result{}, workspace.CauseForeignPoint.For(opts.PointName).Errorf(workspace.ErrInvalid, "%s belongs to no session, so it has no conversation to fork", opts.PointName)
	}
	if opts.ChatOnly && opts.Dir != "" {
		return Result{}, workspace.Errorf(workspace.ErrInvalid, "a conversation-only fork shares the original's directory, so it cannot use %s", opts.Dir)
	}
	origin, err := w.LoadSessionByID(ctx, opts.Point.Session)
	if err != nil {
		return Result{}, err
	}
	if err := workspace.CheckNameFree(w.Autocommit(ctx), w.Namespace, opts.Name); err != nil {
		return Result{}, err
	}
	c := &creator{Options: opts, origin: origin, builder: Builder{Origin: origin.Workspace, Name: opts.Name}}
	switch {
	case origin.Workspace.IsRoaming():
		err = c.createRoaming(ctx)
	case opts.ChatOnly || origin.Workspace.Dir() == "":
		err = c.createInOriginWorkspace(ctx)
	default:
		err = c.builder.CreateDirectory(ctx, opts.Dir, func(dir string) error { return c.createInDirectory(ctx, dir) })
	}
	if err != nil {
		return Result{}, err
	}
	session, err := w.LoadSession(ctx, c.row)
	return Result{session, c.builder.Report}, err
}

// creator holds the state of one call of Create.
type creator struct {
	Options
	origin  *workspace.Session
	builder Builder
	row     timeline.Session // The new session.
}

// createInOriginWorkspace adds the session to the origin's workspace, with that workspace's current files.
func (c *creator) createInOriginWorkspace(ctx context.Context) error {
	wtx, err := c.origin.Workspace.Begin(ctx)
	if err != nil {
		return err
	}
	defer wtx.Close()
	if err := wtx.Observe(workspace.CaptureOptions{Staging: true}); err != nil {
		return err
	}
	changed, err := wtx.SummarizeChangesSince(c.Point)
	if err != nil {
		return err
	}
	return wtx.Commit(func(tx store.Tx) error {
		c.row.Workspace = wtx.Row.ID
		return c.addSession(tx, wtx.State, workspace.FormatKeptNotice(changed.Paths))
	})
}

// createInDirectory checks out the fork point for dir, then commits the session with a new workspace.
func (c *creator) createInDirectory(ctx context.Context, dir string) error {
	s := c.origin.Workspace.Store
	return s.WithBatch(ctx, func(batch *store.Batch) error {
		point, err := workspace.LoadSnapshot(c.origin.Autocommit(ctx), c.Point.ID, c.PointName)
		if err != nil {
			return err
		}
		workspaceRow, err := c.builder.CheckOut(ctx, object.NewPool(batch), dir, point)
		if err != nil {
			return err
		}
		return s.DB.Update(ctx, func(tx store.Tx) error {
			if err := batch.Flush(tx); err != nil {
				return err
			}
			if err := tx.AddWorkspace(&workspaceRow); err != nil {
				return err
			}
			c.row.Workspace, c.row.PickInto, c.row.PickBase = workspaceRow.ID, point.Workspace, workspaceRow.Tree
			return c.addSession(tx, workspaceRow.WorkspaceState, c.builder.FormatNotice(dir))
		})
	})
}

// createRoaming forks a roaming session. The fork is roaming too, so no file is copied, and it starts paused.
func (c *creator) createRoaming(ctx context.Context) error {
	if c.ChatOnly || c.Dir != "" {
		return workspace.Errorf(workspace.ErrInvalid, "a fork of the roaming session %s is also roaming, so it cannot share a directory or be given one", c.origin.Name)
	}
	s := c.origin.Workspace.Store
	objects, err := s.OpenObjects(ctx)
	if err != nil {
		return err
	}
	defer objects.Close()
	point, err := workspace.LoadSnapshot(c.origin.Autocommit(ctx), c.Point.ID, c.PointName)
	if err != nil {
		return err
	}
	if c.builder.Missing, err = workspace.ListOmissions(objects.Pool, point.Tree); err != nil {
		return err
	}
	return s.DB.Update(ctx, func(tx store.Tx) error {
		// A garbage collection on another machine may have pruned the snapshot since the first load.
		point, err := workspace.LoadSnapshot(tx, c.Point.ID, c.PointName)
		if err != nil {
			return err
		}
		turnStart, err := tx.TurnStart(point.Session, point.Turn)
		if err != nil {
			return err
		}
		if turnStart.Head.Commit == point.Head.Commit {
			point.Staged = turnStart.Staged
		}
		workspaceRow := timeline.Workspace{Namespace: workspace.RoamingNamespace, Roams: true, WorkspaceState: point.WorkspaceState}
		if err := tx.AddWorkspace(&workspaceRow); err != nil {
			return err
		}
		c.row.Workspace, c.row.PickInto, c.row.PickBase = workspaceRow.ID, point.Workspace, point.Tree
		c.row.Rewound, c.row.Paused = true, true
		return c.addSession(tx, point.WorkspaceState, "")
	})
}

// addSession inserts c.row and its first point, which is a copy of the fork point with the given state.
// If the session has an agent, a non-empty notice is queued for the model.
func (c *creator) addSession(tx store.Tx, state timeline.WorkspaceState, notice string) error {
	origin, _, err := c.origin.LoadPosition(tx)
	if err != nil {
		return err
	}
	if err := workspace.CheckNameFree(tx, origin.Namespace, c.Name); err != nil {
		return err
	}
	now, base := time.Now(), c.Point
	c.row.Namespace, c.row.Name, c.row.Agent, c.row.Settings = origin.Namespace, c.Name, origin.Agent, origin.Settings
	c.row.Origin, c.row.Turns, c.row.Tail, c.row.Created, c.row.Active = base.ID, base.Turn, base.Message, now, now
	if err := tx.AddSession(&c.row); err != nil {
		return err
	}
	calls, err := tx.CallsAt(origin.ID, base.ID)
	if err != nil {
		return err
	}
	head := timeline.Point{
		Workspace: c.row.Workspace, Session: c.row.ID, Turn: base.Turn, Step: base.Step, Phase: base.Phase, WorkspaceState: state,
		Message: base.Message, Manual: origin.Agent == "", Final: base.Final, Changed: timeline.Summarize(nil), Created: now,
	}
	if err := tx.AddPoint(&head); err != nil {
		return err
	}
	if _, err := workspace.PlanCalls(tx, head, 0, workspace.ListCalls(calls)); err != nil {
		return err
	}
	if notice != "" && origin.Agent != "" {
		if err := tx.AddNotice(c.row.ID, notice); err != nil {
			return err
		}
	}
	c.row.Head = head.ID
	if err := tx.SaveSession(c.row); err != nil {
		return err
	}
	return workspace.AddEvent(tx, c.row, &timeline.Event{Type: workspace.SessionForked, Point: head.Name(c.Name), Text: c.PointName})
}
