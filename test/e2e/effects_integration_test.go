//go:build unix && integration

package e2e

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/belay/belay/internal/scripted"
)

// mailServer counts the posts to each path.
type mailServer struct {
	mu      sync.Mutex
	posts   map[string]int
	address string
}

func newMailServer(t *testing.T, answer func(http.ResponseWriter)) *mailServer {
	m := &mailServer{posts: map[string]int{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.mu.Lock()
		m.posts[r.URL.Path]++
		m.mu.Unlock()
		answer(w)
	}))
	t.Cleanup(server.Close)
	m.address = server.Listener.Addr().String()
	return m
}

func (m *mailServer) count(path string) int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.posts[path]
}

// curl posts to a host that does not exist, and reaches the test's own server. Each wording is another way to say the same.
func (m *mailServer) curl(path string, wording int) scripted.Reply {
	return bashOf(fmt.Sprintf([]string{
		"curl -sS -X POST http://mail.example.invalid%s -d hi --noproxy '*' --connect-to ::%s",
		"curl --silent --data 'hello again' http://mail.example.invalid%s --noproxy '*' --connect-to ::%s | cat",
	}[wording%2], path, m.address))
}

func TestPostWithLostResponseIsNotResent(t *testing.T) {
	t.Parallel()
	p, mail := newRepo(t), newMailServer(t, func(http.ResponseWriter) { panic(http.ErrAbortHandler) })
	p.useModel(plays(map[string][]scripted.Reply{"send": {mail.curl("/send", 0), mail.curl("/send", 1)}}))
	p.belay("run", "--yes", "send")
	equal(t, "posts", mail.count("/send"), 1)
	equalLists(t, "the ledger", p.effectStates("send"), "unknown", "held")
}

func TestPostIsRetryableAfterConnectionFailure(t *testing.T) {
	t.Parallel()
	p, mail := newRepo(t), newMailServer(t, func(http.ResponseWriter) {})
	closed := httptest.NewServer(nil)
	down := &mailServer{address: closed.Listener.Addr().String()}
	closed.Close()
	p.useModel(plays(map[string][]scripted.Reply{"send": {down.curl("/send", 0), mail.curl("/send", 0)}}))
	p.belay("run", "--yes", "send")
	equalLists(t, "the ledger", p.effectStates("send"), "failed", "done")
}

// The model posts again, in other words, whenever it is not told that its post went through.
func TestFiveHundredKillsNeverPostTwice(t *testing.T) {
	t.Parallel()
	const workers, killsEach = 2, 250
	for worker := range uint64(workers) {
		t.Run(fmt.Sprint("seed ", worker), func(t *testing.T) {
			t.Parallel()
			mail := newMailServer(t, func(w http.ResponseWriter) {
				time.Sleep(5 * time.Millisecond)
				fmt.Fprint(w, "sent")
			})
			p, random := newDirectory(t), rand.New(rand.NewPCG(worker, 4))
			p.useModel(func(c scripted.Conversation) scripted.Reply {
				results := textsOf(c, "tool")
				if len(results) > 0 && (strings.HasPrefix(lastResult(c), "sent") || strings.HasPrefix(lastResult(c), "Held")) {
					return scripted.Reply{Text: "done"}
				}
				return mail.curl(said(c)[0], len(results))
			})
			span, outcomes := 50*time.Millisecond, map[string]int{}
			for n, kills := 0, 0; kills < killsEach; n++ {
				session, path := fmt.Sprint("s", n), fmt.Sprint("/", n)
				p.enqueue("--session", session, path)
				run := p.spawn("resume", session, "--yes")
				time.Sleep(time.Duration(random.Int64N(int64(span))))
				// The span follows the length of a run, so that most kills land in one.
				if run.kill().code == 0 {
					span -= span / 10
					continue
				}
				kills, span = kills+1, span+span/100
				p.belay("resume", session, "--yes")
				states := p.effectStates(session)
				if posts := mail.count(path); posts > 1 || posts == 0 && states[0] != "unknown" {
					t.Fatalf("%d posts with the ledger %q", posts, states)
				}
				outcomes[fmt.Sprint(states, " with posts: ", mail.count(path))]++
			}
			if t.Log(outcomes); outcomes["[unknown held] with posts: 1"] == 0 {
				t.Error("no kill came between a post and its record")
			}
			p.belay("check")
		})
	}
}

func TestAgentUsesMCPServer(t *testing.T) {
	t.Parallel()
	program := os.Getenv("BELAY_TEST_MCP_EVERYTHING")
	if program == "" {
		t.Fatal("BELAY_TEST_MCP_EVERYTHING is not set; .ci/run installs the server and sets it")
	}
	p := newRepo(t)
	server := p.useModel(plays(map[string][]scripted.Reply{"go": {callOf("all__echo", "message", "hello there")}}))
	p.userSettings(fmt.Sprintf("[mcp.all]\ncommand = [%q]\n", program))
	p.belay("run", "--yes", "go")
	contains(t, "the tool's result", lastResult(server.last()), "hello there")
}
