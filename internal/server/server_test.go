package server

import (
	"compress/gzip"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

func emptyStore(clock gpu.Clock) *store.Store {
	return store.New(store.Options{Source: gpu.SampledSource("nvml"), Clock: clock})
}

func TestMetricsAndStatusAreGzippedOnce(t *testing.T) {
	config := Config{MetricsPath: "/metrics", Window: time.Minute, Logger: slog.New(slog.DiscardHandler)}
	handler, err := NewHandler(emptyStore(gpu.NewLiveClock()), config)
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		"/metrics":            "gpupulse_window_seconds 60\n",
		"/metrics?window=15s": "gpupulse_window_seconds 15\n",
		"/status":             "<html",
	} {
		request := httptest.NewRequest(http.MethodGet, path, nil)
		request.Header.Set("Accept-Encoding", "gzip, deflate, br, zstd")
		response := httptest.NewRecorder()
		handler.ServeHTTP(response, request)
		if encoding := response.Header().Get("Content-Encoding"); encoding != "gzip" {
			t.Fatalf("%s has the encoding %q", path, encoding)
		}
		body, err := gzip.NewReader(response.Body)
		if err != nil {
			t.Fatal(err)
		}
		if text, err := io.ReadAll(body); err != nil || !strings.Contains(string(text), want) {
			t.Errorf("%s lacks %q: %v\n%.300s", path, want, err, text)
		}
	}
}

func TestOnlyClientsThatAcceptGzipGetIt(t *testing.T) {
	refuse, err := gzipped(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "text", http.StatusBadRequest)
	}))
	if err != nil {
		t.Fatal(err)
	}
	handler := (&unsentAnswers{limit: maxUnsentBytes}).deliver(refuse)
	for accepted, want := range map[string]bool{
		"gzip": true, "br, GZIP;q=0.5, zstd": true, "": false, "identity": false, "zstd": false, "gzip; q=0": false,
	} {
		request, recorder := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
		request.Header.Set("Accept-Encoding", accepted)
		handler.ServeHTTP(recorder, request)
		response := recorder.Result()
		defer response.Body.Close()
		body, compressed := io.Reader(response.Body), response.Header.Get("Content-Encoding") == "gzip"
		if compressed {
			var err error
			if body, err = gzip.NewReader(body); err != nil {
				t.Fatal(err)
			}
		}
		if text, err := io.ReadAll(body); compressed != want || string(text) != "text\n" || err != nil || response.StatusCode != http.StatusBadRequest {
			t.Errorf("%q: status %d, compressed %t, body %q, %v", accepted, response.StatusCode, compressed, text, err)
		}
	}
}
