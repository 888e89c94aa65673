//go:build unix

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/internal/scripted"
)

// model is a scripted server that a project's belay talks to. The test fails if it has to reject a request.
type model struct {
	*scripted.Server
	url string
}

func (p *project) useModel(script scripted.Script) *model {
	m := &model{Server: scripted.New(script)}
	server := httptest.NewServer(m)
	p.t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
		if rejected := m.Rejected(); len(rejected) > 0 {
			p.t.Errorf("the server rejected requests: %q", rejected)
		}
	})
	m.url = server.URL
	p.env = append(p.env, "BELAY_MODEL=anthropic/scripted", "ANTHROPIC_API_KEY=made-up", "ANTHROPIC_BASE_URL="+server.URL,
		"OPENAI_API_KEY=made-up", "OPENAI_BASE_URL="+server.URL+"/v1", "OLLAMA_HOST="+server.URL)
	return m
}

func (m *model) last() scripted.Conversation {
	requests := m.Requests()
	return requests[len(requests)-1]
}

// plays returns a script that answers each prompt with its replies in turn, and then with "done".
// What the user says in mid-turn does not start the count again unless it has replies of its own.
func plays(replies map[string][]scripted.Reply) scripted.Script {
	return func(c scripted.Conversation) scripted.Reply {
		var todo []scripted.Reply
		for _, message := range c.Messages {
			if own, ok := replies[message.Text]; message.Role == "user" && ok {
				todo = own
			} else if message.Role == "assistant" && len(todo) > 0 {
				todo = todo[1:]
			}
		}
		if len(todo) == 0 {
			return scripted.Reply{Text: "done"}
		}
		reply := todo[0]
		reply.Bound = true
		return reply
	}
}

func callOf(tool string, fields ...string) scripted.Reply {
	input := map[string]string{}
	for pair := range slices.Chunk(fields, 2) {
		input[pair[0]] = pair[1]
	}
	encoded, _ := json.Marshal(input)
	return scripted.Reply{Calls: []scripted.Call{{Tool: tool, Input: string(encoded)}}}
}

func bashOf(commands ...string) (reply scripted.Reply) {
	for _, command := range commands {
		reply.Calls = append(reply.Calls, callOf("bash", "command", command).Calls...)
	}
	return reply
}

// said lists what the user said in a conversation, without belay's notices.
func said(c scripted.Conversation) []string {
	return slices.DeleteFunc(textsOf(c, "user"), func(text string) bool { return strings.HasPrefix(text, "<belay-notice>") })
}

func textsOf(c scripted.Conversation, role string) []string {
	var texts []string
	for _, message := range c.Messages {
		if message.Role == role {
			texts = append(texts, message.Text)
		}
	}
	return texts
}

func lastResult(c scripted.Conversation) string {
	results := textsOf(c, "tool")
	return results[len(results)-1]
}

// background is a belay process that runs while the test goes on.
type background struct {
	*exec.Cmd
	mu             sync.Mutex
	stdout, stderr bytes.Buffer
}

type lockedWriter struct {
	mu  *sync.Mutex
	buf *bytes.Buffer
}

func (w lockedWriter) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.buf.Write(data)
}

func (p *project) spawn(args ...string) *background {
	p.t.Helper()
	b := &background{Cmd: p.command(args...)}
	b.Stdout, b.Stderr = lockedWriter{&b.mu, &b.stdout}, lockedWriter{&b.mu, &b.stderr}
	if err := b.Start(); err != nil {
		p.t.Fatal(err)
	}
	p.t.Cleanup(func() { b.kill() })
	return b
}

func (b *background) output() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.stdout.String()
}

func (b *background) wait() result {
	_ = b.Wait()
	return result{b.stdout.String(), b.stderr.String(), b.ProcessState.ExitCode()}
}

func (b *background) kill() result {
	_ = b.Process.Kill()
	return b.wait()
}

func (b *background) endsWith(t *testing.T, code int) result {
	t.Helper()
	timer := time.AfterFunc(2*time.Minute, func() { _ = b.Process.Kill() })
	defer timer.Stop()
	r := b.wait()
	if r.code != code {
		t.Fatalf("expected exit code %d, got %v", code, r)
	}
	return r
}

func waitUntil(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !happened(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

func (p *project) awaitFile(path string) {
	p.t.Helper()
	waitUntil(p.t, path, func() bool { return p.read(path) != "<missing>" })
}

func (m *model) awaitRequests(t *testing.T, n int) {
	t.Helper()
	waitUntil(t, fmt.Sprint("request ", n), func() bool { return len(m.Requests()) >= n })
}

type timelinePoint struct {
	ID, Prompt           string
	Parent               *string
	Step                 int
	Abandoned, Compacted bool
	Calls                []struct{ Tool, State string }
}

type timelineLog struct {
	Session, Head string
	Points        []timelinePoint
}

func (p *project) timeline(session string) timelineLog {
	p.t.Helper()
	return jsonOf[timelineLog](p, "log", "--session", session)
}

func (l timelineLog) turns() (prompts []string) {
	for _, point := range l.Points {
		if point.Step == 0 {
			prompts = append(prompts, point.Prompt)
		}
	}
	return prompts
}

func (l timelineLog) ledger() (states []string) {
	for _, point := range l.Points {
		for _, call := range point.Calls {
			states = append(states, call.Tool+" "+call.State)
		}
	}
	return states
}

// eventTypes reads the output of run --json, which must be one event to a line.
func eventTypes(t *testing.T, output string) (types []string) {
	t.Helper()
	for line := range strings.Lines(output) {
		var event struct{ Type string }
		if err := json.Unmarshal([]byte(line), &event); err != nil {
			t.Fatalf("%v in %q", err, line)
		}
		types = append(types, event.Type)
	}
	return types
}

func faultAt(action, name string, n int) string {
	return fmt.Sprintf("%s=%s:%s:%d", faultVar, action, name, n)
}
