package server

import (
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	versioncollector "github.com/prometheus/client_golang/prometheus/collectors/version"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/prometheus/common/model"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/collector"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// ParseWindow reads a window's length, written as in a Prometheus
// configuration, and rounds it up to whole seconds.
func ParseWindow(text string) (time.Duration, error) {
	parsed, err := model.ParseDuration(text)
	window := time.Duration(parsed)
	if err != nil || window < time.Second || window > aggregate.MaxWindow {
		return 0, fmt.Errorf("%.40q is not a duration from 1s to %s, such as 15s", text, model.Duration(aggregate.MaxWindow))
	}
	return (window + time.Second - 1).Truncate(time.Second), nil
}

// metricsHandler serves the metrics of the GPUs, and those of the process.
type metricsHandler struct {
	gpus *collector.Collector
	// process has the metrics that do not depend on the window.
	process *prometheus.Registry
	options promhttp.HandlerOpts
	// defaultWindow serves the scrapes that choose no window.
	defaultWindow http.Handler
}

func newMetricsHandler(st *store.Store, config Config) http.Handler {
	handler := &metricsHandler{
		gpus:    collector.New(st, config.Window).WithAllocations(config.Allocations),
		process: prometheus.NewRegistry(),
		options: promhttp.HandlerOpts{
			ErrorLog:          slog.NewLogLogger(config.Logger.Handler(), slog.LevelError),
			ErrorHandling:     promhttp.ContinueOnError,
			EnableOpenMetrics: true,
			// promhttp has no setting for the level, and at its default gzip takes a third of a scrape (BenchmarkScrape).
			DisableCompression: true,
		},
	}
	if config.Lean {
		handler.gpus = handler.gpus.Lean()
	}
	handler.process.MustRegister(versioncollector.NewCollector("gpupulse_exporter"))

	limited := limitRequests(config.MaxRequests, handler)
	if config.ExporterMetrics {
		handler.process.MustRegister(collectors.NewGoCollector())
		handler.process.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
		// promhttp counts its errors in this registry.
		handler.options.Registry = handler.process
		// The instrumentation is outside the limit, so that it counts refused scrapes too.
		limited = promhttp.InstrumentMetricHandler(handler.process, limited)
	}
	handler.defaultWindow = handler.handlerFor(handler.gpus)
	return limited
}

func (h *metricsHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	if !query.Has("window") {
		h.defaultWindow.ServeHTTP(w, r)
		return
	}
	window, err := ParseWindow(query.Get("window"))
	if err != nil {
		http.Error(w, "invalid window: "+err.Error(), http.StatusBadRequest)
		return
	}
	h.handlerFor(h.gpus.WithWindow(window)).ServeHTTP(w, r)
}

// handlerFor uses one registry for both, because prometheus.Gatherers would check every series twice.
func (h *metricsHandler) handlerFor(gpus *collector.Collector) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(h.process, gpus)
	return promhttp.HandlerFor(failOnPanic(registry), h.options)
}
