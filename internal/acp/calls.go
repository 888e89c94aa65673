package acp

import (
	"encoding/json"
	"path/filepath"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/render"
)

// toolInput holds the arguments of the built-in tools that a client can show.
type toolInput struct {
	Path, Content string
	Old           string `json:"old_string"`
	New           string `json:"new_string"`
}

func parseToolInput(call belay.Call) (in toolInput) {
	if getToolKind(call.Tool) != sdk.ToolKindOther {
		_ = json.Unmarshal([]byte(call.Input), &in) // The tool itself reports malformed input.
	}
	return in
}

func getToolKind(tool string) sdk.ToolKind {
	switch tool {
	case "bash":
		return sdk.ToolKindExecute
	case "read":
		return sdk.ToolKindRead
	case "write", "edit":
		return sdk.ToolKindEdit
	case "grep", "glob":
		return sdk.ToolKindSearch
	}
	return sdk.ToolKindOther
}

// formatCallTitle falls back on summary for a call whose input is not known, such as a subagent's.
func formatCallTitle(call belay.Call, summary string) string {
	argument := render.Subject(call.Input)
	if argument == call.Input || getToolKind(call.Tool) == sdk.ToolKindOther {
		argument = strings.TrimPrefix(summary, call.Tool+" ")
	} else if call.Tool == "bash" {
		return truncateToFirstLine(argument)
	}
	return strings.TrimSpace(call.Tool + " " + truncateToFirstLine(argument))
}

// resolvePath returns a path in the form that the protocol requires.
func (s *session) resolvePath(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(s.Workspace().Dir(), path)
}

// showCall tells the client of a call unless it knows of it, and returns the call as it was first shown.
func (s *session) showCall(call belay.Call, summary string) belay.Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known, ok := s.shown[call.ID]; ok {
		return known
	}
	s.shown[call.ID] = call
	update := sdk.StartToolCall(sdk.ToolCallId(call.ID), formatCallTitle(call, summary), sdk.WithStartKind(getToolKind(call.Tool)), sdk.WithStartStatus(sdk.ToolCallStatusPending))
	if json.Valid([]byte(call.Input)) {
		update.ToolCall.RawInput = json.RawMessage(call.Input)
	}
	if path := parseToolInput(call).Path; path != "" {
		update.ToolCall.Locations = []sdk.ToolCallLocation{{Path: s.resolvePath(path)}}
	}
	s.sendUpdate(update)
	return call
}

// showPending shows the last reply's calls with their input, which no event carries.
func (s *session) showPending() {
	pending, _ := s.Pending(s.sessionCtx) // Failing this, each is shown without its input as it starts.
	for _, call := range pending {
		s.showCall(call.Call, "")
	}
}

func (s *session) finishCall(call belay.Call, result string, failed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.shown, call.ID)
	status := sdk.ToolCallStatusCompleted
	if failed {
		status = sdk.ToolCallStatusFailed
	}
	s.sendUpdate(sdk.UpdateToolCall(sdk.ToolCallId(call.ID), sdk.WithUpdateStatus(status), sdk.WithUpdateContent(newTextContent(result))))
}

func newTextContent(text string) []sdk.ToolCallContent {
	return []sdk.ToolCallContent{sdk.ToolContent(sdk.TextBlock(fenceText(text)))}
}
