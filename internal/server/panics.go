package server

import (
	"log/slog"
	"net/http"
	"runtime/debug"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

// reportPanics logs a handler's panic as an error, and answers with status 500. net/http
// would close the connection, and log the panic at the level of a failed TLS handshake.
func reportPanics(logger *slog.Logger, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer func() {
			cause := recover()
			if cause == nil {
				return
			}
			logger.Error("An HTTP handler panicked", "path", r.URL.Path, "panic", cause, "stack", string(debug.Stack()))
			// The handler may have begun a compressed answer, and this one is plain.
			w.Header().Del("Content-Encoding")
			http.Error(w, "internal error: see the exporter's log", http.StatusInternalServerError)
		}()
		next.ServeHTTP(w, r)
	})
}

// failOnPanic gathers nothing if a collector has panicked, so that promhttp logs the error and answers
// with status 500. A registry recovers from the panic, and the scrape would succeed with GPUs missing.
func failOnPanic(registry *prometheus.Registry) prometheus.GathererFunc {
	return func() ([]*dto.MetricFamily, error) {
		families, err := registry.Gather()
		// The registry's error has no type of its own.
		panicked := err != nil && strings.Contains(err.Error(), "collector panic recovered")
		if panicked {
			return nil, err
		}
		return families, err
	}
}
