package fleet

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.temporal.io/sdk/client"

	"github.com/belay/belay/internal/app"
	"github.com/belay/belay/internal/config"
)

// parts is what a server and a worker both need.
type parts struct {
	address  *pgx.ConnConfig
	db       *database
	temporal client.Client
	registry *prometheus.Registry
}

func connect(ctx context.Context, env environment, connections int, stateDir string) (p parts, err error) {
	if p.address, err = env.databaseConfig(); err != nil {
		return p, err
	}
	user, err := config.User()
	if err != nil {
		return p, err
	}
	env.withhold(append(app.WithholdKeys(user), p.address.Password)...)
	if p.db, err = openDatabase(ctx, p.address, connections, stateDir); err != nil {
		return p, err
	}
	if p.temporal, err = env.dialTemporal(ctx); err != nil {
		_ = p.db.Close()
		return p, err
	}
	p.registry = prometheus.NewRegistry()
	p.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		collectors.NewDBStatsCollector(p.db.pool, "belay"))
	return p, nil
}

func (p parts) close() {
	p.temporal.Close()
	_ = p.db.Close() // All that matters has been committed.
}

// newHealthMux serves the health checks. They need no token, so they only name the unavailable service.
func (p parts) newHealthMux() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
		defer cancel()
		if p.db.pool.PingContext(ctx) != nil {
			http.Error(w, "PostgreSQL does not answer", http.StatusServiceUnavailable)
		} else if _, err := p.temporal.CheckHealth(ctx, nil); err != nil {
			http.Error(w, "Temporal does not answer", http.StatusServiceUnavailable)
		} else {
			fmt.Fprintln(w, "ok")
		}
	})
	return mux
}

func (p parts) metricsHandler() http.Handler {
	return promhttp.HandlerFor(p.registry, promhttp.HandlerOpts{})
}
