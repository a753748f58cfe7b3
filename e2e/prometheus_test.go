package e2e

import (
	"errors"
	"math"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

// This test runs before the parallel ones start, so that they cost it no ticks.
func testPromQLReturnsTheScriptedTruth(t *testing.T) {
	rig.Tool(t, "prometheus")
	driver := build.Driver(t, "0 burst_every 1000", "0 burst_length 70", "0 burst_power 650")
	exporter := build.Serve(t, driver)
	prometheus := rig.StartPrometheus(t, "scrape_configs:"+
		rig.ScrapeJob("classic", exporter.Address, false)+rig.ScrapeJob("native", exporter.Address, true), "")
	rig.Eventually(t, time.Minute, func() error {
		if len(prometheus.Query(`count_over_time(gpupulse_gpu_up[1m]) >= 22`)) < 2 {
			return errors.New("too few scrapes")
		}
		return nil
	})

	for _, job := range []string{"classic", "native"} {
		value := func(query string) float64 {
			return prometheus.Value(strings.ReplaceAll(strings.ReplaceAll(query, "{", `{job="`+job+`",`), "[]", "[20s1ms]"))
		}
		want := func(query string, want, tolerance float64) {
			rig.Near(t, job+": "+query, value(query), want, tolerance)
		}
		want(`sum(rate(gpupulse_throttled_seconds_total{cause="thermal"}[])) / sum(rate(gpupulse_observed_seconds_total{}[]))`, 0.07, 0.005)
		want(`sum(rate(gpupulse_clock_lost_seconds_total{}[])) / sum(rate(gpupulse_busy_seconds_total{}[]))`, 0.07*0.75, 0.004)
		want(`rate(gpupulse_sm_busy_cycles_total{}[]) / rate(gpupulse_busy_seconds_total{}[]) / 1e6`, 1980-0.07*1485, 8)
		want(`gpupulse_sm_clock_window_min_hertz{}`, 495e6, 0)
		want(`gpupulse_power_window_max_watts{}`, 650, 0)
		want(`gpupulse_power_window_watts{quantile="0.5"}`, 400, 4)
		want(`gpupulse_power_window_watts{quantile="0.99"}`, 650, 6.5)

		// Bursts start 0.93 s into each second since the library was loaded, just before sampling began.
		observed := value(`gpupulse_observed_seconds_total{}`)
		episodes := value(`gpupulse_throttle_episodes_total{cause="thermal"}`)
		if episodes < math.Floor(observed+0.05) || episodes > math.Floor(observed+0.2) {
			t.Errorf("%s: %v episodes in %v s", job, episodes, observed)
		}
		if job == "native" {
			want(`histogram_fraction(0, 600e6, rate(gpupulse_sm_clock_busy_hertz{}[]))`, 0.07, 0.005)
			want(`histogram_quantile(0.03, rate(gpupulse_sm_clock_busy_hertz{}[]))`, 495e6, 6e6)
			want(`histogram_avg(gpupulse_throttle_episode_duration_seconds{cause="thermal"})`, 0.07, 0.005)
		} else {
			want(`sum(rate(gpupulse_sm_clock_busy_hertz_bucket{le="6e+08"}[])) / sum(rate(gpupulse_sm_clock_busy_hertz_count{}[]))`, 0.07, 0.005)
		}
	}

	manual := regexp.MustCompile("(?s)```promql\n(.*?)```").FindStringSubmatch(readFile(t, "../docs/metrics.md"))[1]
	// An indented line continues the query above it.
	for line := range strings.Lines(strings.ReplaceAll(manual, "\n  ", " ")) {
		if query := strings.TrimSpace(line); query != "" && query[0] != '#' && len(prometheus.Query(query)) == 0 {
			t.Errorf("this query from the manual returns nothing: %s", query)
		}
	}
}
