// Package qualify tests the arithmetic of the qualification kit, which is written in Python.
package qualify

import (
	"encoding/json"
	"math"
	"os/exec"
	"reflect"
	"strings"
	"testing"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

// python runs Python in the kit's folder, and decodes the JSON that it prints.
func python[T any](t *testing.T, args ...string) (result T) {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(rig.Program(t, "python3"), append([]string{"-B"}, args...)...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(out, &result)
	}
	if err != nil {
		t.Fatalf("%v\n%s%s", err, out, &stderr)
	}
	return result
}

func TestTheTruthOfTheH100Recording(t *testing.T) {
	got := python[map[string]map[string]float64](t, "truth.py", "../testdata/h100_580", "--reference-mhz=1980")
	near := func(phase, figure string, want, tolerance float64) {
		t.Helper()
		if value, ok := got[phase][figure]; !ok || math.Abs(value-want) > tolerance {
			t.Errorf("%s: %s is %v, want %v", phase, figure, value, want)
		}
	}
	// These are the figures in the recording's README.
	for phase, want := range map[string]struct{ seconds, lostPercent, watts float64 }{
		"matmul": {9.87, 33, 699}, "wave30": {0.32, 21, 200}, "wave130": {1.71, 28, 414}, "wave700": {3.51, 32, 542},
	} {
		near(phase, "work_seconds", want.seconds, 0.005)
		near(phase, "clock_lost_percent", want.lostPercent, 0.5)
		near(phase, "mean_watts", want.watts, 0.5)
	}
	near("all", "clock_lost_percent", 20, 0.5)
	near("all", "peak_watts", 953, 0.5)
	near("upload", "pcie_bytes", 100<<30, 0)
}

func TestCyclesOfDifferentSMsAreNotCompared(t *testing.T) {
	got := python[[][]*float64](t, "-c", `
import json, truth
stamps = [(0, 0, 0), (1500000, 1000000, 0), (77, 2000000, 5), (3500000, 3000000, 0)]
print(json.dumps(list(truth.clock_rows(10, [truth.Stamp(*stamp) for stamp in stamps]))))`)
	want := [][]*float64{{new(10.001), new(1000.0), new(1500.0)}, {new(10.002), new(1000.0), nil}, {new(10.003), new(1000.0), new(1000.0)}}
	if !reflect.DeepEqual(got, want) {
		text, _ := json.Marshal(got)
		t.Errorf("the rows are %s", text)
	}
}

func TestTheExportersFiguresStandBesideTheTruth(t *testing.T) {
	// The GPU works for 2 s at 500 W and three quarters of its clock, and then rests for 6 s at 100 W.
	got := python[map[string]map[string][]*float64](t, "-c", `
import json, pathlib, sys, phases, truth
folder = pathlib.Path(sys.argv[1])
for name, rows in zip(truth.FILES, ([(0, 2, "matmul", 900), (2, 8, "idle", 0)], [(1, 2e6, 1500)], [(0, 0), (2, 1e6), (8, 1.6e6)], [(1, 520e3)])):
    truth.save(folder, name, rows)
def reading(times, cap):
    series = {"utilization_seconds_total{}": 2.5, "work_clock_lost_seconds_total{}": 0.5, "power_window_max_watts{}": 255,
              "power_sampled_watts_sum{}": 1.74e6, "power_sampled_watts_count{}": 9000,
              'pcie_bytes_total{,direction="receive"}': 800, 'pcie_bytes_total{,direction="transmit"}': 7}
    text = "".join(f"gpupulse_{name.replace('{', '{uuid=X')} {value * times}\n" for name, value in series.items())
    return phases.Reading(text, cap)
print(json.dumps(phases.compare(truth.Recording(folder, 2000), [reading(1, 30), reading(2, 32)], "X")["truth / exporter"]))`, t.TempDir())
	for figure, want := range map[string]string{
		"work_seconds": "[2,2.5]", "clock_lost_percent": "[25,20]", "mean_watts": "[500,520]", "peak_watts": "[520,510]",
		"pcie_bytes": "[900,800]", "power_cap_seconds": "[2,null]",
	} {
		if pair, _ := json.Marshal(got["matmul"][figure]); string(pair) != want {
			t.Errorf("%s is %s, want %s", figure, pair, want)
		}
	}
}
