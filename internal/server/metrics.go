package server

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	versioncollector "github.com/prometheus/client_golang/prometheus/collectors/version"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"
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

type metricsHandler struct {
	collector *collector.Collector
	// own has the metrics of the process. They do not depend on the window.
	own     prometheus.Gatherer
	options promhttp.HandlerOpts
}

// newMetricsHandler puts prepare inside the instrumentation, so that refused scrapes are counted.
func newMetricsHandler(st *store.Store, config Config, prepare func(http.Handler) http.Handler) http.Handler {
	own := prometheus.NewRegistry()
	own.MustRegister(versioncollector.NewCollector("gpupulse_exporter"))
	handler := &metricsHandler{
		collector: collector.New(st, config.Window),
		own:       own,
		options: promhttp.HandlerOpts{
			ErrorLog:           slog.NewLogLogger(config.Logger.Handler(), slog.LevelError),
			ErrorHandling:      promhttp.ContinueOnError,
			EnableOpenMetrics:  true,
			DisableCompression: true, // prepare has a faster one
		},
	}
	if config.Lean {
		handler.collector = handler.collector.Lean()
	}
	if !config.ExporterMetrics {
		return prepare(handler)
	}
	own.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	handler.options.Registry = own // for promhttp_metric_handler_errors_total
	return promhttp.InstrumentMetricHandler(own, prepare(handler))
}

func (h *metricsHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	gpus := h.collector
	if query := r.URL.Query(); query.Has("window") {
		window, err := ParseWindow(query.Get("window"))
		if err != nil {
			http.Error(w, "invalid window: "+err.Error(), http.StatusBadRequest)
			return
		}
		gpus = gpus.WithWindow(window)
	}
	// prometheus.Gatherers would check every series again. These two have no name in common.
	both := prometheus.GathererFunc(func() ([]*dto.MetricFamily, error) {
		own, ownErr := h.own.Gather()
		ofGPUs, err := gpus.Gather()
		return append(own, ofGPUs...), errors.Join(ownErr, err)
	})
	promhttp.HandlerFor(both, h.options).ServeHTTP(w, r)
}
