package app

import (
	"context"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/belay/belay"
	"github.com/belay/belay/agent"
	"github.com/belay/belay/agent/mcp"
	"github.com/belay/belay/internal/config"
)

// ServerDropped is the event for an MCP server that failed or did not start in its time.
const ServerDropped belay.EventType = "mcp.dropped"

// startServers connects to the MCP servers in the background. Their tools join the run as they become ready.
func (r *Runner) startServers(ctx context.Context, rec *belay.Recorder) (stop func()) {
	if len(r.settings.MCP) == 0 {
		return func() {}
	}
	var servers []mcp.Server
	for _, name := range slices.Sorted(maps.Keys(r.settings.MCP)) {
		servers = append(servers, newMCPServer(name, r.settings, rec.Workspace().Dir()))
	}
	set := mcp.Connect(ctx, servers, func(name string, err error) {
		_ = rec.Emit(ctx, belay.Event{Type: ServerDropped, Tool: name, Failed: true, Text: "MCP server " + name + " is left out: " + err.Error()})
	})
	r.MoreTools = NewToolSource(set)
	return func() { set.Close() }
}

// NewToolSource returns a function for Agent.MoreTools that lists the tools of the servers in set.
// During the first 3 seconds it waits for them, since a first request that has all tools keeps the provider's cache valid.
func NewToolSource(set *mcp.Set) func(ctx context.Context, wait bool) []agent.Tool {
	deadline := time.Now().Add(3 * time.Second)
	return func(ctx context.Context, wait bool) []agent.Tool {
		if wait {
			return set.Tools(ctx, time.Hour) // Each server's own timeout applies first.
		}
		return set.Tools(ctx, max(time.Until(deadline), 0))
	}
}

func newMCPServer(name string, settings config.Config, dir string) mcp.Server {
	entry, keys := settings.MCP[name], keyVariables(settings)
	server := mcp.Server{
		Name: name, Command: entry.Command, Dir: dir, URL: entry.URL, Header: http.Header{},
		Timeout: time.Duration(entry.Timeout * float64(time.Second)),
	}
	server.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(keys, name)
	})
	for name, value := range entry.Env {
		server.Env = append(server.Env, name+"="+expandVariables(value))
	}
	for name, value := range entry.Headers {
		server.Header.Set(name, expandVariables(value))
	}
	return server
}

// expandVariables fills in each ${NAME}. Any other dollar sign, as in a password, stays.
func expandVariables(value string) string {
	return regexp.MustCompile(`\$\{\w+\}`).ReplaceAllStringFunc(value, func(variable string) string { return os.Expand(variable, getenv) })
}
