package web

import (
	"context"
	"errors"
	"net/http"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/app"
)

type sessionView struct {
	belay.SessionInfo
	Failure string `json:"failure,omitempty" jsonschema:"why the last run failed, for as long as that has the session paused"`
}

type sessionList struct {
	Dir      string        `json:"dir"`
	Sessions []sessionView `json:"sessions"`
}

func listSessions(r *http.Request, workspace *belay.Workspace, _ none) (sessionList, error) {
	infos, err := workspace.Sessions(r.Context())
	if err != nil {
		return sessionList{}, err
	}
	views := make([]sessionView, len(infos))
	for i, info := range infos {
		if views[i], err = newSessionView(r.Context(), workspace, info); err != nil {
			return sessionList{}, err
		}
	}
	return sessionList{workspace.Dir(), views}, nil
}

func describeSession(r *http.Request, session *belay.Session, _ none) (sessionView, error) {
	info, err := session.Info(r.Context())
	if err != nil {
		return sessionView{}, err
	}
	return newSessionView(r.Context(), session.Workspace(), info)
}

func newSessionView(ctx context.Context, workspace *belay.Workspace, info belay.SessionInfo) (sessionView, error) {
	view := sessionView{SessionInfo: info}
	if !info.Paused || info.Activity == belay.Moved {
		return view, nil
	}
	session, err := workspace.Session(ctx, info.Name)
	if err == nil {
		view.Failure, err = app.GetLastFailure(ctx, session)
	}
	if errors.Is(err, belay.ErrNotFound) { // It has just been forgotten, which must not fail a whole list.
		err = nil
	}
	return view, err
}
