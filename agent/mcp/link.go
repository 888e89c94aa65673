package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/belay/belay/agent"
)

const (
	defaultTimeout = 30 * time.Second
	// grace is how long a server has for each step of shutting down.
	grace = 300 * time.Millisecond
	// maxTools stops a list whose pages never end.
	maxTools = 10_000
)

// A link is the connection to one server.
type link struct {
	server Server
	// startupDone is closed once the server is ready or has been reported. Only then may tools be read.
	startupDone chan struct{}
	gone        chan struct{}
	tools       []agent.Tool
	current     atomic.Pointer[session]
}

// A session lasts until the server ends it. The link then starts another.
type session struct {
	*sdk.ClientSession
	// replaced is closed once there is a newer one.
	replaced chan struct{}
}

// A carrier takes messages to a server.
type carrier interface {
	transport() sdk.Transport
	// stop ends the server or the connections to it, and returns what the server said that may explain a failure.
	stop() string
}

func (l *link) finishStartup() {
	if !closed(l.startupDone) {
		close(l.startupDone)
	}
}

// serve keeps the server connected until it fails or ctx ends, and returns why it stopped.
func (l *link) serve(ctx context.Context) error {
	c, err := open(l.server)
	if err != nil {
		return err
	}
	if err = l.start(ctx, c.transport()); err == nil {
		l.finishStartup()
		err = fmt.Errorf("connection lost: %w", l.keepUp(ctx, c))
	}
	close(l.gone)
	if last := l.current.Load(); last != nil {
		closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), grace)
		defer cancel()
		_, _ = await(closing, func() (struct{}, error) { return struct{}{}, last.Close() }) // stop ends it anyway.
	}
	if said := c.stop(); said != "" {
		return fmt.Errorf("%w; %s", err, said)
	}
	return err
}

// keepUp waits for the connection to end. The protocol has a client start afresh when a server has forgotten its session.
func (l *link) keepUp(ctx context.Context, c carrier) error {
	for {
		old := l.current.Load()
		_, err := await(ctx, func() (struct{}, error) { return struct{}{}, old.Wait() })
		if !errors.Is(err, sdk.ErrSessionMissing) {
			return cmp.Or(err, errors.New("the server closed it"))
		}
		starting, cancel := l.timeToStart(ctx)
		err = l.initialise(starting, c.transport())
		if cancel(); err != nil {
			return err
		}
		close(old.replaced)
	}
}

func open(server Server) (carrier, error) {
	switch {
	case server.Name == "":
		return nil, errors.New("a server needs a name")
	case (len(server.Command) == 0) == (server.URL == ""):
		return nil, errors.New("a server needs either a command or a URL")
	case server.URL != "":
		return newEndpoint(server)
	}
	return startProcess(server)
}

func (l *link) timeToStart(ctx context.Context) (context.Context, context.CancelFunc) {
	timeout := cmp.Or(l.server.Timeout, defaultTimeout)
	return context.WithTimeoutCause(ctx, timeout, fmt.Errorf("not ready after %s", timeout))
}

func (l *link) start(ctx context.Context, transport sdk.Transport) (err error) {
	ctx, cancel := l.timeToStart(ctx)
	defer cancel()
	if err := l.initialise(ctx, transport); err != nil {
		return err
	}
	if l.tools, err = await(ctx, func() ([]agent.Tool, error) { return l.list(ctx) }); err != nil {
		return fmt.Errorf("list tools: %w", err)
	}
	return nil
}

func (l *link) initialise(ctx context.Context, transport sdk.Transport) error {
	client := sdk.NewClient(&sdk.Implementation{Name: "belay", Version: "1"}, &sdk.ClientOptions{
		Capabilities:   &sdk.ClientCapabilities{},
		MultiRoundTrip: &sdk.MultiRoundTripOptions{Disabled: true},
	})
	client.AddSendingMiddleware(sendOnce)
	started, err := await(ctx, func() (*sdk.ClientSession, error) { return client.Connect(ctx, transport, nil) })
	if err != nil {
		return fmt.Errorf("initialise: %w", err)
	}
	l.current.Store(&session{started, make(chan struct{})})
	return nil
}

// awaitAnother reports whether a session that the server has forgotten gets a successor.
func (l *link) awaitAnother(ctx context.Context, old *session) bool {
	select {
	case <-old.replaced:
		return true
	case <-l.gone:
	case <-ctx.Done():
	}
	return false
}

func (l *link) list(ctx context.Context) (tools []agent.Tool, err error) {
	if offered := l.current.Load().InitializeResult().Capabilities; offered != nil && offered.Tools == nil {
		return nil, nil
	}
	byName, count := map[string]*sdk.Tool{}, 0
	for listed, err := range l.current.Load().Tools(ctx, nil) {
		if err != nil {
			return nil, err
		}
		if count++; count > maxTools {
			return nil, fmt.Errorf("more than %d", maxTools)
		}
		if listed != nil {
			byName[listed.Name] = listed
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		tools = append(tools, newTool(l, byName[name]))
	}
	return tools, nil
}

// await returns when fn does or ctx ends. The SDK alone does not: it blocks while a server is not reading.
func await[T any](ctx context.Context, fn func() (T, error)) (T, error) {
	var value, none T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = fn()
		done <- err
	}()
	select {
	case err := <-done:
		if err == nil || ctx.Err() == nil {
			return value, err
		}
	case <-ctx.Done():
	}
	return none, context.Cause(ctx)
}
