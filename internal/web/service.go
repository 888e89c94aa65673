package web

import (
	"crypto/rand"
	"net/http"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
	"github.com/belay/belay/internal/app"
)

// Service describes the API and the page for a store's roaming sessions, which others run.
type Service struct {
	Host           *app.Host
	Token, Version string
	// More holds handlers to put behind the token, by their patterns, which start with /api/. They bound their own bodies.
	More map[string]http.Handler
}

// Handler returns the API and the page. It keeps nothing between requests, so any number can serve one store.
func (service Service) Handler() http.Handler {
	s := &Server{isFleet: true, ticket: rand.Text(), Address: Address{URL: "/" + service.Token + "/", API: apiRoot, Token: service.Token}}
	s.backend = Backend{Host: service.Host, Workspace: service.Host.Roaming(), Version: service.Version}
	return s.requireToken(s.newAPIHandler(service.More), newPageHandler())
}

func (s *Server) listServiceRoutes() []route {
	return []route{
		newEndpoint("POST /sessions", "Start a session from files, and queue its first prompt", s.getWorkspace, s.startSession),
		newEndpoint("PUT /sessions/{session}/choices", "Change the model or the approvals for the next run", s.findSession, updateRunOptions),
		newEndpoint("POST /sessions/{session}/resume", "End a pause, so that a worker carries on with the turn and the queue", s.findSession, resumeSession),
	}
}

// runOptionsView is app.RunOptions with the descriptions for the schema.
type runOptionsView struct {
	Model   string             `json:"model,omitempty" jsonschema:"PROVIDER/NAME; default: the worker's"`
	Yes     *bool              `json:"yes,omitempty" jsonschema:"approve every tool call that no rule denies"`
	Plan    *bool              `json:"plan,omitempty" jsonschema:"refuse every call that could change anything"`
	Effects belay.EffectPolicy `json:"effects,omitempty" jsonschema:"allow, ask or dry-run"`
}

type newFile struct {
	Path       string `json:"path"`
	Text       string `json:"text,omitempty"`
	Base64     []byte `json:"base64,omitempty" jsonschema:"the content, in place of text"`
	Executable bool   `json:"executable,omitempty"`
}

type newSession struct {
	Name   string    `json:"name" jsonschema:"one that is taken is refused, so a request can be repeated"`
	Files  []newFile `json:"files,omitempty"`
	Prompt string    `json:"prompt,omitempty"`
	runOptionsView
}

func (s *Server) startSession(r *http.Request, _ *belay.Workspace, in newSession) (info belay.SessionInfo, err error) {
	const maxFiles = 10_000
	if len(in.Files) > maxFiles {
		return info, newInvalidError("a session can start with at most %d files; belay-fleet push sends a larger project", maxFiles)
	}
	if err := app.RunOptions(in.runOptionsView).Validate(); err != nil {
		return info, err
	}
	opts := belay.RoamingOptions{Name: in.Name, Agent: agent.Name, Prompt: in.Prompt}
	for _, file := range in.Files {
		if file.Text != "" && len(file.Base64) > 0 {
			return info, newInvalidError("%q has both text and base64", file.Path)
		}
		opts.Files = append(opts.Files, belay.File{Path: file.Path, Data: append(file.Base64, file.Text...), Executable: file.Executable})
	}
	if opts.Settings, err = app.RunOptions(in.runOptionsView).Encode(in.Name); err != nil {
		return info, err
	}
	session, err := s.backend.Host.StartRoaming(r.Context(), opts)
	if err != nil {
		return info, err
	}
	return session.Info(r.Context())
}

func updateRunOptions(r *http.Request, session *belay.Session, in runOptionsView) (runOptionsView, error) {
	selected, err := app.UpdateRunOptions(r.Context(), session, app.RunOptions(in))
	return runOptionsView(selected), err
}

func resumeSession(r *http.Request, session *belay.Session, _ none) (none, error) {
	return none{}, session.Unpause(r.Context())
}
