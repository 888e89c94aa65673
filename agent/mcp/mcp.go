// Package mcp offers the tools of Model Context Protocol servers to an agent, over stdio or streamable HTTP.
package mcp

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/belay/belay/agent"
)

// Server says how to reach one server. It has either a Command or a URL.
type Server struct {
	// Name starts the name of each of its tools.
	Name    string
	Command []string
	// Env is the command's whole environment: it inherits nothing.
	Env []string
	Dir string
	URL string
	// Header is sent with every request to URL, and never to another host.
	Header http.Header
	// Timeout is how long it has to initialise and list its tools. The default is 30 seconds.
	Timeout time.Duration
}

// Set is a number of servers, each starting, ready or dropped. It is safe for concurrent use.
type Set struct {
	links   []*link
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// Connect starts connecting to all the servers and returns at once. They last until ctx ends or Close is called.
//
// A server that does not start in its time, or fails later, is dropped and passed to report, which may be nil.
// Calls of report come from other goroutines, one at a time and none after Close has returned. It must not call the Set.
func Connect(ctx context.Context, servers []Server, report func(name string, err error)) *Set {
	ctx, cancel := context.WithCancel(ctx)
	s := &Set{cancel: cancel}
	var reporting sync.Mutex
	for i, server := range servers {
		l := &link{server: server, startupDone: make(chan struct{}), gone: make(chan struct{})}
		s.links = append(s.links, l)
		repeated := slices.ContainsFunc(servers[:i], func(other Server) bool { return other.Name == server.Name })
		s.running.Go(func() {
			defer l.finishStartup()
			err := errors.New("another server has the same name")
			if !repeated {
				err = l.serve(ctx)
			}
			if report != nil && ctx.Err() == nil {
				reporting.Lock()
				defer reporting.Unlock()
				report(server.Name, err)
			}
		})
	}
	return s
}

// Tools returns the tools of the servers that are ready, having waited at most wait for those still starting.
// They are in the order of the servers, and then of their names. A tool's name does not depend on what else is ready.
func (s *Set) Tools(ctx context.Context, wait time.Duration) []agent.Tool {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for _, l := range s.links {
		select {
		case <-l.startupDone:
		case <-ctx.Done():
		}
	}
	var tools []agent.Tool
	for _, l := range s.links {
		if closed(l.startupDone) && !closed(l.gone) {
			tools = append(tools, l.tools...)
		}
	}
	return tools
}

// Close ends every server, with all the processes that it started, in about a second at most.
func (s *Set) Close() {
	s.cancel()
	s.running.Wait()
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
