package mcp

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
)

func TestCalls(t *testing.T) {
	t.Setenv("MCP_TEST_SECRET", "inherited")
	set, _ := connect(t, stdio(t, "stdio", "server"),
		Server{Name: "stateful", URL: listen(t, handler(new(atomic.Int32), false)).URL},
		Server{Name: "stateless", URL: listen(t, handler(new(atomic.Int32), true)).URL})
	if tools := set.Tools(t.Context(), time.Minute); len(tools) != 21 || tools[0].Spec().Name != "stdio__die" {
		t.Fatalf("got %d tools", len(tools))
	}
	const input = `{"n":9007199254740993}`
	for _, server := range []string{"stdio", "stateful", "stateless"} {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		if _, err := prepare(t, set, server+"__hang", "").Run(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s: a hung call gave %v", server, err)
		}
		cancel()
		type outcome struct {
			text                              string
			read, repeatable, failed, notDone bool
		}
		for name, expected := range map[string]outcome{
			"echo":    {text: input, read: true},
			"rich":    {text: "[Image not shown: image/png, 3 bytes.]\n{\"n\":1}", repeatable: true},
			"fail":    {text: input, failed: true},
			"invalid": {failed: true, notDone: true},
		} {
			a := prepare(t, set, server+"__"+name, input)
			text, err := a.Run(t.Context())
			got := outcome{text, a.Class == belay.ClassRead, a.Repeatable, err != nil, errors.Is(err, agent.ErrNotDone)}
			if got != expected || !got.read && (a.Class != belay.ClassExternal || !slices.Equal(a.Targets, []string{server + "__" + name})) {
				t.Errorf("%s %s: got %+v, %v", server, name, got, err)
			}
		}
	}
	if text, err := prepare(t, set, "stdio__env", "").Run(t.Context()); text != "[No output.]" {
		t.Errorf("the server inherited %q, %v", text, err)
	}
}

func TestConnectReportsServerFailure(t *testing.T) {
	late := stdio(t, "s", "stubborn")
	late.Env = append(late.Env, "MCP_TEST_URL="+listen(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })).URL)
	late.Timeout = 100 * time.Millisecond
	for expected, server := range map[string]Server{
		"no token": stdio(t, "s", "broken"), "not ready after 100ms": late, "either a command or a URL": {Name: "s"},
		"start no-such-program": {Name: "s", Command: []string{"no-such-program"}},
	} {
		set, reports := connect(t, server)
		if got := receive(t, reports); !strings.Contains(got, expected) || len(got) > 2*stderrKept || len(set.Tools(t.Context(), time.Minute)) > 0 {
			t.Errorf("got %q, want %q", got, expected)
		}
	}
}

func TestServerStartupIsAsynchronousAndCloseKillsChild(t *testing.T) {
	alive := make(chan bool, 2)
	server := stdio(t, "slow", "stubborn")
	server.Env = append(server.Env, "MCP_TEST_URL="+listen(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		alive <- true
		<-r.Context().Done()
		alive <- false
	})).URL)
	set, reports := connect(t, server, stdio(t, "quick", "server"))
	receive(t, alive)
	receive(t, set.links[1].startupDone)
	start := time.Now()
	tools := set.Tools(t.Context(), time.Millisecond)
	set.Close()
	if receive(t, alive) || len(tools) != 7 || len(reports) > 0 || time.Since(start) > 10*time.Second {
		t.Errorf("%d tools and %d reports after %s", len(tools), len(reports), time.Since(start))
	}
}

func TestSetRemovesExitedServer(t *testing.T) {
	set, reports := connect(t, stdio(t, "s", "server"))
	die := prepare(t, set, "s__die", "")
	if _, err := die.Run(t.Context()); err == nil || errors.Is(err, agent.ErrNotDone) {
		t.Errorf("the call in flight gave %v", err)
	}
	if got := receive(t, reports); !strings.Contains(got, "exit status 4") || len(set.Tools(t.Context(), 0)) > 0 {
		t.Errorf("reported %q", got)
	}
	if _, err := die.Run(t.Context()); !errors.Is(err, agent.ErrNotDone) {
		t.Errorf("a later call gave %v", err)
	}
}

func TestCallWithLostReplyIsUnknownAndNotRetried(t *testing.T) {
	var calls atomic.Int32
	var lose atomic.Bool
	h := handler(&calls, true)
	server := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if lose.Load() {
			h.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		h.ServeHTTP(w, r)
	}))
	server.Config.SetKeepAlivesEnabled(false) // A call on a kept connection that is cut may have arrived, and so is not refused.
	set, _ := connect(t, Server{Name: "s", URL: server.URL + "?key=secret"})
	action := prepare(t, set, "s__rich", "")
	lose.Store(true)
	if _, err := action.Run(t.Context()); err == nil || errors.Is(err, agent.ErrNotDone) || calls.Load() != 1 {
		t.Errorf("got %v after %d calls", err, calls.Load())
	}
	server.Close()
	if _, err := action.Run(t.Context()); !errors.Is(err, agent.ErrNotDone) || strings.Contains(err.Error(), "secret") {
		t.Errorf("a refused connection gave %v", err)
	}
}

func TestCallReconnectsAfterSessionExpiry(t *testing.T) {
	var calls atomic.Int32
	var running atomic.Pointer[http.Handler]
	restart := func() { running.Store(new(handler(&calls, false))) }
	restart()
	server := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*running.Load()).ServeHTTP(w, r) }))
	set, reports := connect(t, Server{Name: "s", URL: server.URL})
	action := prepare(t, set, "s__rich", "")
	for round := range int32(3) {
		restart()
		if _, err := action.Run(t.Context()); !errors.Is(err, agent.ErrNotDone) || !strings.Contains(err.Error(), "call it again") {
			t.Fatalf("a call in the forgotten session gave %v", err)
		}
		if _, err := action.Run(t.Context()); err != nil || calls.Load() != round+1 || len(reports) > 0 {
			t.Fatalf("the next gave %v, after %d calls and %d reports", err, calls.Load(), len(reports))
		}
	}
}

func TestHeadersStayWithTheirHost(t *testing.T) {
	other := listen(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the redirect was followed") }))
	first := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Key") != "k" || r.URL.RawQuery != "q=1" {
			t.Errorf("got %v at %s", r.Header, r.URL)
		}
		http.Redirect(w, r, other.URL, http.StatusTemporaryRedirect)
	}))
	_, reports := connect(t, Server{Name: "s", URL: first.URL + "?q=1", Header: http.Header{"X-Key": {"k"}}})
	if got := receive(t, reports); !strings.Contains(got, "not followed") {
		t.Errorf("reported %q", got)
	}
}

func TestSendOncePreventsSDKRetry(t *testing.T) {
	sent := 0
	send := sendOnce(func(context.Context, string, sdk.Request) (sdk.Result, error) {
		sent++
		return &sdk.CallToolResult{}, nil
	})
	ctx := context.WithValue(t.Context(), deliveryKey{}, &delivery{})
	_, first := send(ctx, "tools/call", nil)
	if _, second := send(ctx, "tools/call", nil); first != nil || second == nil || sent != 1 {
		t.Errorf("sent %d times: %v, %v", sent, first, second)
	}
}
