package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay/agent"
)

// TestMain lets the test binary stand in for a server.
func TestMain(m *testing.M) {
	switch os.Getenv("MCP_TEST_ROLE") {
	case "server":
		_ = newServer(new(atomic.Int32)).Run(context.Background(), &sdk.StdioTransport{})
	case "broken":
		fmt.Fprint(os.Stderr, strings.Repeat("noise\n", 9999), "no token")
		os.Exit(3)
	case "stubborn":
		signal.Ignore(syscall.SIGTERM)
		child := exec.Command(os.Args[0])
		child.Env = append(os.Environ(), "MCP_TEST_ROLE=child")
		_ = child.Run()
	case "child":
		if resp, err := http.Get(os.Getenv("MCP_TEST_URL")); err == nil {
			resp.Body.Close()
		}
	default:
		m.Run()
	}
}

func newServer(calls *atomic.Int32) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "test"}, &sdk.ServerOptions{PageSize: 2})
	hints := map[string]*sdk.ToolAnnotations{"echo": {ReadOnlyHint: true}, "rich": {IdempotentHint: true}}
	for name := range strings.FieldsSeq("echo rich fail invalid hang die env") {
		tool := &sdk.Tool{Name: name, Annotations: hints[name], InputSchema: json.RawMessage(`{"type":"object"}`)}
		server.AddTool(tool, func(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			calls.Add(1)
			text := string(req.Params.Arguments)
			switch name {
			case "rich":
				image := &sdk.ImageContent{MIMEType: "image/png", Data: []byte("png")}
				return &sdk.CallToolResult{Content: []sdk.Content{image}, StructuredContent: map[string]int{"n": 1}}, nil
			case "invalid":
				return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: "no such field"}
			case "hang":
				select {
				case <-ctx.Done():
				case <-time.After(2 * time.Second):
				}
			case "die":
				os.Exit(4)
			case "env":
				text = os.Getenv("MCP_TEST_SECRET")
			}
			return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: text}}, IsError: name == "fail"}, nil
		})
	}
	return server
}

func stdio(t *testing.T, name, role string) Server {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return Server{Name: name, Command: []string{self}, Env: []string{"MCP_TEST_ROLE=" + role}}
}

func handler(calls *atomic.Int32, stateless bool) http.Handler {
	server := newServer(calls)
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: stateless})
}

func listen(t *testing.T, h http.Handler) *httptest.Server {
	t.Helper()
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server
}

func connect(t *testing.T, servers ...Server) (*Set, <-chan string) {
	t.Helper()
	reports := make(chan string, len(servers))
	set := Connect(t.Context(), servers, func(name string, err error) { reports <- name + ": " + err.Error() })
	t.Cleanup(set.Close)
	return set, reports
}

func prepare(t *testing.T, set *Set, name, input string) agent.Action {
	t.Helper()
	for _, tool := range set.Tools(t.Context(), time.Minute) {
		if tool.Spec().Name == name {
			action, err := tool.Prepare(input)
			if err != nil {
				t.Fatal(err)
			}
			return action
		}
	}
	t.Fatalf("no tool %s", name)
	return agent.Action{}
}

func receive[T any](t *testing.T, c <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-c:
	case <-time.After(30 * time.Second):
		t.Fatal("nothing came")
	}
	return value
}
