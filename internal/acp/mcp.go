package acp

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
	"github.com/belay/belay/agent/mcp"
	"github.com/belay/belay/internal/app"
)

// parseServers reads the client's MCP servers. Those that are commands run in dir, with their variables added to env.
func parseServers(listed []sdk.McpServer, dir string, env []string) ([]mcp.Server, error) {
	servers := make([]mcp.Server, len(listed))
	for i, entry := range listed {
		switch stdio, remote := entry.Stdio, entry.Http; {
		case stdio != nil:
			servers[i] = mcp.Server{Name: stdio.Name, Command: append([]string{stdio.Command}, stdio.Args...), Dir: dir, Env: slices.Clone(env)}
			for _, variable := range stdio.Env {
				servers[i].Env = append(servers[i].Env, variable.Name+"="+variable.Value)
			}
		case remote != nil:
			servers[i] = mcp.Server{Name: remote.Name, URL: remote.Url, Header: http.Header{}}
			for _, header := range remote.Headers {
				servers[i].Header.Add(header.Name, header.Value)
			}
		default:
			return nil, fmt.Errorf("%w: an MCP server must use stdio or http", belay.ErrInvalid)
		}
	}
	return servers, nil
}

// addClientTools offers the tools of the client's servers after those of the settings, which win where two share a name.
func (s *session) addClientTools(to *agent.Agent) {
	own, listClientTools := to.MoreTools, app.NewToolSource(s.servers)
	to.MoreTools = func(ctx context.Context, wait bool) (tools []agent.Tool) {
		defer s.flushMessages()
		if own != nil {
			tools = slices.Clone(own(ctx, wait))
		}
		for _, tool := range listClientTools(ctx, wait) {
			if !slices.ContainsFunc(tools, func(other agent.Tool) bool { return other.Spec().Name == tool.Spec().Name }) {
				tools = append(tools, tool)
			}
		}
		return tools
	}
}
