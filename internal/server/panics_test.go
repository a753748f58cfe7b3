package server

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/check"
)

// brokenClock makes every snapshot of a store panic.
type brokenClock struct{}

func (brokenClock) Origin() time.Time  { return time.Time{} }
func (brokenClock) Now() time.Duration { panic("the clock is broken") }

func TestAPanicIsLoggedAsAnErrorAndAnsweredWith500(t *testing.T) {
	st := emptyStore(brokenClock{})
	st.SetReady()
	// There is no landing page if the metrics are at the root.
	for _, metricsPath := range []string{"/metrics", "/"} {
		var log strings.Builder
		logger := slog.New(slog.NewTextHandler(&log, nil))
		handler, err := NewHandler(st, Config{MetricsPath: metricsPath, MaxRequests: 1, Logger: logger})
		if err != nil {
			t.Fatal(err)
		}
		// A route that is asked twice shows that a panic gives back its place among the requests in flight.
		for _, path := range []string{metricsPath, metricsPath + "?window=15s", "/status", "/status", check.Path + "?format=json&width=80"} {
			log.Reset()
			response := httptest.NewRecorder()
			handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
			if response.Code != http.StatusInternalServerError {
				t.Errorf("%s answers %d: %.200s", path, response.Code, response.Body)
			}
			for _, want := range []string{"level=ERROR", "the clock is broken", "brokenClock.Now"} {
				if !strings.Contains(log.String(), want) {
					t.Errorf("after %s, the log lacks %q: %s", path, want, &log)
				}
			}
		}
	}
}

func TestAPanicDiscardsTheAnswerSoFar(t *testing.T) {
	halfDone, err := gzipped(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, strings.Repeat("half of a page ", 100))
		panic("no other half")
	}))
	if err != nil {
		t.Fatal(err)
	}
	answers := &unsentAnswers{limit: maxUnsentBytes}
	handler := reportPanics(slog.New(slog.DiscardHandler), answers.deliver(halfDone))
	request := httptest.NewRequest(http.MethodGet, "/status", nil)
	request.Header.Set("Accept-Encoding", "gzip")
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, request)

	encoding := response.Header().Get("Content-Encoding")
	if response.Code != http.StatusInternalServerError || encoding != "" || !strings.HasPrefix(response.Body.String(), "internal error") {
		t.Errorf("status %d, encoding %q, body %q", response.Code, encoding, response.Body)
	}
}
