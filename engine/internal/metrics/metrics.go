// Package metrics describes an engine to Prometheus.
//
// Only requests are counted in memory. The rest is read from the store and the workers at each scrape,
// so every copy of the API gives the same figures, and an operation pays nothing for them.
package metrics

import (
	"context"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"example.com/space/engine"
	"example.com/space/engine/internal/fleet"
	"example.com/space/engine/internal/store"
)

var buildInfo = prometheus.NewDesc("space_engine_info", "Always 1. The label is the version of this process.", []string{"version"}, nil)

// Metrics is safe for concurrent use.
type Metrics struct {
	registry *prometheus.Registry
	store    *store.Store
	workers  fleet.Directory

	requests     *prometheus.CounterVec
	requestTimes *prometheus.HistogramVec
}

// New adds the metrics of this process to the registry, which must not have them yet.
func New(registry *prometheus.Registry, state *store.Store, workers fleet.Directory) *Metrics {
	m := &Metrics{registry: registry, store: state, workers: workers, requests: newRequests(), requestTimes: newRequestTimes()}
	registry.MustRegister(m.requests, m.requestTimes, collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

// Serve answers a scrape. If the store cannot be read it writes nothing, since a part would pass for an empty engine.
func (m *Metrics) Serve(w http.ResponseWriter, r *http.Request) error {
	read, err := m.read(r.Context())
	if err != nil {
		return err
	}
	scrape := prometheus.NewRegistry()
	if err := scrape.Register(read); err != nil {
		return err
	}
	promhttp.HandlerFor(prometheus.Gatherers{m.registry, scrape}, promhttp.HandlerOpts{}).ServeHTTP(w, r)
	return nil
}

func (m *Metrics) read(ctx context.Context) (*reading, error) {
	sandboxes, err := m.store.SandboxesByState(ctx)
	if err != nil {
		return nil, err
	}
	tallies, err := m.store.Tallies(ctx)
	if err != nil {
		return nil, err
	}
	workers, err := m.store.Workers(ctx)
	if err != nil {
		return nil, err
	}
	read := &reading{}
	read.gauge(buildInfo, 1, engine.Version())
	read.addSandboxes(sandboxes)
	read.addEnds(tallies)
	for _, worker := range workers {
		read.addWorker(worker)
	}
	m.addLoads(ctx, read, workers)
	return read, nil
}

// reading is the engine at one moment, as a prometheus.Collector.
type reading struct{ metrics []prometheus.Metric }

func (r *reading) Describe(descs chan<- *prometheus.Desc) { prometheus.DescribeByCollect(r, descs) }

func (r *reading) Collect(metrics chan<- prometheus.Metric) {
	for _, metric := range r.metrics {
		metrics <- metric
	}
}

func (r *reading) gauge(desc *prometheus.Desc, value float64, labels ...string) {
	r.metrics = append(r.metrics, prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...))
}

func (r *reading) counter(desc *prometheus.Desc, value uint64, labels ...string) {
	r.metrics = append(r.metrics, prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), labels...))
}
