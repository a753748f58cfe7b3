package fleet_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

// testDemo holds the queries to the exporter's real series. Two jobs scrape it,
// with and without native histograms.
func testDemo(t *testing.T, build *rig.Build) {
	exporter := build.Serve(t, nil, "--demo")
	config := "scrape_configs:" + rig.ScrapeJob("classic", exporter.Address, false) + rig.ScrapeJob("native", exporter.Address, true)
	prometheus := rig.StartPrometheus(t, config, "")
	rig.Eventually(t, 2*time.Minute, func() error {
		if n := len(prometheus.Query(`increase(gpupulse_observed_seconds_total[1m]) > 8`)); n != 16 {
			return fmt.Errorf("%d of 16 series have enough data", n)
		}
		return nil
	})

	fleet := command{t, build, prometheus.URL}
	for _, selector := range []string{`job="classic"`, `job="native"`, `{}`} {
		gpus := fleet.json("--range=10s", "--selector="+selector).Models[0].GPUs
		byIndex := map[string]verdict{}
		for _, g := range gpus {
			byIndex[g.GPU] = g
		}
		if hot := gpus[0]; len(gpus) != 8 || hot.GPU != "1" || !hot.Outlier || hot.ClockLost["thermal"] < 0.4 || hot.Celsius != 88 {
			t.Errorf("%s: of %d GPUs the slowest is %+v", selector, len(gpus), hot)
		}
		if capped, idle := byIndex["3"], byIndex["7"]; !capped.Capped || capped.Outlier || idle.Unjudged != "idle" {
			t.Errorf("%s:\n%+v\n%+v", selector, capped, idle)
		}
		rig.Near(t, "the healthy GPU's clock", byIndex["0"].MHz, 1755, 5)
		rig.Near(t, "its power", byIndex["0"].Watts, 305, 20)
	}
	if _, stderr, _ := fleet.run("--range=10s"); !strings.Contains(stderr, "simulated by --demo: 8 of 8 GPUs") {
		t.Errorf("the simulation is not labelled: %s", stderr)
	}
}
