// Package web serves a workspace's timeline on loopback, or a fleet's sessions, as an HTTP API and a page that uses it.
// It only translates: requests to calls of app, and results to JSON.
package web

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/belay/belay"
	"github.com/belay/belay/internal/app"
)

// Backend is what a server serves.
type Backend struct {
	Host      *app.Host
	Workspace *belay.Workspace
	Version   string
}

// Address locates a server. URL is that of the page, and contains the token.
type Address struct {
	URL   string `json:"url"`
	API   string `json:"api"`
	Token string `json:"token"`
}

// Server is a bound port. Serve must be called to release it.
type Server struct {
	Address
	backend   Backend
	listener  net.Listener
	recorders recorders
	// isFleet is set for a Service, which has no listener here.
	isFleet bool
	// ticket is a single-use substitute for the token.
	ticket     string
	ticketUsed atomic.Bool
}

const apiRoot = "/api"

// Listen binds a free loopback port and makes up a token.
func Listen(backend Backend) (*Server, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("listen on loopback: %w", err)
	}
	s := &Server{backend: backend, listener: listener, ticket: rand.Text()}
	s.Token = rand.Text()
	s.URL, s.API = s.getOrigin()+"/"+s.Token+"/", s.getOrigin()+apiRoot
	return s, nil
}

func (s *Server) getOrigin() string { return "http://" + s.listener.Addr().String() }

// LaunchURL leads to the page once. It is for a browser's command line, which other users of the machine can read.
func (s *Server) LaunchURL() string { return s.getOrigin() + "/" + s.ticket }

// Serve answers requests until ctx ends. It then waits for those under way, and closes the recorders left open.
func (s *Server) Serve(ctx context.Context) error {
	return errors.Join(Serve(ctx, s.listener, s.requireToken(s.newAPIHandler(nil), newPageHandler())), s.recorders.closeAll())
}

// newAPIHandler serves the routes, and more by their patterns.
func (s *Server) newAPIHandler(more map[string]http.Handler) http.Handler {
	api := http.NewServeMux()
	for _, route := range s.listRoutes() {
		api.Handle(route.method+" "+apiRoot+route.path, http.MaxBytesHandler(route.handler, maxBody))
	}
	for pattern, handler := range more {
		api.Handle(pattern, handler)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, pattern := api.Handler(r); pattern == "" {
			w = unroutedWriter{w}
		}
		api.ServeHTTP(w, r)
	})
}

// Serve answers a listener's requests until ctx ends, and then waits for those under way.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{
		Handler:           handler,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	if server.Shutdown(grace) != nil {
		err = errors.Join(err, server.Close())
	}
	return err
}
