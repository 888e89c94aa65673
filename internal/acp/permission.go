package acp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
	"github.com/belay/belay/internal/config"
)

const (
	allowOption  sdk.PermissionOptionId = "allow"
	rejectOption sdk.PermissionOptionId = "reject"
)

// requestPermission puts an approval to the client. A question parks the run, and the next prompt answers it.
func (t *turn) requestPermission(ctx context.Context, request belay.Request) (none belay.Decision, err error) {
	if request.Kind == belay.Question {
		return none, fmt.Errorf("%w on a question: %s", agent.ErrParked, request.Text)
	}
	call := t.showCall(belay.Call{ID: request.CallID, Tool: request.Tool}, request.Text)
	content := append(newTextContent(request.Text), t.previewCall(call)...)
	res, err := t.server.conn.RequestPermission(ctx, sdk.RequestPermissionRequest{
		SessionId: t.id,
		ToolCall: sdk.ToolCallUpdate{
			ToolCallId: sdk.ToolCallId(call.ID), Title: sdk.PatchSet(formatCallTitle(call, request.Text)),
			Kind: sdk.PatchSet(getToolKind(call.Tool)), Content: sdk.PatchSet(content),
		},
		Options: []sdk.PermissionOption{
			{OptionId: allowOption, Name: "Allow", Kind: sdk.PermissionOptionKindAllowOnce},
			{OptionId: rejectOption, Name: "Reject", Kind: sdk.PermissionOptionKindRejectOnce},
		},
	})
	switch {
	case err == nil && res.Outcome.Selected != nil:
		return belay.Decision{Yes: res.Outcome.Selected.OptionId == allowOption}, nil
	case err != nil && ctx.Err() == nil && t.requestCtx.Err() == nil:
		return none, fmt.Errorf("ask the editor for permission: %w", err)
	case err == nil:
		t.cancel()
	}
	<-ctx.Done() // The abort is on its way, or the end of the connection.
	return none, context.Cause(ctx)
}

// previewCall returns the diff that a file tool's call asks for.
func (s *session) previewCall(call belay.Call) []sdk.ToolCallContent {
	in := parseToolInput(call)
	switch path := s.resolvePath(in.Path); {
	case in.Path == "":
	case call.Tool == "edit":
		return []sdk.ToolCallContent{sdk.ToolDiffContent(path, in.New, in.Old)}
	case call.Tool == "write":
		if old, err := s.readFile(path); errors.Is(err, fs.ErrNotExist) {
			return []sdk.ToolCallContent{sdk.ToolDiffContent(path, in.Content)}
		} else if err == nil && len(old) <= maxDiffBytes && config.IsText(old) {
			return []sdk.ToolCallContent{sdk.ToolDiffContent(path, in.Content, string(old))}
		}
	}
	return nil
}

// readFile returns a file of the workspace, cut just after maxDiffBytes.
func (s *session) readFile(path string) ([]byte, error) {
	inside, err := filepath.Rel(s.Workspace().Dir(), path)
	if err != nil {
		return nil, err
	}
	file, err := os.OpenInRoot(s.Workspace().Dir(), inside)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxDiffBytes+1))
}
