package mcp_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay/agent/mcp"
)

func ExampleConnect() {
	tracker := sdk.NewServer(&sdk.Implementation{Name: "tracker", Version: "1"}, nil)
	sdk.AddTool(tracker, &sdk.Tool{Name: "count"}, func(context.Context, *sdk.CallToolRequest, struct{}) (*sdk.CallToolResult, struct{}, error) {
		return nil, struct{}{}, nil
	})
	server := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return tracker }, nil))
	defer server.Close()

	ctx := context.Background()
	servers := mcp.Connect(ctx, []mcp.Server{{Name: "tracker", URL: server.URL}}, func(name string, err error) { fmt.Println(name, err) })
	defer servers.Close()
	for _, tool := range servers.Tools(ctx, time.Minute) {
		fmt.Println(tool.Spec().Name)
	}
	// Output: tracker__count
}
