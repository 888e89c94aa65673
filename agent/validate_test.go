package agent_test

import (
	"errors"
	"testing"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
)

// unusedModel panics if it is called.
type unusedModel struct{ agent.Model }

func TestRunRejectsInvalidFields(t *testing.T) {
	ctx := t.Context()
	store, err := belay.Open(ctx, t.TempDir(), belay.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer store.Close()
	workspace, err := store.NoFolder(ctx)
	if err != nil {
		t.Fatal(err)
	}
	session, err := workspace.OpenSession(ctx, "s")
	if err != nil {
		t.Fatal(err)
	}
	recorder, err := session.Record(ctx, belay.RecordOptions{Agent: agent.Name})
	if err != nil {
		t.Fatal(err)
	}
	defer recorder.Close()
	model := unusedModel{}
	for name, test := range map[string]struct {
		agent    agent.Agent
		expected error
	}{
		"valid":          {agent.Agent{Model: model}, nil},
		"no model":       {agent.Agent{}, belay.ErrInvalid},
		"nil tool":       {agent.Agent{Model: model, Tools: []agent.Tool{nil}}, belay.ErrInvalid},
		"policy":         {agent.Agent{Model: model, Effects: "dryrun"}, belay.ErrInvalid},
		"deny rule":      {agent.Agent{Model: model, Rules: agent.Rules{Deny: []string{"Bash(git push)"}}}, belay.ErrInvalid},
		"negative limit": {agent.Agent{Model: model, Limits: agent.Limits{Tokens: -1}}, belay.ErrInvalid},
	} {
		if err := test.agent.Run(ctx, recorder); !errors.Is(err, test.expected) {
			t.Errorf("%s: got %v, expected %v", name, err, test.expected)
		}
	}
}
