package fleet_test

import (
	"cmp"
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/model"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

func sizeFrom(t *testing.T, variable, byDefault string) int {
	t.Helper()
	size, err := strconv.Atoi(cmp.Or(os.Getenv(variable), byDefault))
	if err != nil || size <= 0 {
		t.Fatalf("%s is not a positive number", variable)
	}
	return size
}

// testMonth holds `fleet` and the dashboard against the truth of a backfilled fleet, and logs how long they take.
// `make bench-month` sets its size. Without that it runs small, and no timing fails it.
func testMonth(t *testing.T, build *rig.Build) {
	nodes := max(sizeFrom(t, "GPUPULSE_MONTH_GPUS", "16")/gpusPerNode, 2)
	days := sizeFrom(t, "GPUPULSE_MONTH_DAYS", "1")
	s := newStorage(t, time.Minute, "--storage.tsdb.retention.time=1y")
	truth := &month{
		storage: s, random: rand.New(rand.NewPCG(1, 2)), nodes: make([]tenancy, nodes), length: time.Duration(days) * 24 * time.Hour,
		seconds: map[string]map[string]float64{}, lost: map[string]float64{},
	}
	began := time.Now()
	truth.store()
	t.Logf("%d GPUs for %d days, stored in %.0f s", nodes*gpusPerNode, days, time.Since(began).Seconds())

	// The range is longer than what the server has.
	span := model.Duration(truth.length + 24*time.Hour).String()
	ask := func(question string) document {
		began := time.Now()
		answer := command{t, build, s.URL}.json(s.endsNow(), "--range="+span, "--prometheus.timeout=20m", question)
		t.Logf("fleet %s: %.1f s", question, time.Since(began).Seconds())
		rig.Near(t, "the days that it covers", answer.Accounted.Seconds/86400, float64(days), 0.001)
		return answer
	}
	within1Percent := func(what string, got, want float64) {
		t.Helper()
		rig.Near(t, what, got, want, want/100)
	}

	history := ask("--history").History
	if len(history) != len(truth.lost) {
		t.Errorf("%d GPUs have a history, want %d", len(history), len(truth.lost))
	}
	for _, gpu := range history {
		within1Percent(gpu.Serial+": time with heat", gpu.Seconds, (hotUntil - hotFrom).Seconds())
		within1Percent(gpu.Serial+": time lost", gpu.Lost, truth.lost[gpu.Serial])
	}

	jobs := ask("--by=namespace").Jobs
	onDashboard := askPanel(t, s, "Time by namespace", 2, span)
	if len(jobs) != len(truth.seconds) || len(onDashboard) != len(truth.seconds) {
		t.Errorf("fleet has %d rows and the dashboard %d, want %d", len(jobs), len(onDashboard), len(truth.seconds))
	}
	for _, job := range jobs {
		for state, seconds := range truth.seconds[strings.TrimSuffix(job.Group, "(nobody)")] {
			within1Percent(job.Group+": "+state, job.Time[state], seconds)
		}
	}
	for _, row := range onDashboard {
		namespace := string(row.Metric["namespace"])
		within1Percent(namespace+" on the dashboard", float64(row.Value), truth.hours(strings.TrimSuffix(namespace, "(none)")))
	}

	faults := truth.seconds[""]["down"]
	for _, seconds := range truth.lost {
		faults += seconds
	}
	within1Percent("the dashboard's hours of faults", float64(askPanel(t, s, "GPU-hours lost to faults", 0, span)[0].Value), faults/3600)
}

type panel struct {
	Title   string
	Targets []struct{ Expr string }
	Panels  []panel
}

func (p panel) find(title string) (panel, bool) {
	for _, inner := range p.Panels {
		if found, ok := inner.find(title); ok {
			return found, true
		}
	}
	return p, p.Title == title
}

// askPanel runs one query of a panel of the shipped fleet dashboard.
func askPanel(t *testing.T, s *storage, title string, column int, span string) model.Vector {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(rig.Root(), "mixin", "rendered", "dashboards", "gpupulse-fleet.json"))
	if err != nil {
		t.Fatal(err)
	}
	var dashboard panel
	if err := json.Unmarshal(text, &dashboard); err != nil {
		t.Fatal(err)
	}
	found, ok := dashboard.find(title)
	if !ok {
		t.Fatalf("there is no panel %q", title)
	}
	query := strings.NewReplacer("$__range", span, "$cluster", ".*", "$rack", ".*", "$model", ".*").Replace(found.Targets[column].Expr)
	began := time.Now()
	value, _, _, err := s.API.Query(t.Context(), query, s.now.Time())
	vector, _ := value.(model.Vector)
	if err != nil || len(vector) == 0 {
		t.Fatalf("%s gives nothing: %v", query, err)
	}
	t.Logf("a query of %q: %.1f s", title, time.Since(began).Seconds())
	return vector
}
