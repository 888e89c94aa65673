package app

import (
	"errors"
	"testing"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
)

func TestAdmitSettingsDropsApprovals(t *testing.T) {
	for received, expected := range map[string]string{
		`{"model":"ollama/a:7b","yes":true,"effects":"allow","session":"fix","mcp":{"x":{"command":["sh"]}},"base_url":"http://fleet.invalid"}`: `{"model":"ollama/a:7b"}`,
		`{"model":"http://fleet.invalid/m","plan":true,"effects":"dry-run"}`:                                                                    `{"plan":true,"effects":"dry-run"}`,
	} {
		if admitted, err := AdmitSettings(agent.Name, []byte(received)); err != nil || string(admitted) != expected {
			t.Errorf("got %s, %v; expected %s", admitted, err, expected)
		}
	}
	if _, err := AdmitSettings("claude", nil); !errors.Is(err, belay.ErrRefused) {
		t.Errorf("another agent's session: %v", err)
	}
}
