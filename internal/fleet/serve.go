package fleet

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"sync"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/cobra"

	"github.com/belay/belay/internal/app"
	"github.com/belay/belay/internal/cli"
	"github.com/belay/belay/internal/transfer/httptransport"
	"github.com/belay/belay/internal/web"
)

type serveOptions struct {
	listen, cert, key string
	behindProxy       bool
	connections       int
}

func serveCommand() *cobra.Command {
	var opts serveOptions
	command := &cobra.Command{
		Use:   "serve",
		Short: "Serve the HTTP API and the page",
		Long: `Serves the API under /api and the page at /TOKEN/, and wakes the sessions that have work.
Whoever has the token can run any command on the workers. Any number of servers can share a database.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return serve(command.Context(), readEnvironment(), opts)
		},
	}
	flags := command.Flags()
	flags.StringVar(&opts.listen, "listen", "127.0.0.1:7400", "listen at `HOST:PORT`")
	flags.StringVar(&opts.cert, "tls-cert", "", "serve HTTPS with the certificate in `FILE`")
	flags.StringVar(&opts.key, "tls-key", "", "the `FILE` with that certificate's key")
	flags.BoolVar(&opts.behindProxy, "behind-proxy", false, "allow plain HTTP beyond loopback, because a proxy in front does the TLS")
	connectionsFlag(command, &opts.connections)
	return command
}

func connectionsFlag(command *cobra.Command, connections *int) {
	command.Flags().IntVar(connections, "connections", defaultConnections, "open at most `N` connections to PostgreSQL")
}

func serve(ctx context.Context, env environment, opts serveOptions) error {
	// The token is also a part of the page's path.
	if !regexp.MustCompile(`^[\w-]{16,200}$`).MatchString(env.token) {
		return errors.New("set BELAY_FLEET_TOKEN to 16 or more letters, digits, - and _, such as openssl rand -hex 16 prints")
	}
	listener, scheme, err := opts.listener()
	if err != nil {
		return err
	}
	defer listener.Close()
	parts, err := connect(ctx, env, opts.connections, "")
	if err != nil {
		return err
	}
	defer parts.close()
	metrics := newServeMetrics(parts.registry)
	wakeups := &relay{parts.db.Store, parts.temporal, env.queue, metrics, make(chan struct{}, 1)}
	if err := wakeups.scheduleGC(ctx); err != nil {
		return err
	}
	service := web.Service{Host: parts.db.Host, Token: env.token, Version: cli.Version(), More: map[string]http.Handler{
		"GET /api/metrics": parts.metricsHandler(),
		httptransport.Path: limitConcurrency(maxConcurrentTransfers, httptransport.NewHandler(parts.db.Store, app.AdmitSettings)),
	}}
	mux := parts.newHealthMux()
	mux.Handle("/", promhttp.InstrumentHandlerDuration(metrics.requests, wakeups.triggerAfter(service.Handler())))

	var relaying sync.WaitGroup
	defer relaying.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	relaying.Go(func() { wakeups.run(ctx) })
	fmt.Printf("Listening at %s://%s\n", scheme, listener.Addr())
	return web.Serve(ctx, listener, mux)
}

// maxConcurrentTransfers is small because each request can hold 128 MiB and two connections.
const maxConcurrentTransfers = 3

// limitConcurrency makes requests wait while n others are being served.
func limitConcurrency(n int, next http.Handler) http.Handler {
	slots := make(chan struct{}, n)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
			next.ServeHTTP(w, r)
		case <-r.Context().Done():
		}
	})
}

func (o serveOptions) listener() (_ net.Listener, scheme string, _ error) {
	if (o.cert == "") != (o.key == "") {
		return nil, "", errors.New("--tls-cert and --tls-key go together")
	}
	if o.cert != "" {
		pair, err := tls.LoadX509KeyPair(o.cert, o.key)
		if err != nil {
			return nil, "", fmt.Errorf("read --tls-cert and --tls-key: %w", err)
		}
		listener, err := tls.Listen("tcp", o.listen, &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12})
		return listener, "https", err
	}
	address, err := net.ResolveTCPAddr("tcp", o.listen)
	if err != nil {
		return nil, "", fmt.Errorf("--listen: %w", err)
	}
	if err := o.checkPlainHTTP(address.IP); err != nil {
		return nil, "", err
	}
	listener, err := net.Listen("tcp", address.String())
	return listener, "http", err
}

func (o serveOptions) checkPlainHTTP(at net.IP) error {
	if at.IsLoopback() || o.behindProxy {
		return nil
	}
	return fmt.Errorf("at %s the token would cross the network in the clear; add --tls-cert and --tls-key, or --behind-proxy", o.listen)
}
