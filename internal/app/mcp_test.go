package app

import (
	"testing"

	"github.com/belay/belay/internal/config"
)

func TestExpandVariablesRequiresBraces(t *testing.T) {
	t.Setenv("TOKEN", "$made-up")
	settings := config.Config{MCP: map[string]config.MCPServer{"s": {Headers: map[string]string{"Key": "${TOKEN} pa$$word $TOKEN"}}}}
	if got, expected := newMCPServer("s", settings, "").Header.Get("Key"), "$made-up pa$$word $TOKEN"; got != expected {
		t.Errorf("got %q, want %q", got, expected)
	}
}
