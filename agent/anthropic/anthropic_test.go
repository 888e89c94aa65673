package anthropic

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
	"github.com/belay/belay/agent/internal/wire"
)

func bodyFor(req agent.Request) request {
	return New(Options{}).(*wire.Model).Exchange(req, wire.NewHistory(format, DefaultModel, req.Messages)).(*exchange).body()
}

func TestBreakpointsEndThisRequestAndTheLast(t *testing.T) {
	req := agent.Request{System: "Be brief.", Messages: []agent.Message{
		{Role: agent.RoleUser, Text: "first"},
		{Role: agent.RoleAssistant, Text: "Yes."},
		{Role: agent.RoleUser, Text: "second"},
		{Role: agent.RoleUser, Text: "third"},
		{Role: agent.RoleAssistant, Calls: []belay.Call{{ID: "a", Tool: "bash"}, {ID: "b", Tool: "bash"}}},
		{Role: agent.RoleTool, CallID: "a"},
		{Role: agent.RoleTool, CallID: "b"},
	}}
	body := bodyFor(req)
	var marked []string
	for _, m := range body.Messages {
		for _, raw := range m.Content {
			var b block
			if err := json.Unmarshal(raw, &b); err != nil {
				t.Fatal(err)
			}
			if b.CacheControl == breakpoint() {
				marked = append(marked, b.Text+b.ToolUseID)
			}
		}
	}
	if !slices.Equal(marked, []string{"third", "b"}) || len(body.Messages) != 5 || body.System[0].CacheControl != breakpoint() {
		t.Errorf("breakpoints %q in %s", marked, wire.JSON(body))
	}
}

func TestDefaultsWithoutASystemPrompt(t *testing.T) {
	got := string(wire.JSON(bodyFor(agent.Request{System: "\n", Tools: []agent.ToolSpec{{Name: "bash", Schema: []byte(`{}`)}}})))
	expected := `"max_tokens":32000,"tools":[{"name":"bash","input_schema":{},"cache_control":{"type":"ephemeral"}}],"messages"`
	if !strings.Contains(got, expected) || !strings.Contains(got, DefaultModel) {
		t.Errorf("got %s, want %s in it", got, expected)
	}
}
