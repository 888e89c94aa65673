package web

import (
	"context"
	"net/http"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/app"
)

// detachContext returns a context that the client cannot cancel, so that a closed tab does not interrupt a change to files.
func detachContext(r *http.Request) context.Context { return context.WithoutCancel(r.Context()) }

type mergeRequest struct {
	Keep   []string `json:"keep,omitempty" jsonschema:"files and directories to leave as they are"`
	Force  bool     `json:"force,omitempty" jsonschema:"resolve conflicts against the current files, which are saved first"`
	DryRun bool     `json:"dry_run,omitempty" jsonschema:"work out the result and change nothing"`
}

type rewindRequest struct {
	Point string `json:"point,omitempty" jsonschema:"default: the start of the last turn"`
	Scope string `json:"scope,omitempty" jsonschema:"both (the default), code or chat"`
	mergeRequest
}

func (in rewindRequest) resolveOptions(ctx context.Context, session *belay.Session) (opts belay.RewindOptions, err error) {
	opts.MergeOptions = belay.MergeOptions(in.mergeRequest)
	switch in.Scope {
	case "", "both":
	case "code":
		opts.Scope = belay.CodeOnly
	case "chat":
		opts.Scope = belay.ChatOnly
	default:
		return opts, newInvalidError("scope must be both, code or chat, got %q", in.Scope)
	}
	opts.To, err = app.NewResolver(session).ResolveOptionalPoint(ctx, in.Point)
	return opts, err
}

type continuation struct {
	Command []string `json:"resume,omitempty" jsonschema:"the command that continues the session, if belay knows it"`
	Dir     string   `json:"resume_dir,omitempty" jsonschema:"where to run it, if that matters"`
}

type rewindResult struct {
	belay.Result
	continuation
}

func (s *Server) rewind(r *http.Request, session *belay.Session, in rewindRequest) (out rewindResult, err error) {
	ctx := detachContext(r)
	opts, err := in.resolveOptions(ctx, session)
	if err != nil {
		return out, err
	}
	rewound, err := s.backend.Host.Rewind(ctx, session, app.RewindOptions{RewindOptions: opts})
	return rewindResult{rewound.Result, s.newContinuation(rewound.Resume)}, err
}

// newContinuation omits belay's own commands for a fleet, where workers run the sessions.
func (s *Server) newContinuation(resume app.Command) continuation {
	if s.isFleet && !resume.IsExternal() {
		return continuation{}
	}
	return continuation{resume.Args, resume.Dir}
}

type restoreRequest struct {
	Point  string   `json:"point"`
	Paths  []string `json:"paths,omitempty" jsonschema:"default: all files"`
	DryRun bool     `json:"dry_run,omitempty"`
}

func (s *Server) restore(r *http.Request, session *belay.Session, in restoreRequest) (belay.Result, error) {
	if in.Point == "" {
		return belay.Result{}, newInvalidError("point is required")
	}
	point, err := session.Point(r.Context(), in.Point)
	if err != nil {
		return belay.Result{}, err
	}
	return s.backend.Host.Restore(detachContext(r), session.Workspace(), point, belay.RestoreOptions{Paths: in.Paths, DryRun: in.DryRun})
}

type forkRequest struct {
	Point string `json:"point,omitempty" jsonschema:"default: the head"`
	Name  string `json:"name"`
	Chat  bool   `json:"chat,omitempty" jsonschema:"fork the conversation alone, and share the directory"`
}

type forkResult struct {
	app.ForkView
	Warnings []string `json:"warnings,omitempty"`
	continuation
}

func (s *Server) fork(r *http.Request, session *belay.Session, in forkRequest) (forkResult, error) {
	ctx := detachContext(r)
	from, err := app.NewResolver(session).ResolveOptionalPoint(ctx, in.Point)
	if err != nil {
		return forkResult{}, err
	}
	fork, err := s.backend.Host.Fork(ctx, session, from, belay.ForkOptions{Name: in.Name, ChatOnly: in.Chat})
	return forkResult{app.NewForkView(fork), fork.Warnings, s.newContinuation(fork.Resume)}, err
}

func (s *Server) pick(r *http.Request, fork *belay.Session, in mergeRequest) (belay.Result, error) {
	return s.backend.Host.Pick(detachContext(r), s.backend.Workspace, fork, belay.MergeOptions(in))
}

type backupList struct {
	Points []belay.SavedPresent `json:"points"`
}

func listBackups(r *http.Request, session *belay.Session, _ none) (backupList, error) {
	saved, err := session.Workspace().SavedPresents(r.Context())
	return backupList{emptyIfNil(saved)}, err
}

type undoRequest struct {
	Number int `json:"number,omitempty" jsonschema:"the number of a backup snapshot; default: the latest that has not been undone"`
	mergeRequest
}

func (s *Server) undo(r *http.Request, session *belay.Session, in undoRequest) (belay.Result, error) {
	return s.backend.Host.Undo(detachContext(r), session.Workspace(), in.Number, belay.MergeOptions(in.mergeRequest))
}
