package web

import (
	"net/http"

	"github.com/belay/belay"
)

func (s *Server) listRoutes() []route {
	if s.isFleet {
		return append(s.listSessionRoutes(), s.listServiceRoutes()...)
	}
	return append(s.listSessionRoutes(), s.listRecorderRoutes()...)
}

func (s *Server) listSessionRoutes() []route {
	return []route{
		newEndpoint("GET /openapi.json", "Describe the API", s.getWorkspace, s.describeAPI),
		newEndpoint("GET /sessions", "List the sessions of the workspace and its forks, the latest first", s.getWorkspace, listSessions),
		newEndpoint("GET /sessions/{session}", "Say what a session is doing, and what it waits for", s.findSession, describeSession),
		newEndpoint("GET /sessions/{session}/log", "List a session's points, each after its parent", s.findSession, s.getLog),
		newEndpoint("GET /sessions/{session}/conversation", "Read the conversation at a point", s.findSession, s.getConversation),
		newEndpoint("GET /sessions/{session}/diff", "List the files that differ", s.findSession, listChanges),
		newEndpoint("GET /sessions/{session}/patches", "Read the patches of a run of those files", s.findSession, listPatches),
		s.newEventsRoute(),

		newEndpoint("POST /sessions/{session}/abort", "Stop the turn, and the rest of its batch", s.findSession, s.abortTurn),
		newEndpoint("POST /sessions/{session}/decision", "Approve, deny or answer what the session waits for", s.findSession, decideRequest),

		newEndpoint("GET /sessions/{session}/effects", "List the external calls on every line", s.findSession, listEffects),
		newEndpoint("POST /sessions/{session}/effects/{key}/resolve", "Resolve a call whose outcome is unknown", s.findSession, resolveEffect),
		newEndpoint("POST /sessions/{session}/effects/{key}/allow", "Release a call that was held", s.findSession, allowEffect),

		newEndpoint("GET /sessions/{session}/queue", "List the pending and the discarded prompts", s.findSession, getQueue),
		newEndpoint("POST /sessions/{session}/queue", "Add a prompt", s.findSession, enqueuePrompt),
		newEndpoint("PUT /sessions/{session}/queue/{prompt}", "Replace a prompt's text", s.findSession, editPrompt),
		newEndpoint("DELETE /sessions/{session}/queue/{prompt}", "Remove a prompt", s.findSession, removePrompt),
		newEndpoint("POST /sessions/{session}/queue/{prompt}/move", "Move a prompt; steers stay ahead", s.findSession, movePrompt),
		newEndpoint("POST /sessions/{session}/queue/restore", "Bring back the prompts that an abort discarded", s.findSession, restorePrompts),

		newEndpoint("POST /sessions/{session}/rewind", "Take back the session's own changes and conversation", s.findSession, s.rewind),
		newEndpoint("POST /sessions/{session}/restore", "Make files exactly what they were at a point", s.findSession, s.restore),
		newEndpoint("POST /sessions/{session}/fork", "Start a new session from a point", s.findSession, s.fork),
		newEndpoint("POST /sessions/{session}/pick", "Merge a fork's changes into the workspace that it came from", s.findSession, s.pick),
		newEndpoint("GET /sessions/{session}/undo", "List the backup snapshots of the session's directory, newest first", s.findSession, listBackups),
		newEndpoint("POST /sessions/{session}/undo", "Reverse a restore, rewind, revert or pick in the session's directory", s.findSession, s.undo),
	}
}

func (s *Server) listRecorderRoutes() []route {
	recorder := s.recorders.find
	return []route{
		newEndpoint("POST /recorders", "Become a session's one writer, and start the session if need be", s.getWorkspace, s.recorders.open),
		newEndpoint("GET /recorders/{recorder}", "Say where the session stands, and so what to do next", recorder, loadState),
		newEndpoint("DELETE /recorders/{recorder}", "Give up the session", recorder, s.recorders.close),
		newEndpoint("GET /recorders/{recorder}/signals", "Say whether the user has aborted or steered", recorder, getSignals),
		newEndpoint("POST /recorders/{recorder}/turns", "Begin a turn with a checkpoint", recorder, beginTurn),
		newEndpoint("POST /recorders/{recorder}/turns/end", "End the turn without a final reply, as after an abort", recorder, endTurn),
		newEndpoint("POST /recorders/{recorder}/steers", "Move a steer from the queue into the turn", recorder, recordSteer),
		newEndpoint("POST /recorders/{recorder}/notices", "Record that the model was told of a notice", recorder, recordNotice),
		newEndpoint("POST /recorders/{recorder}/replies", "Record a reply; one with no calls ends the turn", recorder, recordReply),
		newEndpoint("POST /recorders/{recorder}/calls/{call}/begin", "Record the intent to run a call; run it only if this succeeds", recorder, beginCall),
		newEndpoint("POST /recorders/{recorder}/calls/{call}/end", "Record a call's outcome", recorder, endCall),
	}
}

func (s *Server) getWorkspace(*http.Request) (*belay.Workspace, error) {
	return s.backend.Workspace, nil
}

func (s *Server) findSession(r *http.Request) (*belay.Session, error) {
	return s.backend.Workspace.Session(r.Context(), r.PathValue("session"))
}
