package retry

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/belay/belay/agent"
)

type attemptFunc func(context.Context) error

func (f attemptFunc) Try(ctx context.Context) (agent.Reply, error) { return agent.Reply{}, f(ctx) }
func (attemptFunc) Amend(*Error) bool                              { return false }

func TestEndlessStreamIsEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		_, err := NewClient(nil, "").Reply(t.Context(), attemptFunc(func(ctx context.Context) error {
			<-ctx.Done()
			return Unfinished(ctx.Err())
		}), nil)
		if err == nil || !strings.Contains(err.Error(), "not finished") || time.Since(start) != maxAttemptTime {
			t.Errorf("error %v after %s", err, time.Since(start))
		}
	})
}

func TestAbsentServerIsReportedSoon(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := NewClient(&http.Client{Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
			return nil, &net.OpError{Op: "dial", Err: errors.New("connection refused")}
		}}}, "")
		start := time.Now()
		_, err := client.Reply(t.Context(), attemptFunc(func(ctx context.Context) error {
			req, _ := http.NewRequestWithContext(ctx, http.MethodPost, "http://127.0.0.1", nil)
			resp, err := client.Do(req)
			if err != nil {
				return err
			}
			return resp.Body.Close()
		}), nil)
		if err == nil || !strings.Contains(err.Error(), "connection refused") || time.Since(start) > 4*time.Second {
			t.Errorf("error %v after %s", err, time.Since(start))
		}
	})
}

func TestFromEvent(t *testing.T) {
	for data, expected := range map[string]Error{
		`{"type":"error","code":"server_error","message":"m"}`:     {Code: "server_error", Message: "m", kind: passing},
		`{"error":{"code":502,"message":"m"}}`:                     {Status: 502, Message: "m", kind: passing},
		`{"error":{"code":400,"message":"m"}}`:                     {Status: 400, Message: "m"},
		`{"error":{"code":"invalid_prompt","message":"m"}}`:        {Code: "invalid_prompt", Message: "m"},
		`{"error":{"details":[1],"message":"m","type":"timeout"}}`: {Type: "timeout", Message: "m", kind: passing},
		`{"error":"m"}`: {Message: "m", kind: passing},
		`m`:             {Message: "m", kind: passing},
	} {
		if got := FromEvent([]byte(data)); *got != expected {
			t.Errorf("%s: got %#v, want %#v", data, *got, expected)
		}
	}
}

func TestKeyIsHidden(t *testing.T) {
	padding := strings.Repeat("x", maxMessageLength-5)
	for _, c := range []struct{ key, message, expected string }{
		{"test", "the latest key, test, is wrong", "the latest key, [key], is wrong"},
		{"sk-0123456789", padding + "sk-0123456789 and more", padding + "[key]..."},
	} {
		failure := Error{Message: c.message}
		if failure.tidy(c.key); failure.Message != c.expected {
			t.Errorf("got %q, want %q", failure.Message, c.expected)
		}
	}
}

func TestStreamSizeIsLimited(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for chunk, err := make([]byte, 1<<20), error(nil); err == nil; {
			_, err = w.Write(chunk)
		}
	}))
	defer server.Close()
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL, nil)
	resp, err := NewClient(nil, "").Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if n, err := io.Copy(io.Discard, resp.Body); n > maxStream || Unfinished(err).kind != permanent {
		t.Errorf("error %v after %d bytes", err, n)
	}
}
