//go:build linux && clients

package e2e

import (
	"fmt"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/belay/belay/internal/scripted"
	"github.com/belay/belay/internal/shell"
)

// clientsVar names the node_modules directory that holds the real clients.
const clientsVar = "BELAY_TEST_CLIENTS"

// realClient is a user of another agent, with belay's hooks installed and a scripted model behind it.
type realClient struct {
	*project
	client
	model *scripted.Server
	// last is the last request that was not one of the client's errands, such as for a title.
	last atomic.Pointer[scripted.Conversation]
	// remainingCalls is how many more tool calls the model makes.
	remainingCalls atomic.Int64
	// rejectsNextRequest makes the model report one context overflow.
	rejectsNextRequest atomic.Bool
}

func requireLoopbackOnly(t *testing.T) {
	interfaces := succeeds(net.Interfaces())(t)
	if slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 }) {
		t.Fatal("the clients may run only where loopback is the only network; .ci/run shows how")
	}
	if os.Getenv(clientsVar) == "" {
		t.Fatalf("%s must name the node_modules directory with the clients", clientsVar)
	}
}

func eachClient(t *testing.T, test func(*testing.T, *realClient)) {
	requireLoopbackOnly(t)
	for _, c := range clients() {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			test(t, newRealClient(t, c))
		})
	}
}

func newRealClient(t *testing.T, c client) *realClient {
	r := &realClient{project: newRepo(t), client: c}
	r.remainingCalls.Store(math.MaxInt64)
	r.model = scripted.New(r.script)
	routes := http.NewServeMux()
	routes.Handle("POST /v1/", r.model)
	routes.Handle("POST /v1beta/", serveGemini(r.script))
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)

	// The command that belay prints is run as it is. This stand-in only makes the client headless.
	bin := r.in(filepath.Join(r.base, "bin"))
	bin.write(c.name, "#!/bin/sh\nreal="+shell.Join([]string{filepath.Join(os.Getenv(clientsVar), c.program)})+"\n"+c.headless+"\n")
	bin.sh("chmod +x " + c.name)
	r.env = append(r.env, "PATH="+bin.dir+":"+os.Getenv("PATH"))
	r.env = append(r.env, strings.Fields(strings.ReplaceAll(c.environment, "{server}", server.URL))...)
	if c.settingsFile != "" {
		r.in(filepath.Join(r.base, "home")).write(c.settingsFile, strings.ReplaceAll(c.settings, "{server}", server.URL))
	}
	r.belay("init", c.name)
	r.trustDirectory(r.dir)
	return r
}

func (r *realClient) trustDirectory(dir string) {
	if r.trust != nil {
		r.trust(r.in(dir))
	}
}

// ask has the client take one prompt, in which the model is told to run a script.
func (r *realClient) ask(dir, script string, command ...string) {
	r.t.Helper()
	r.in(dir).with("PROMPT=please RUN[[" + script + "]]").sh("timeout 240 " + shell.Join(command) + " </dev/null")
	if rejected := r.model.Rejected(); len(rejected) > 0 {
		r.t.Fatalf("the server rejected requests: %q", rejected)
	}
}

var scriptInPrompt = regexp.MustCompile(`RUN\[\[(.*?)\]\]`)

// script runs what the last prompt asks for, and then says so.
func (r *realClient) script(conversation scripted.Conversation) scripted.Reply {
	asked, ran := "", false
	for _, message := range conversation.Messages {
		if match := scriptInPrompt.FindStringSubmatch(message.Text); match != nil && message.Role == "user" {
			asked, ran = match[1], false
		}
		ran = ran || message.Role == "tool"
	}
	if !slices.Contains(conversation.Tools, r.tool) {
		return scripted.Reply{Text: "a title"}
	}
	if r.rejectsNextRequest.Swap(false) {
		return scripted.Reply{Status: http.StatusBadRequest, Error: scripted.Error{Code: "context_length_exceeded", Message: "prompt is too long"}}
	}
	if r.last.Store(&conversation); ran || r.remainingCalls.Add(-1) < 0 {
		return scripted.Reply{Text: "ran " + asked}
	}
	return callOf(r.tool, r.field, asked, "description", "a step")
}

// expectConversation checks that the model last saw a turn for each script, and no other.
func (r *realClient) expectConversation(scripts ...string) {
	r.t.Helper()
	var got, expected []string
	for _, message := range r.last.Load().Messages {
		match := scriptInPrompt.FindStringSubmatch(message.Text)
		switch {
		case message.Role == "tool":
			got = append(got, "result")
		case len(message.Calls) > 0:
			got = append(got, "call")
		case message.Role == "assistant":
			got = append(got, message.Text)
		case match != nil:
			got = append(got, "prompt "+match[1])
		}
	}
	for _, script := range scripts {
		expected = append(expected, "prompt "+script, "call", "result", "ran "+script)
	}
	equalLists(r.t, "the conversation", got, expected[:len(expected)-1]...)
}

func TestClientsAreRewoundAndForked(t *testing.T) {
	const one, two, three, four = "echo one >> a.txt; touch one", "echo two >> a.txt; mv b.txt two", "touch three", "touch four"
	eachClient(t, func(t *testing.T, r *realClient) {
		r.exits(1, "", "doctor", r.name)
		r.ask(r.dir, one, r.name)
		r.ask(r.dir, two, append([]string{r.name}, r.again...)...)
		r.expectConversation(one, two)
		r.expectContents("a.txt", "a one two", "two", "b")
		r.belay("doctor", r.name)
		session := r.report("log").Session
		equal(t, "turns", len(r.timeline(session).turns()), 2)
		equalLists(t, "the last turn", r.report("diff").changes(), "modified a.txt", "deleted b.txt", "added two")

		r.write("mine", "the user's\n")
		rewound := r.report("rewind")
		r.expectContents("a.txt", "a one", "b.txt", "b", "one", "", "two", "<missing>", "mine", "the user's")

		fork := r.report("fork", session+"/2", "--name", "side")
		r.trustDirectory(fork.Dir)
		r.ask(fork.Dir, three, fork.Resume...)
		r.expectConversation(one, three)
		r.in(fork.Dir).expectContents("a.txt", "a one", "three", "")
		r.expectContents("three", "<missing>")
		equalLists(t, "the fork's turn", r.in(fork.Dir).report("diff", "--session", fork.Session).changes(), "added three")

		r.ask(r.dir, four, rewound.Resume...)
		r.expectConversation(one, four)
		equal(t, "the session that went on", r.report("log").Session, session)
		r.belay("pick", fork.Session)
		r.expectContents("three", "", "four", "")
		r.expectNoDamage()
	})
}

func TestClientsApplyGateAndReceiveQueuedPrompts(t *testing.T) {
	const charge, queued = "touch ledger; echo charged >> ledger", "touch queued"
	eachClient(t, func(t *testing.T, r *realClient) {
		r.write(".belay.toml", "[effects]\nexternal = [\"touch ledger\"]\n")
		r.ask(r.dir, charge, r.name)
		r.expectContents("ledger", "charged")
		r.ask(r.dir, charge, r.report("rewind").Resume...)
		r.expectContents("ledger", "<missing>")
		contains(t, "the call's result", lastResult(*r.last.Load()), "already")
		contains(t, "the request", fmt.Sprint(*r.last.Load()), "belay-notice")

		r.belay("queue", "add", "please RUN[["+queued+"]]")
		r.ask(r.dir, "touch plain", append([]string{r.name}, r.again...)...)
		if r.name == "opencode" {
			equal(t, "prompts left", len(r.queue().Prompts), 1)
			return
		}
		r.expectContents("plain", "", "queued", "")
		equalLists(t, "the queued turn", r.report("diff").changes(), "added queued")
	})
}
