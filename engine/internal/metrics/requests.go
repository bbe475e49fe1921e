package metrics

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// unknownRoute stands for every method and path that the API does not serve.
const unknownRoute = "unknown"

func newRequests() *prometheus.CounterVec {
	return prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "space_http_requests_total", Help: "Requests that this process has answered on the management and E2B listeners.",
	}, []string{"route", "status"})
}

func newRequestTimes() *prometheus.HistogramVec {
	return prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "space_http_request_duration_seconds", Help: "Time until the response began.",
		Buckets: []float64{.001, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10, 60},
	}, []string{"route"})
}

// Observe counts a request when its response begins, since a stream may last for days.
// The route is a declared pattern or empty, and never a client's text.
func (m *Metrics) Observe(route string, w http.ResponseWriter, r *http.Request, handler http.HandlerFunc) {
	observed := &observedWriter{ResponseWriter: w, metrics: m, route: cmp.Or(route, unknownRoute), start: time.Now()}
	defer observed.begin(http.StatusInternalServerError) // counts only after a panic
	handler(observed, r)
	observed.begin(http.StatusOK)
}

type observedWriter struct {
	http.ResponseWriter
	metrics *Metrics
	route   string
	start   time.Time
	begun   bool
}

func (w *observedWriter) begin(status int) {
	if w.begun {
		return
	}
	w.begun = true
	w.metrics.requests.WithLabelValues(w.route, strconv.Itoa(status/100)+"xx").Inc()
	w.metrics.requestTimes.WithLabelValues(w.route).Observe(time.Since(w.start).Seconds())
}

func (w *observedWriter) WriteHeader(status int) {
	w.begin(status)
	w.ResponseWriter.WriteHeader(status)
}

func (w *observedWriter) Write(data []byte) (int, error) {
	w.begin(http.StatusOK)
	return w.ResponseWriter.Write(data)
}

// FlushError is for http.ResponseController. A flush sends the headers.
func (w *observedWriter) FlushError() error {
	w.begin(http.StatusOK)
	return http.NewResponseController(w.ResponseWriter).Flush()
}

// Flush is for libraries that look for an http.Flusher.
func (w *observedWriter) Flush() { _ = w.FlushError() }

// Unwrap lets http.ResponseController set deadlines.
func (w *observedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
