// Package server has the exporter's HTTP routes and their limits.
package server

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/pprof"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzhttp"
	"github.com/prometheus/common/version"
	"github.com/prometheus/exporter-toolkit/web"

	"github.com/gpupulse/gpupulse_exporter/internal/allocation"
	"github.com/gpupulse/gpupulse_exporter/internal/check"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// Config configures the routes.
type Config struct {
	MetricsPath string
	Window      time.Duration
	// Lean serves fewer series.
	Lean bool
	// Allocations tells who holds the GPUs. It may be nil.
	Allocations func() []allocation.Answer
	// MaxRequests limits the scrapes in flight. Zero means no limit.
	MaxRequests     int
	ExporterMetrics bool
	Pprof           bool
	Logger          *slog.Logger
	// ReplayEnded is closed when a log has been played to its end.
	ReplayEnded <-chan struct{}
}

// CheckMetricsPath returns an error if the metrics cannot be served at path.
func CheckMetricsPath(path string) error {
	if !regexp.MustCompile(`^/([\w~-][\w.~-]*/?)*$`).MatchString(path) {
		return fmt.Errorf("%q is not a plain path such as /metrics", path)
	}
	if slices.Contains([]string{"/status", "/status/", check.Path, "/-/healthy", "/-/ready"}, path) || strings.HasPrefix(path, "/debug/pprof") {
		return fmt.Errorf("%s is taken by another route", path)
	}
	return nil
}

// NewHandler returns all the routes.
func NewHandler(st *store.Store, config Config) (http.Handler, error) {
	metrics, err := gzipped(newMetricsHandler(st, config))
	if err != nil {
		return nil, err
	}
	status, err := gzipped(&statusHandler{store: st, ended: config.ReplayEnded})
	if err != nil {
		return nil, err
	}
	answers := &unsentAnswers{limit: maxUnsentBytes}

	mux := http.NewServeMux()
	handleExactly := func(path string, handler http.Handler) {
		if strings.HasSuffix(path, "/") {
			path += "{$}"
		}
		mux.Handle("GET "+path, handler)
	}
	handleExactly(config.MetricsPath, answers.deliver(metrics))
	mux.Handle("GET /status", answers.deliver(limitRequests(config.MaxRequests, status)))
	mux.HandleFunc("GET /status/{$}", redirectToStatus)
	mux.Handle("GET "+check.Path, answers.deliver(limitRequests(config.MaxRequests, check.Handler(st))))
	mux.HandleFunc("GET /-/healthy", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "Healthy\n")
	})
	mux.HandleFunc("GET /-/ready", func(w http.ResponseWriter, _ *http.Request) {
		select {
		case <-st.Ready():
			_, _ = io.WriteString(w, "Ready\n")
		default:
			http.Error(w, "Not ready: still looking for GPUs, or reading the log", http.StatusServiceUnavailable)
		}
	})
	if config.Pprof {
		mux.HandleFunc("/debug/pprof/", pprof.Index)
		mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
		mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	}
	if config.MetricsPath != "/" {
		landing, err := newLandingPage(st, config)
		if err != nil {
			return nil, err
		}
		handleExactly("/", landing)
	}
	return reportPanics(config.Logger, mux), nil
}

func newLandingPage(st *store.Store, config Config) (*web.LandingPageHandler, error) {
	description := "Samples NVIDIA GPUs many times a second, so that a scrape shows the throttling between scrapes"
	if st.Source().Simulated {
		description = "Demo: these GPUs are simulated, and nothing here was measured"
	}
	return web.NewLandingPage(web.LandingConfig{
		Name:        "gpupulse_exporter",
		Description: description,
		Version:     version.Info(),
		ExtraCSS:    "body { overflow-wrap: anywhere }", // the title and the revision are wider than a phone
		Profiling:   fmt.Sprint(config.Pprof),
		Links: []web.LandingLinks{
			{Address: config.MetricsPath, Text: "Metrics"},
			{Address: "/status", Text: "Status", Description: "verdicts and charts for the last five minutes, and the last day's incidents"},
			{Address: "/-/healthy", Text: "Health"},
			{Address: "/-/ready", Text: "Readiness"},
		},
	})
}

// gzipped compresses answers for the clients that accept gzip. Browsers also
// accept zstd, which is switched off because its encoder takes more memory.
func gzipped(next http.Handler) (http.Handler, error) {
	compress, err := gzhttp.NewWrapper(gzhttp.EnableZstd(false), gzhttp.CompressionLevel(gzip.BestSpeed), gzhttp.MinSize(0))
	if err != nil {
		return nil, err
	}
	return compress(next), nil
}

// redirectToStatus uses a relative address, which also works behind a proxy that adds a prefix.
func redirectToStatus(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Location", (&url.URL{Path: "../status", RawQuery: r.URL.RawQuery}).String())
	w.WriteHeader(http.StatusMovedPermanently)
}

const (
	// shutdownGrace is how long requests in flight get to finish.
	shutdownGrace = 2 * time.Second
	// maxHeaderBytes leaves room for a bearer token and cookies. net/http allows 4 KiB more.
	// Once parsed, short headers take about 30 times their length in memory.
	maxHeaderBytes = 8 << 10
)

// Serve serves until ctx ends, and then returns nil.
func Serve(ctx context.Context, handler http.Handler, flags *web.FlagConfig, logger *slog.Logger) error {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       30 * time.Second,
		WriteTimeout:      time.Minute,
		// Longer than any usable scrape interval, so that scrapers keep their connections.
		IdleTimeout:    6 * time.Minute,
		MaxHeaderBytes: maxHeaderBytes,
		// By default, each HTTP/2 connection may hold 250 requests and 2 MiB of buffers.
		HTTP2:     &http.HTTP2Config{MaxConcurrentStreams: 4, MaxReadFrameSize: 16 << 10, MaxReceiveBufferPerConnection: 64 << 10},
		ConnState: newConnections(maxConnections, logger).track,
		// net/http logs the faults of clients here, such as a failed TLS handshake. Panics go to reportPanics.
		ErrorLog: slog.NewLogLogger(logger.Handler(), slog.LevelDebug),
	}
	failed := make(chan error, 1)
	go func() { failed <- web.ListenAndServe(server, flags, logger) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	if err := server.Shutdown(ctx); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return server.Close()
}
