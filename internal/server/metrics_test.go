package server

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

func TestAnErrorInGatheringIsCounted(t *testing.T) {
	st := store.New(store.Options{Source: gpu.SampledSource("nvml"), Clock: stoppedClock(0)})
	// Two GPUs with the same labels make every series twice.
	st.Add(gpu.Identity{}).SetFault(0, gpu.ErrLost)
	st.Add(gpu.Identity{}).SetFault(0, gpu.ErrLost)
	for _, exporterMetrics := range []bool{true, false} {
		handler, err := NewHandler(st, Config{MetricsPath: "/metrics", ExporterMetrics: exporterMetrics, Logger: slog.New(slog.DiscardHandler)})
		if err != nil {
			t.Fatal(err)
		}
		var answer *httptest.ResponseRecorder
		for range 3 {
			answer = httptest.NewRecorder()
			handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/metrics", nil))
		}
		body := answer.Body.String()
		counted := strings.Contains(body, `promhttp_metric_handler_errors_total{cause="gathering"} 2`+"\n")
		if answer.Code != http.StatusOK || counted != exporterMetrics || strings.Contains(body, "promhttp_") != exporterMetrics {
			t.Errorf("with exporter metrics %t: status %d\n%s", exporterMetrics, answer.Code, body)
		}
	}
}
