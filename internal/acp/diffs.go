package acp

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
	"github.com/belay/belay/internal/config"
	"github.com/belay/belay/internal/render"
)

// A diff holds both whole files, so a step sends only so many, and only of small files.
const (
	maxDiffFiles = 20
	maxDiffBytes = 256 << 10
)

// step is a finished step: its last point, the calls that may have changed files, and their results by id.
type step struct {
	end     string
	ran     []belay.Call
	results map[string]string
}

// diffSendingModel sends the last step's diffs before each request. The step's own event comes too early
// for that: the recorder then holds the workspace's lock, which a diff of one session's changes needs.
type diffSendingModel struct {
	agent.Model
	turn *turn
}

func (m diffSendingModel) Reply(ctx context.Context, req agent.Request) (agent.Reply, error) {
	m.turn.sendDiffs()
	return m.Model.Reply(ctx, req)
}

func (t *turn) sendDiffs() {
	for _, step := range t.steps {
		if err := t.sendStepDiffs(t.sessionCtx, step); err != nil {
			t.sendMessage(fmt.Sprintf("The changes of %s cannot be shown: %v", step.end, err))
		}
	}
	t.steps = nil
}

// sendStepDiffs adds to a step's calls what they changed, going by the snapshots, so a shell command has diffs too.
func (s *session) sendStepDiffs(ctx context.Context, step step) error {
	if len(step.ran) == 0 {
		return nil
	}
	from, err := s.Point(ctx, strings.TrimSuffix(step.end, "b")+"a")
	if err != nil {
		return err
	}
	to, err := s.Point(ctx, step.end)
	if err != nil || !from.HasFiles || !to.HasFiles || to.Changed == 0 {
		return err
	}
	diff, err := s.Workspace().Diff(ctx, belay.DiffOptions{From: from, To: &to, Mine: true})
	if err != nil {
		return err
	}
	defer diff.Close()
	content := map[string][]sdk.ToolCallContent{}
	for i, file := range diff.Files {
		id := s.findAuthorCall(step.ran, file.Path).ID
		if i == maxDiffFiles {
			content[id] = append(content[id], newTextContent(fmt.Sprintf("and %d more: belay diff %s %s", len(diff.Files)-i, from.ID, to.ID))...)
			break
		}
		shown := newTextContent(string(file.Status) + " " + file.Path)
		if !diff.Hidden(file) {
			if change, err := s.readFileDiff(ctx, file, from, to); err == nil {
				shown = []sdk.ToolCallContent{change}
			}
		}
		content[id] = append(content[id], shown...)
	}
	for _, call := range step.ran {
		if diffs := content[call.ID]; diffs != nil { // An update replaces the content, so the result goes again.
			s.sendUpdate(sdk.UpdateToolCall(sdk.ToolCallId(call.ID), sdk.WithUpdateContent(append(diffs, newTextContent(step.results[call.ID])...))))
		}
	}
	return nil
}

// findAuthorCall picks the call under which to show a file: the last that names it, or else the last that names none.
func (s *session) findAuthorCall(ran []belay.Call, path string) belay.Call {
	for _, call := range slices.Backward(ran) {
		if named := parseToolInput(call).Path; named != "" && s.resolvePath(named) == s.resolvePath(path) {
			return call
		}
	}
	for _, call := range slices.Backward(ran) {
		if parseToolInput(call).Path == "" {
			return call
		}
	}
	return ran[len(ran)-1]
}

func (s *session) readFileDiff(ctx context.Context, file belay.FileChange, from, to belay.Point) (none sdk.ToolCallContent, err error) {
	before, after := render.LimitedBuffer{MaxBytes: maxDiffBytes}, render.LimitedBuffer{MaxBytes: maxDiffBytes}
	if file.Status != belay.Added {
		err = s.Workspace().CopyFile(ctx, &before, from, file.Path)
	}
	if file.Status != belay.Deleted && err == nil {
		err = s.Workspace().CopyFile(ctx, &after, to, file.Path)
	}
	switch {
	case err != nil:
		return none, err
	case !config.IsText(before.Data) || !config.IsText(after.Data):
		return none, errors.New("the file is binary")
	case file.Status == belay.Added:
		return sdk.ToolDiffContent(s.resolvePath(file.Path), string(after.Data)), nil
	}
	return sdk.ToolDiffContent(s.resolvePath(file.Path), string(after.Data), string(before.Data)), nil
}
