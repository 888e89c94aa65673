package fleet

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type serveMetrics struct {
	requests               *prometheus.HistogramVec
	wakeups, relayFailures prometheus.Counter
}

func newServeMetrics(registry *prometheus.Registry) *serveMetrics {
	with := promauto.With(registry)
	return &serveMetrics{
		requests:      with.NewHistogramVec(prometheus.HistogramOpts{Name: "belay_request_seconds", Help: "How long requests took."}, []string{"method", "code"}),
		wakeups:       with.NewCounter(prometheus.CounterOpts{Name: "belay_wakeups_total", Help: "Wake-ups passed on to Temporal."}),
		relayFailures: with.NewCounter(prometheus.CounterOpts{Name: "belay_wakeup_failures_total", Help: "Rounds that left some wake-up for later."}),
	}
}

type workerMetrics struct {
	running      prometheus.Gauge
	runs, events *prometheus.CounterVec
	checkouts    prometheus.Histogram
}

func newWorkerMetrics(registry *prometheus.Registry) *workerMetrics {
	with := promauto.With(registry)
	return &workerMetrics{
		running:   with.NewGauge(prometheus.GaugeOpts{Name: "belay_sessions_running", Help: "Sessions that this worker is running."}),
		runs:      with.NewCounterVec(prometheus.CounterOpts{Name: "belay_runs_total", Help: "Runs, by how they ended."}, []string{"end"}),
		events:    with.NewCounterVec(prometheus.CounterOpts{Name: "belay_events_total", Help: "Events that runs stored, by type."}, []string{"type"}),
		checkouts: with.NewHistogram(prometheus.HistogramOpts{Name: "belay_checkout_seconds", Help: "How long it took to lay out a session's directory."}),
	}
}
