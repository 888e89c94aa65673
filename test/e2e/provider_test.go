//go:build unix

package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/belay/belay/internal/scripted"
)

func TestRejectedTurnRecoveryResumesQueue(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	play := plays(map[string][]scripted.Reply{"bad": {bashOf("touch made; echo poison")}})
	m := p.useModel(func(c scripted.Conversation) scripted.Reply {
		if slices.Contains(textsOf(c, "tool"), "poison\n") {
			return scripted.Reply{Status: http.StatusBadRequest}
		}
		return play(c)
	})
	const wayOut = "belay rewind --chat --session work && belay resume work"
	p.belay("run", "--yes", "--session", "work", "first")
	p.exits(1, wayOut, "run", "--session", "work", "bad")
	p.belay("queue", "add", "--session", "work", "next")
	p.exits(1, wayOut, "resume", "work")
	for command := range strings.SplitSeq(wayOut, " && ") {
		p.belay(strings.Fields(command)[1:]...)
	}
	equalLists(t, "the conversation", said(m.last()), "first", "next")
	p.expectContents("made", "")
}

func TestRejectedSubagentFailsOnlyItsCall(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	m := p.useModel(plays(map[string][]scripted.Reply{"delegate": {callOf("subagent", "prompt", "help")}, "help": {{Status: http.StatusBadRequest}}}))
	p.belay("run", "delegate")
	contains(t, "the result", lastResult(m.last()), "The subagent stopped", "HTTP 400")
}

func TestEmptyReplyIsRetriedOnce(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	m := p.useModel(func(c scripted.Conversation) scripted.Reply {
		if said(c)[0] == "shy" && strings.Contains(c.Messages[len(c.Messages)-1].Text, "was empty") {
			return scripted.Reply{Text: "here it is"}
		}
		return scripted.Reply{}
	})
	contains(t, "the output", p.belay("run", "shy").stdout, "here it is")
	p.exits(1, "reply was empty", "run", "mute")
	equal(t, "requests", len(m.Requests()), 4)
}

func TestReplyThatFillsContextTriggersCompaction(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	m := p.useModel(plays(map[string][]scripted.Reply{"fill": {callOf("read", "path", "a.txt"), {Text: "Ha", Reason: "model_context_window_exceeded"}}}))
	contains(t, "the output", p.belay("run", "fill").stdout, "done")
	contains(t, "the conversation", m.last().Messages[0].Text, "replaced by this summary")
}

func TestACPReportsStopReason(t *testing.T) {
	p, _ := acpProject(t, map[string][]scripted.Reply{"long": {{Text: "So", Stop: scripted.Length}}, "bad": {{Status: http.StatusBadRequest}}})
	e := p.acp().open("new", "", p.dir)
	e.start("session/prompt", e.promptOf("long"))
	e.expectStop(t, "max_tokens")
	e.fails(-32603, "/rewind --chat", "session/prompt", e.promptOf("bad"))
}
