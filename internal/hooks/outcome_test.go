package hooks

import (
	"encoding/json"
	"testing"

	"github.com/belay/belay"
)

func TestOutcomeDependsOnTheRecordedTargets(t *testing.T) {
	const post = "curl -d x https://example.com/send"
	rootDir := t.TempDir()
	for _, c := range []struct {
		command  string
		targets  []string
		expected belay.CallState
	}{
		{post, []string{"Bash POST https://example.com/send"}, belay.Failed},
		{"./removed.sh && " + post, []string{"Bash git push", "Bash POST https://example.com/send"}, belay.Unknown},
		{"./removed.sh", []string{"Bash git push"}, belay.Unknown},
	} {
		p := payload{Tool: "Bash", Dir: rootDir, Input: encode(summary{Command: c.command}), Error: json.RawMessage(`"Exit code 7"`)}
		started := belay.PendingCall{Class: belay.ClassExternal, Targets: c.targets}
		if actual := claude().translateOutcome(p, true, started, rootDir, nil).State; actual != c.expected {
			t.Errorf("%s: state is %s, expected %s", c.command, actual, c.expected)
		}
	}
}
