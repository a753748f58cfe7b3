package stories

import (
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/report"
	"github.com/gpupulse/gpupulse_exporter/internal/server"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// pricePerHour makes a GPU-second cost 0.001.
const pricePerHour = 3.6

// answer is the part of the JSON report that the stories check.
type answer struct {
	Start   time.Time
	Seconds float64
	Problem bool
	Summary struct {
		Time            account `json:"time_seconds"`
		Cost            account
		Energy          float64 `json:"energy_joules"`
		SynchronousLost float64 `json:"synchronous_lost_seconds"`
	}
	GPUs []gpuAnswer
}

type gpuAnswer struct {
	Verdict    string
	Time       account `json:"time_seconds"`
	Slowdown   float64 `json:"slowdown_ratio"`
	Energy     float64 `json:"energy_joules"`
	Conditions []struct{ Name, Severity, Text string }
	Incidents  []incidentAnswer
}

type incidentAnswer struct {
	Condition, Severity string
	Start               time.Time
	Seconds             float64
	Lost                float64 `json:"lost_seconds"`
}

func parse(t *testing.T, text string) (parsed answer) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &parsed); err != nil {
		t.Fatalf("%v: %.300s", err, text)
	}
	return parsed
}

// checkRun returns the report of check on the whole run of a store.
func checkRun(t *testing.T, st *store.Store) answer {
	t.Helper()
	var out strings.Builder
	node := st.SnapshotOfRun(st.Clock().Now(), store.NoTimeline)
	if err := report.New(node, report.Options{Price: pricePerHour}).WriteJSON(&out); err != nil {
		t.Fatal(err)
	}
	return parse(t, out.String())
}

// exporter serves a store.
type exporter struct{ handler http.Handler }

func serve(t *testing.T, st *store.Store) exporter {
	t.Helper()
	handler, err := server.NewHandler(st, server.Config{MetricsPath: "/metrics", Window: time.Minute, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	return exporter{handler}
}

func (e exporter) get(t *testing.T, path string) string {
	t.Helper()
	response := httptest.NewRecorder()
	e.handler.ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, path, nil))
	if response.Code != http.StatusOK {
		t.Fatalf("%s gives %d: %.200s", path, response.Code, response.Body)
	}
	return response.Body.String()
}

// counters returns the account of GPU 0 in the metrics.
func (e exporter) counters(t *testing.T) account {
	t.Helper()
	counted := account{}
	for line := range strings.Lines(e.get(t, "/metrics")) {
		rest, found := strings.CutPrefix(line, `gpupulse_time_seconds_total{gpu="0",state="`)
		if !found {
			continue
		}
		state, _, _ := strings.Cut(rest, `"`)
		_, value, _ := strings.Cut(rest, "} ")
		seconds, err := strconv.ParseFloat(strings.TrimSpace(value), 64)
		if err != nil {
			t.Fatal(err)
		}
		counted[state] = seconds
	}
	return counted
}

// links returns the queries to which a page links.
func links(page string) (queries []string) {
	for _, match := range regexp.MustCompile(`href="(\?[^"#]*)`).FindAllStringSubmatch(page, -1) {
		queries = append(queries, strings.ReplaceAll(match[1], "&amp;", "&"))
	}
	return queries
}
