package timeline

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

const (
	postTarget = "POST https://example.com/send"
	pushTarget = "git push"
)

// newEffect returns a finished call of session 1 whose id and point are both id.
func newEffect(id int64, tool, input, target string, changes ...func(*Entry)) Entry {
	e := Entry{ID: id, Session: 1, Point: id, Call: Call{Tool: tool, Input: input}, State: Done, Class: ClassExternal, Started: time.Unix(id, 0)}
	e.Effect = Effect{Key: Key(e.Call), Targets: []string{tool + " " + target}}
	if target == "" {
		e.Targets = []string{tool}
	}
	for _, change := range changes {
		change(&e)
	}
	return e
}

func TestGate(t *testing.T) {
	now := time.Unix(1_000_000, 0)
	post := func(id int64, changes ...func(*Entry)) Entry {
		return newEffect(id, "bash", `{"command":"send"}`, postTarget, changes...)
	}
	otherPost := newEffect(0, "bash", `{"command":"send other"}`, postTarget)
	push := newEffect(1, "bash", `{"command":"git push"}`, pushTarget)
	withState := func(state CallState) func(*Entry) { return func(e *Entry) { e.State = state } }
	inOtherSession := func(e *Entry) { e.Session = 2 }
	inSubagent := func(e *Entry) { e.Parent = 7 }
	allowed := func(e *Entry) { e.State, e.Allowed = DryRun, true }
	clearsFirst := func(e *Entry) { e.Clears = []int64{1} }
	releasedAgo := func(age time.Duration) func(*Entry) { return func(e *Entry) { e.ReleasedAt = now.Add(-age) } }
	abandon := func(e Entry, age time.Duration) []AbandonedEffect {
		inOtherSession(&e)
		return []AbandonedEffect{{e, now.Add(-age)}}
	}
	// Points 1 to 9 are on the line.
	for name, test := range map[string]struct {
		in       GateInput
		expected string
	}{
		"first call":             {GateInput{Call: post(0)}, "run"},
		"result in conversation": {GateInput{Call: post(0), Ledger: []Entry{post(1)}}, "run"},
		"abandoned":              {GateInput{Call: otherPost, Ledger: []Entry{post(10)}}, "hold [10]"},
		"abandoned and failed":   {GateInput{Call: post(0), Ledger: []Entry{post(10, withState(Failed))}}, "run"},
		"unknown":                {GateInput{Call: post(0), Ledger: []Entry{post(1, withState(Unknown))}}, "hold [1]"},
		"running in parallel":    {GateInput{Call: post(0), Ledger: []Entry{post(1, withState(Started))}}, "run"},
		"relative's push":        {GateInput{Call: push, Ledger: []Entry{abandon(push, 0)[0].Entry}}, "hold [1]"},
		"cleared":                {GateInput{Call: post(0), Ledger: []Entry{post(1, inOtherSession), post(2, clearsFirst)}}, "run"},
		"held, not cleared":      {GateInput{Call: post(0), Ledger: []Entry{post(1, inOtherSession), post(2, clearsFirst, withState(OnHold))}}, "hold [1]"},
		"awaiting the user": {GateInput{Call: post(0), Ledger: []Entry{
			post(1, inOtherSession), post(2, clearsFirst, withState(Started), func(e *Entry) { e.IfUnseen = OnHold }),
		}}, "hold [1]"},

		"workspace":                   {GateInput{Call: otherPost, Abandoned: abandon(post(1), 23*time.Hour)}, "hold [1]"},
		"workspace, expired":          {GateInput{Call: post(0), Abandoned: abandon(post(1), 24*time.Hour)}, "run"},
		"workspace, push":             {GateInput{Call: push, Abandoned: abandon(push, 0)}, "run"},
		"workspace, failed":           {GateInput{Call: post(0), Abandoned: abandon(post(1, withState(Failed)), 0)}, "run"},
		"workspace, other target":     {GateInput{Call: newEffect(0, "bash", "", postTarget+"2"), Abandoned: abandon(post(1), 0)}, "run"},
		"workspace, other shell tool": {GateInput{Call: newEffect(0, "run_shell_command", "", postTarget), Abandoned: abandon(post(1), 0)}, "hold [1]"},
		"workspace, other MCP name": {GateInput{
			Call: newEffect(0, "mcp__my-mail__send", "", ""), Abandoned: abandon(newEffect(1, "my-mail__send", "", "my-mail__send"), 0),
		}, "hold [1]"},
		"workspace, released":        {GateInput{Call: post(0), Abandoned: abandon(post(1, releasedAgo(time.Minute)), time.Hour)}, "run"},
		"workspace, abandoned again": {GateInput{Call: post(0), Abandoned: abandon(post(1, releasedAgo(time.Hour)), time.Minute)}, "hold [1]"},
		"workspace and lineage":      {GateInput{Call: post(0), Ledger: []Entry{post(10)}, Abandoned: abandon(post(10), 0)}, "hold [10]"},

		"compacted":              {GateInput{Call: post(0), Ledger: []Entry{post(1)}, Line: Line{CompactionPoint: 2}}, "hold [1]"},
		"compacted by the agent": {GateInput{Call: post(0), Ledger: []Entry{post(1)}, Line: Line{CompactedAt: time.Unix(2, 0)}}, "hold [1]"},
		"after the compaction":   {GateInput{Call: post(0), Ledger: []Entry{post(3)}, Line: Line{CompactionPoint: 2, CompactedAt: time.Unix(2, 0)}}, "run"},
		"compacted, other body":  {GateInput{Call: otherPost, Ledger: []Entry{post(1)}, Line: Line{CompactionPoint: 2}}, "run"},
		"compacted push":         {GateInput{Call: push, Ledger: []Entry{push}, Line: Line{CompactionPoint: 2}}, "run"},
		"compacted, other timeout": {GateInput{
			Call: newEffect(0, "bash", `{"command":"send\n","timeout":5}`, postTarget), Ledger: []Entry{post(1)}, Line: Line{CompactionPoint: 2},
		}, "hold [1]"},

		"subagent's call":          {GateInput{Call: post(0), Ledger: []Entry{post(1, inSubagent)}}, "hold [1]"},
		"within one subagent":      {GateInput{Call: post(0, inSubagent), Ledger: []Entry{post(1, inSubagent)}}, "run"},
		"subagent's other body":    {GateInput{Call: otherPost, Ledger: []Entry{post(1, inSubagent)}}, "run"},
		"observed subagent's call": {GateInput{Call: post(0, func(e *Entry) { e.Subagent = "a1" }), Ledger: []Entry{post(1)}}, "hold [1]"},

		"fork":                   {GateInput{Call: post(0), Line: Line{Fork: true}}, "ask"},
		"fork, known target":     {GateInput{Call: otherPost, Ledger: []Entry{post(1)}, Line: Line{Fork: true}}, "run"},
		"ask":                    {GateInput{Call: post(0), Policy: AskEffects}, "ask"},
		"ask, allowed":           {GateInput{Call: post(0), Policy: AskEffects, Ledger: []Entry{post(1, allowed)}}, "run"},
		"dry run, allowed":       {GateInput{Call: post(0), Policy: DryRunEffects, Ledger: []Entry{post(1, allowed)}}, "run"},
		"dry run, other allowed": {GateInput{Call: otherPost, Policy: DryRunEffects, Ledger: []Entry{post(1, allowed)}}, "dry-run"},
		"allowance used":         {GateInput{Call: post(0), Policy: DryRunEffects, Ledger: []Entry{post(1, allowed), post(2)}}, "dry-run"},
		"allowance abandoned":    {GateInput{Call: post(0), Policy: DryRunEffects, Ledger: []Entry{post(10, allowed)}}, "dry-run"},
	} {
		in := test.in
		in.Now, in.Line.Session, in.Line.Replies = now, 1, map[int64]bool{}
		for point := range int64(10) {
			in.Line.Replies[point] = true
		}
		if actual := describeDecision(Gate(in)); actual != test.expected {
			t.Errorf("%s: got %s, expected %s", name, actual, test.expected)
		}
	}
}

func describeDecision(decision GateDecision) string {
	var ids []int64
	for _, e := range decision.Earlier {
		ids = append(ids, e.ID)
	}
	switch {
	case len(ids) > 0:
		return fmt.Sprint("hold ", ids)
	case decision.DryRun:
		return "dry-run"
	case decision.Ask:
		return "ask"
	}
	return "run"
}

func TestIsIdempotent(t *testing.T) {
	idempotent := []string{
		pushTarget, "git push fork --delete old", "PUT https://example.com/a", "DELETE https://example.com/a", "kubectl apply --filename app.yaml",
		"terraform apply", "docker push example.com/app", "aws s3 cp s3://bucket/a", "copy to example.com:/srv",
	}
	nonIdempotent := []string{
		"", postTarget, "PATCH https://example.com/a", "$METHOD https://example.com/a", "mail a@example.com", "git send-email", "git pushy", "git",
		"gh pr create", "kubectl create job", "kubectl exec web-0", "ssh example.com", "make deploy", "aws s3api put-object",
	}
	for _, target := range slices.Concat(idempotent, nonIdempotent) {
		if expected := slices.Contains(idempotent, target); IsIdempotent(target) != expected {
			t.Errorf("IsIdempotent(%q) is not %t", target, expected)
		}
	}
}
