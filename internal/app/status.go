package app

import (
	"context"
	"errors"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/daemon"
)

// StatusView is the state of a workspace, its selected session and the store.
type StatusView struct {
	Workspace string `json:"workspace"`
	// Session is nil if the workspace has none.
	Session *belay.SessionInfo `json:"session"`
	// Since is the point that Changed is relative to.
	Since string `json:"since,omitempty"`
	belay.Status
	Running []belay.SessionInfo `json:"running"`
	Store   string              `json:"store"`
	Space   belay.Space         `json:"space"`
	Git     belay.GitUsage      `json:"git"`
	// WatcherPID is zero if the workspace has no watcher.
	WatcherPID int `json:"watcher"`
}

// ReadStatus returns the status of the workspace and the session that selector chooses.
func (h *Host) ReadStatus(ctx context.Context, selector *Selector) (view StatusView, err error) {
	workspace, err := selector.GetTargetWorkspace(ctx)
	if err != nil {
		return view, err
	}
	view = StatusView{Workspace: workspace.Dir(), Store: h.Dir(), WatcherPID: daemon.FindPID(h.Dir(), workspace.Dir())}
	since, err := view.loadSession(ctx, selector)
	if err != nil && !errors.Is(err, belay.ErrNotFound) {
		return view, err
	}
	if view.Status, err = workspace.Status(ctx, since); err != nil {
		return view, err
	}
	if view.Running, err = workspace.Running(ctx); err != nil {
		return view, err
	}
	if view.Space, err = h.Space(ctx); err != nil {
		return view, err
	}
	view.Git, _ = workspace.MeasureGitUsage(ctx) // The scan has already reported an unreadable repository.
	return view, nil
}

// loadSession sets Session and Since, and returns the start of the session's last turn.
func (v *StatusView) loadSession(ctx context.Context, selector *Selector) (*belay.Point, error) {
	session, err := selector.GetSession(ctx, ForRead)
	if err != nil {
		return nil, err
	}
	info, err := session.Info(ctx)
	if err != nil {
		return nil, err
	}
	v.Session = &info
	since, err := session.LastTurn(ctx)
	if err != nil {
		return nil, err
	}
	if since.HasFiles {
		v.Since = since.ID
	}
	return &since, nil
}
