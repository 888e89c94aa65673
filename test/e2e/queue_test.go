//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/belay/belay/internal/scripted"
)

type listedPrompt struct {
	ID             int
	Text, Delivery string
}

type listedQueue struct {
	ID                 int
	Prompts, Discarded []listedPrompt
}

func (p *project) queue() listedQueue {
	p.t.Helper()
	return jsonOf[listedQueue](p, "queue", "list")
}

func (p *project) enqueue(args ...string) string {
	p.t.Helper()
	return fmt.Sprint(jsonOf[listedQueue](p, append([]string{"queue", "add"}, args...)...).ID)
}

func (q listedQueue) texts() (texts []string) {
	for _, prompt := range q.Prompts {
		texts = append(texts, prompt.Text)
	}
	return texts
}

// waitAt is a command that makes ../NAME and then waits for ../NAME-go.
func waitAt(name string) scripted.Reply {
	return bashOf("touch ../" + name + "; until test -e ../" + name + "-go; do sleep 0.02; done")
}

func TestQueueIsEditedAndThenRunsInOrder(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	server := p.useModel(plays(nil))
	contains(t, "adding to an idle session", p.belay("queue", "add", "--session", "night", "test").stdout, "belay resume night")
	typo, unwanted := p.enqueue("fxi"), p.enqueue("unwanted")
	p.enqueue("test")
	first := p.enqueue("first")
	p.belay("queue", "edit", typo, "fi")
	p.with(`EDITOR=sh -c 'echo "$(cat $0)x" > $0'`).belay("queue", "edit", typo)
	p.belay("queue", "rm", unwanted)
	p.belay("queue", "move", first, "1")
	equalLists(t, "the queue", p.queue().texts(), "first", "test", "fix", "test")
	p.belay("run", "--session", "night", "direct")
	equalLists(t, "the conversation", said(server.last()), "direct", "first", "test", "fix", "test")
	equalLists(t, "the turns", p.timeline("night").turns(), "direct", "first", "test", "fix", "test")
	equalLists(t, "the queue afterwards", p.queue().texts())
	p.exits(1, "may have been delivered", "queue", "edit", typo, "late")
}

func TestSteersJoinTheTurnInOrder(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	server := p.useModel(plays(map[string][]scripted.Reply{"go": {waitAt("tool")}}))
	p.write("../picture.png", "\x89PNG\r\n\x1a\n and so on")
	run := p.spawn("run", "-y", "go")
	p.awaitFile("../tool")
	p.enqueue("--attach", "a.txt", "queued")
	p.enqueue("--steer", "--attach", "../picture.png", "--attach", "b.txt", "left")
	p.enqueue("--steer", "right")
	equalLists(t, "the queue", p.queue().texts(), "left", "right", "queued")
	p.write("../tool-go", "")
	run.endsWith(t, 0)
	equalLists(t, "the request after the tool", said(server.Requests()[1]), "go", "left", "right")
	var attachments []string
	for _, message := range server.last().Messages {
		if message.Attachments > 0 {
			attachments = append(attachments, fmt.Sprint(message.Text, " ", message.Attachments))
		}
	}
	equalLists(t, "attachments", attachments, "left 2", "queued 1")
	equalLists(t, "the turns", p.timeline("go").turns(), "go", "queued")
	equal(t, "checkpoints", p.sh("git for-each-ref refs/belay | wc -l | tr -d ' '"), "2")

	p.enqueue("--steer", "too late")
	p.belay("resume")
	equalLists(t, "the turns after a late steer", p.timeline("go").turns(), "go", "queued", "too late")
}

func TestSteerInterruptsReply(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	server := p.useModel(plays(map[string][]scripted.Reply{"go": {{Text: "On and on", Cut: scripted.CutAndHang}}, "stop": {{Text: "Stopped."}}}))
	run := p.spawn("run", "go")
	waitUntil(t, "streamed text", func() bool { return strings.Contains(run.output(), "On and on") })
	p.enqueue("--steer", "stop")
	contains(t, "the output", run.endsWith(t, 0).stdout, "Stopped.")
	equalLists(t, "the conversation", said(server.last()), "go", "stop")
	equalLists(t, "the turns", p.timeline("go").turns(), "go")
}

func TestAbortingADirectTurnKeepsTheQueue(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	// The command takes its time over dying, so the queue is changed while the abort settles.
	server := p.useModel(plays(map[string][]scripted.Reply{"go": {bashOf("trap '' TERM; touch ../tool; sleep 600", "touch never")}, "one": {waitAt("one")}}))
	run := p.spawn("run", "-y", "go")
	p.awaitFile("../tool")
	p.enqueue("one")
	edited, removed := p.enqueue("tow"), p.enqueue("removed")
	p.belay("abort")
	p.belay("queue", "edit", edited, "two")
	p.belay("queue", "rm", removed)
	p.enqueue("three")
	p.write("../one-go", "")
	run.endsWith(t, 0)
	equalLists(t, "the conversation", said(server.last()), "go", "one", "two", "three")
	equalLists(t, "the ledger", p.timeline("go").ledger(), "bash unknown", "bash not-run", "bash done")
	equal(t, "the call after the aborted one", p.read("never"), "<missing>")
}

func TestAbortingAQueuedTurnStopsTheBatch(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	server := p.useModel(plays(map[string][]scripted.Reply{"one": {{Hang: true}}, "two": nil}))
	for _, prompt := range []string{"one", "two", "three"} {
		p.enqueue("--session", "s", prompt)
	}
	run := p.spawn("resume")
	server.awaitRequests(t, 1)
	contains(t, "what abort says", p.belay("abort").stdout, "2 queued prompts discarded", "belay queue restore")
	contains(t, "what the run says", run.endsWith(t, 130).stderr, "belay queue restore")
	queue := p.queue()
	equal(t, "queued and discarded", fmt.Sprint(len(queue.Prompts), len(queue.Discarded)), "0 2")
	p.belay("resume")
	equal(t, "requests after an aborted turn is resumed", len(server.Requests()), 1)
	p.enqueue("four")
	p.belay("queue", "restore")
	p.belay("resume")
	equalLists(t, "the conversation", said(server.last()), "one", "two", "three", "four")
}

func TestQueueStopsOnErrorWithoutConsumingPrompts(t *testing.T) {
	t.Parallel()
	for name, failure := range map[string]scripted.Reply{
		"usage limit": {Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"7200"}}},
		"bad request": {Status: http.StatusBadRequest},
		"refusal":     {Stop: scripted.Refusal},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newRepo(t)
			var mended atomic.Bool
			server := p.useModel(func(scripted.Conversation) scripted.Reply {
				if mended.Load() {
					return scripted.Reply{Text: "done"}
				}
				return failure
			})
			for _, prompt := range []string{"one", "two", "three"} {
				p.enqueue("--session", "s", prompt)
			}
			types := eventTypes(t, p.exits(1, "belay resume s", "resume", "--json").stdout)
			equal(t, "the last event", types[len(types)-1], "run.failed")
			equalLists(t, "the queue", p.queue().texts(), "two", "three")
			mended.Store(true)
			p.belay("resume")
			equalLists(t, "the conversation", said(server.last()), "one", "two", "three")
		})
	}
}

func TestQueueKeepsPromptThatFailsBeforeItsTurn(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	server := p.useModel(plays(nil))
	p.enqueue("--session", "s", "later")
	p.with(faultAt("full", "cache.save", 1)).exits(1, "no space", "run", "--session", "s", "now")
	equalLists(t, "the queue", p.queue().texts(), "now", "later")
	p.belay("resume")
	equalLists(t, "the conversation", said(server.last()), "now", "later")
}

func TestRewindPausesQueue(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	server := p.useModel(plays(nil))
	p.belay("run", "one")
	p.enqueue("queued")
	p.belay("rewind")
	contains(t, "the status", p.belay("status").stdout, "1 queued and paused")
	p.belay("rewind", "1", "--edit", "other")
	equalLists(t, "the conversation", said(server.last()), "other")
	equalLists(t, "the queue", p.queue().texts(), "queued")
}

func TestQueueRunsUnattended(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	var limited atomic.Bool
	script := plays(map[string][]scripted.Reply{"slow": {bashOf("sleep 600")}})
	server := p.useModel(func(c scripted.Conversation) scripted.Reply {
		if slices.Contains(said(c), "limited") && !limited.Swap(true) {
			return scripted.Reply{Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"1"}}, Error: scripted.Error{Message: "usage_limit"}}
		}
		return script(c)
	})
	for _, prompt := range []string{"one", "slow", "limited", "last"} {
		p.enqueue("--session", "s", prompt)
	}
	p.exits(1, "cap of 1 tokens", "resume", "-y", "--max-tokens", "1")
	equalLists(t, "the queue after the tokens ran out", p.queue().texts(), "slow", "limited", "last")
	p.exits(1, "cap of 2s", "resume", "--max-time", "2s")
	if slices.Contains(said(server.last()), "limited") {
		t.Fatal("the queue went on after the time ran out")
	}
	p.exits(0, "waiting until", "resume", "--wait-on-limit")
	equalLists(t, "the conversation", said(server.last()), "one", "slow", "limited", "last")
}

func TestEventsSupportLateSubscriber(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	p.useModel(plays(map[string][]scripted.Reply{"go": {waitAt("tool")}}))
	run := p.spawn("run", "-y", "--json", "go")
	p.awaitFile("../tool")
	follower := p.spawn("events", "--follow", "--json")
	waitUntil(t, "the past events", func() bool { return strings.Contains(follower.output(), "tool.started") })
	p.write("../tool-go", "")
	run.endsWith(t, 0)
	waitUntil(t, "the later events", func() bool { return strings.Contains(follower.output(), "run.finished") })
	equalLists(t, "the events", eventTypes(t, follower.kill().stdout),
		"queue.added", "run.started", "turn.started", "reply.recorded", "tool.started", "tool.finished", "step.finished", "reply.recorded", "run.finished")
}

func TestAbortStopsAnExec(t *testing.T) {
	t.Parallel()
	p := newRepo(t)
	command := p.spawn("exec", "--", "sh", "-c", "touch started; exec sleep 600")
	p.awaitFile("started")
	p.belay("abort")
	command.endsWith(t, 143)
	p.belay("exec", "--", "sleep", "0.3")
}
