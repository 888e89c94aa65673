package render

import (
	"testing"

	"github.com/belay/belay"
)

func TestDescribeCallShowsGapsAndUnfinishedCalls(t *testing.T) {
	for _, c := range []struct {
		tool, input string
		state       belay.CallState
		expected    string
	}{
		{"bash", `{"command":"make\ntest"}`, belay.Done, "bash make test"},
		{"bash", `{"command":"make"}`, belay.NotRun, "bash make (" + string(belay.NotRun) + ")"},
		{belay.GapTool, "a hook timed out", belay.Done, "gap in the record: a hook timed out"},
	} {
		var call belay.LedgerEntry
		call.Tool, call.Input, call.State = c.tool, c.input, c.state
		if got := DescribeCall(call); got != c.expected {
			t.Errorf("got %q, expected %q", got, c.expected)
		}
	}
}
