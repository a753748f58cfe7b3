package mixin

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

func TestDemoOnPrometheus(t *testing.T) {
	t.Parallel()
	rig.Tool(t, "prometheus")
	demo, started := serveDemo(t), time.Now()
	// A stand-in for node_exporter; the test on VictoriaMetrics has the real one.
	host := serveText(t, func() string {
		var text strings.Builder
		for _, mode := range []string{"user", "iowait", "idle"} {
			fmt.Fprintf(&text, "node_cpu_seconds_total{cpu=\"0\",mode=%q} %f\n", mode, time.Since(started).Seconds()/3)
		}
		return text.String()
	})
	others := otherJobs(t, host)

	setups := []struct {
		name, config, jobs string
		native             bool
	}{
		{name: "classic", config: "{}", jobs: rig.ScrapeJob("gpupulse", demo.Address, false)},
		{name: "native", config: "{}", jobs: rig.ScrapeJob("gpupulse", demo.Address, true), native: true},
		{
			// Two targets serve every GPU, as in a rollout that never ends.
			name:   "other labels and two targets",
			config: `{ gpupulseSelector: 'job="gpus"', nodeExporterSelector: 'job="node"', nodeLabel: 'host', clusterLabel: '', rackLabel: 'row' }`,
			jobs: fmt.Sprintf(`
  - job_name: gpus
    static_configs:
      - {targets: [%[1]q], labels: {instance: old, host: 127.0.0.1, row: r1}}
      - {targets: [%[1]q], labels: {instance: new, host: 127.0.0.1, row: r1}}
`, demo.Address),
		},
	}
	// All start first, so that they wait for their data together.
	dirs, servers := make([]string, len(setups)), make([]*rig.Prometheus, len(setups))
	for i, setup := range setups {
		dirs[i] = generate(t, "--string", "--tla-code", "config="+setup.config, "tests/live.jsonnet")
		servers[i] = rig.StartPrometheus(t, fmt.Sprintf(
			"global: {scrape_interval: 2s, evaluation_interval: 2s}\nrule_files: [%q]\nscrape_configs:%s%s",
			dirs[i]+"/*.yaml", setup.jobs, others), "")
	}
	lean, leanDir := serveDemo(t, "--metrics.profile=lean"), generate(t, "--string", "--tla-code", "config={ enableDetailRules: false, enableDcgmSeriesRules: false }", "tests/live.jsonnet")
	onLean := rig.StartPrometheus(t, fmt.Sprintf("global: {scrape_interval: 2s, evaluation_interval: 2s}\nrule_files: [%q]\nscrape_configs:%s%s",
		leanDir+"/*.yaml", rig.ScrapeJob("gpupulse", lean.Address, false), others), "")
	defer t.Run("lean", func(t *testing.T) {
		wantDemoAlerts(t, onLean.API)
		wantDashboardData(t, onLean.API, leanDir+"/dashboards/gpupulse-fleet.json", false)
	})
	for i, setup := range setups {
		t.Run(setup.name, func(t *testing.T) {
			wantDemoAlerts(t, servers[i].API)
			wantDashboardData(t, servers[i].API, dirs[i]+"/dashboards/*.json", setup.native)
			wantRecordedData(t, servers[i].API, servers[i].API, setup.native)
			wantDemoFigures(t, servers[i].API)
			wantDcgmDashboardData(t, servers[i].API)
			if log := servers[i].Log(); strings.Contains(log, "Evaluating rule failed") || strings.Contains(log, "Expanding alert template failed") {
				t.Error("a rule failed; see the log of Prometheus")
			}
		})
	}
}
