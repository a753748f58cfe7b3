package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/prometheus/common/model"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

// dip is a scripted episode, or one that was read back. Its start counts from the cue.
type dip struct{ startMS, lengthMS, mhz, celsius float64 }

// lateMS is how late the real clock may make a sample. The sampler's tests hold the exact times, on fake time.
const lateMS = 100

func twoDips() (dips []dip, script []string) {
	dips = []dip{{1500, 900, 600, 88}, {3000, 400, 1200, 84}}
	for _, d := range dips {
		script = append(script, fmt.Sprint("* dip ", d.startMS, d.lengthMS, d.mhz, d.celsius))
	}
	return dips, script
}

func wantDips(t *testing.T, got, want []dip) {
	t.Helper()
	slices.SortFunc(got, func(a, b dip) int { return int(a.startMS - b.startMS) })
	if t.Logf("read back: %+v", got); len(got) != len(want) {
		t.Fatalf("want %+v", want)
	}
	for i, w := range want {
		rig.Near(t, "start in ms", got[i].startMS, w.startMS, lateMS)
		rig.Near(t, "length in ms", got[i].lengthMS, w.lengthMS, lateMS)
		rig.Near(t, "MHz", got[i].mhz, w.mhz, 0)
		rig.Near(t, "°C", got[i].celsius, w.celsius, 0)
	}
}

func milliseconds(d time.Duration) float64 { return float64(d.Milliseconds()) }

func testEachDipIsInTheJSON(t *testing.T) {
	dips, script := twoDips()
	driver := build.Driver(t, append(script, "node gpus 2", "1 page 100")...)
	var report struct {
		GPUs []struct {
			Episodes []struct {
				Cause   string
				Start   time.Time
				Seconds float64
				MHz     float64 `json:"min_mhz"`
				Celsius float64 `json:"max_celsius"`
			} `json:"worst_episodes"`
		}
	}
	r := run(t, driver, "check", "--json", "--duration=4s")
	if err := json.Unmarshal([]byte(r.stdout), &report); err != nil || len(report.GPUs) != 2 {
		t.Fatalf("%v:\n%s%s", err, r.stdout, r.stderr)
	}
	var got [2][]dip
	for i, gpu := range report.GPUs {
		for _, e := range gpu.Episodes {
			got[i] = append(got[i], dip{milliseconds(e.Start.Sub(driver.Tally().Cue)), e.Seconds * 1000, e.MHz, e.Celsius})
			if e.Cause != "thermal" {
				t.Errorf("the cause is %q", e.Cause)
			}
		}
	}
	wantDips(t, got[0], dips)

	// Behind a page the counter still gives both lengths. The costliest episode comes first.
	if t.Logf("behind a page of 100 ms: %+v", got[1]); len(got[1]) != 2 {
		t.Fatal("want two episodes")
	}
	for i, w := range dips {
		rig.Near(t, "start in ms behind a page", got[1][i].startMS, w.startMS, 100+lateMS)
		rig.Near(t, "length in ms behind a page", got[1][i].lengthMS, w.lengthMS, lateMS)
	}
	rig.Near(t, "MHz behind a page", got[1][0].mhz, dips[0].mhz, 0)
}

func testEachDipIsAnExemplarInPrometheus(t *testing.T) {
	rig.Tool(t, "prometheus")
	dips, script := twoDips()
	driver := build.Driver(t, append(script, "node cue 0")...)
	prometheus := rig.Watch(t, build.Serve(t, driver))
	cue := driver.Cue()
	prometheus.AwaitScrape(cue.Add(4 * time.Second))

	series, err := prometheus.API.QueryExemplars(t.Context(), `gpupulse_throttle_episode_duration_seconds{cause="thermal"}`, cue, time.Now())
	if err != nil || len(series) != 1 {
		t.Fatalf("%v, %v", series, err)
	}
	var got []dip
	for _, e := range series[0].Exemplars {
		label := func(name model.LabelName) float64 {
			value, err := strconv.ParseFloat(string(e.Labels[name]), 64)
			if err != nil {
				t.Errorf("%s in %v: %v", name, e.Labels, err)
			}
			return value
		}
		got = append(got, dip{milliseconds(e.Timestamp.Time().Sub(cue)), float64(e.Value) * 1000, label("min_mhz"), label("max_celsius")})
	}
	wantDips(t, got, dips)
}

func TestGPUsThatPeakAtDifferentTimesGiveTheTrueNodePeak(t *testing.T) {
	t.Parallel()
	// The node draws 700 W, with peaks of 1000 and 1050 W. The GPUs' own peaks add up to 1350 W.
	driver := build.Driver(t, "node cue 0", "node gpus 2", "* page 100", "1 power 300", "0 dip 1000 200 1980 60 700 0", "1 dip 1300 200 1980 60 650 0")
	m := playOut(t, driver, build.Serve(t, driver), 5)
	m.Want(700, 0, "power_window_max_watts", gpu0)
	m.Want(650, 0, "power_window_max_watts", gpu1)
	wantMeasured(t, "the node's peak W", m.Value("node_power_window_max_watts"), 1050, 10.5)
	m.Want(700, 7, "node_power_window_min_watts")
	m.Want(350, 3.5, "node_power_window_max_swing_watts")
}
