package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

// The figures come with the logs, and were worked out apart from this program.
func TestRecordedLogsGiveTheirPublishedFigures(t *testing.T) {
	t.Parallel()
	for file, want := range map[string]struct{ observed, busy, lowest, mean, lost, p50, p99, peak float64 }{
		"h100pcie_bursts.csv":  {72.26, 62.40, 487, 1064.3, 24.56, 340.8, 369.9, 391.09},
		"h800_reasons.csv":     {1896.79, 207.72, 1425, 1865.2, 12.04, 74.5, 698.0, 774.14},
		"v100_square_wave.csv": {202.09, 200.13, 1312, 1529.6, 0.06, 162.2, 166.5, 167.00},
		"rtx4090_step.csv":     {16.26, 6.22, 2520, 2654.8, 0.17, 52.8, 388.3, 391.79},
	} {
		t.Run(file, func(t *testing.T) {
			path := rig.Data(t, "logs/"+file)
			m := build.Serve(t, nil, "--replay="+path, "--replay.speed=0").ScrapePath("/metrics?window=5m")
			m.Want(1, 0, "gpu_info", `source="replay"`)
			m.Want(want.observed, 0.006, "observed_seconds_total")
			m.Want(want.busy, 0.006, "busy_seconds_total")
			rig.Near(t, "mean busy clock", m.Value("sm_busy_cycles_total")/m.Value("busy_seconds_total")/1e6, want.mean, 0.06)
			rig.Near(t, "clock lost", sum(m.All("clock_lost_seconds_total")), want.lost, 0.006)
			if want.observed < 300 {
				m.Want(want.lowest*1e6, 0, "sm_clock_window_busy_min_hertz")
				m.Want(want.peak, 0, "power_window_max_watts")
				m.Want(want.p99, want.p99/100, "power_window_watts", `quantile="0.99"`)
			} else {
				m.Want(131.89, 0.006, "throttled_seconds_total", `cause="power_cap"`)
				m.Want(11, 0, "throttle_episodes_total", `cause="power_cap"`)
			}

			g := checkJSON(t, 0, nil, "--replay="+path).GPUs[0]
			rig.Near(t, "observed", g.Observed, want.observed, 0.006)
			rig.Near(t, "lowest busy clock", g.Clock["busy_min"], want.lowest, 0)
			rig.Near(t, "median power", g.Power["p50"], want.p50, want.p50/100)
			rig.Near(t, "99th percentile of power", g.Power["p99"], want.p99, want.p99/100)
			rig.Near(t, "peak power", g.Power["max"], want.peak, 0)
		})
	}
}

func sum(values []float64) (total float64) {
	for _, value := range values {
		total += value
	}
	return total
}

func TestAwkwardRecordedLogs(t *testing.T) {
	t.Parallel()
	gpus := func(file string, args ...string) []gpuReport {
		return checkJSON(t, 0, nil, append(args, "--replay="+rig.Data(t, file))...).GPUs
	}
	if g := gpus("logs/unknown_error.csv")[0]; g.Clock != nil || g.Temperature["max"] != 63 {
		t.Errorf("unknown_error.csv: %+v", g)
	}
	const columns = "timestamp,utilization.gpu,utilization.memory,memory.used,memory.total,temperature.gpu,power.draw"
	if g := gpus("logs/no_header.csv", "--replay.columns="+columns)[0]; g.Power["max"] != 67.59 {
		t.Errorf("no_header.csv: %+v", g)
	}
	if g := gpus("logs/powershell_utf16.csv")[0]; g.Busy == 0 || g.Power != nil {
		t.Errorf("powershell_utf16.csv: %+v", g)
	}
	if g := gpus("logs/two_gpus.csv"); len(g) != 2 || g[0].Busy == g[1].Busy {
		t.Errorf("two_gpus.csv: %+v", g)
	}
	if g := gpus("dmon/v100_2017.txt")[0]; g.Clock["min"] != 135 || g.Clock["max"] != 1530 || g.Power["max"] != 265 {
		t.Errorf("v100_2017.txt: %+v", g)
	}
	if g := gpus("dmon/three_gpus.txt"); len(g) != 3 || g[1].Power["max"] != 183 || g[1].Clock != nil {
		t.Errorf("three_gpus.txt: %+v", g)
	}
}

func TestCapturesOfNvidiaSmiQ(t *testing.T) {
	t.Parallel()
	for file, want := range map[string]struct {
		status, gpus int
		watts        float64
	}{
		"a100.xml": {0, 1, 49.68}, "gb200.xml": {0, 4, 165.93}, "h100.xml": {0, 8, 68.92}, "l40s.xml": {0, 1, 66.16}, "t4.xml": {0, 1, 33.51},
		"h100_mig.txt": {0, 1, 444.72}, "rtx4080.txt": {0, 1, 86.41}, "h100_power_brake.txt": {3, 8, 67.74},
	} {
		t.Run(file, func(t *testing.T) {
			gpus := checkJSON(t, want.status, nil, "--replay="+rig.Data(t, "captures/"+file)).GPUs
			if len(gpus) != want.gpus || gpus[0].Power["max"] != want.watts {
				t.Fatalf("%+v", gpus)
			}
			for _, g := range gpus {
				if g.UUID == "" || g.Model == "" || g.Clock["reference"] == 0 || g.Power["limit"] == 0 || (g.Verdict == "hardware") != (want.status == 3) {
					t.Errorf("%+v", g)
				}
			}
		})
	}
}

func TestATraceReplaysToTheVerdictThatItHadLive(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		script    []string
		reference string
		verdict   string
		status    int
	}{
		"lost from the start":       {script: []string{"1 fail" + gpuIsLost}, verdict: "lost", status: 3},
		"no handle":                 {script: []string{"1 fail.handle" + gpuIsLost}, verdict: "lost", status: 3},
		"hung":                      {script: []string{"1 hang 1"}, verdict: "lost", status: 3},
		"an Xid":                    {script: []string{"1 xid 79"}, verdict: "hardware", status: 3},
		"NVLinks down":              {script: []string{"1 nvlinks_down 18"}, verdict: "hardware", status: 3},
		"ECC cannot be read":        {script: []string{"1 fail.ecc 999"}, verdict: "unknown", status: 1},
		"bursts behind a slow page": {script: []string{"1 page 100", "1 burst_every 310", "1 burst_length 40"}, verdict: "thermal", status: 3},
		"a laptop with a reference": {
			script: []string{"1 name NVIDIA GeForce RTX 4050 Laptop GPU", "1 clock 1300"}, reference: "1=1900", verdict: "slow_clock", status: 3,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			trace := filepath.Join(t.TempDir(), "trace.csv")
			args := []string{"check", "--json", "--duration=3s", "--save=" + trace}
			if c.reference != "" {
				args = append(args, "--reference-clock-mhz="+c.reference)
			}
			live := run(t, build.Driver(t, append(c.script, "node gpus 2")...), args...)
			replayed := run(t, nil, "check", "--json", "--replay="+trace)
			live.want(t, c.status)
			replayed.want(t, c.status)
			if got := parseReport(t, replayed.stdout).GPUs[1].Verdict; got != c.verdict {
				t.Errorf("the verdict is %s, want %s", got, c.verdict)
			}
			if !reflect.DeepEqual(withoutSentences(t, live.stdout), withoutSentences(t, replayed.stdout)) {
				t.Errorf("live\n%s\nreplayed\n%s", live.stdout, replayed.stdout)
			}
		})
	}
}

// withoutSentences returns all that a report says about its GPUs except the
// prose, which speaks of a log in a replay.
func withoutSentences(t *testing.T, text string) []map[string]string {
	t.Helper()
	var whole struct{ GPUs []map[string]json.RawMessage }
	if err := json.Unmarshal([]byte(text), &whole); err != nil {
		t.Fatal(err)
	}
	var gpus []map[string]string
	for _, g := range whole.GPUs {
		kept := map[string]string{}
		for key, value := range g {
			kept[key] = string(value)
		}
		var conditions []struct{ Name, Severity, Action string }
		if err := json.Unmarshal(g["conditions"], &conditions); err != nil {
			t.Fatal(err)
		}
		kept["findings"], kept["conditions"] = "", fmt.Sprint(conditions)
		gpus = append(gpus, kept)
	}
	return gpus
}

const madeUpLog = "../internal/smilog/testdata/two_gpus.csv"

func TestReplayFromStandardInput(t *testing.T) {
	t.Parallel()
	for _, args := range [][]string{{"--replay=-"}, {"--replay", "-"}} {
		cmd := build.Command(nil, append([]string{"check"}, args...)...)
		cmd.Stdin = strings.NewReader(readFile(t, madeUpLog))
		finish(t, cmd).want(t, 3, "GPU 1 is slowed by heat")
	}
}

func TestAKernelLogWithoutAProblemGetsAnAnswer(t *testing.T) {
	t.Parallel()
	const harmless = "No problem found in the kernel log: its Xids are no fault of a GPU."
	const doubtful = "No problem found in the kernel log, but it has an Xid that may be serious."
	for name, c := range map[string]struct {
		codes []int
		flags []string
		want  string
	}{
		"harmless":             {codes: []int{13, 31, 43}, want: harmless},
		"unknown":              {codes: []int{13, 999}, want: doubtful},
		"a link error":         {codes: []int{145}, want: doubtful},
		"serious, but ignored": {codes: []int{48}, flags: []string{"--ignore=serious_xid"}, want: doubtful},
	} {
		t.Run(name, func(t *testing.T) {
			var log string
			for _, code := range c.codes {
				log += fmt.Sprintf("[1.2] NVRM: Xid (PCI:0000:21:00): %d, made up\n", code)
			}
			path := writeFile(t, filepath.Join(t.TempDir(), "dmesg.txt"), log)
			run(t, nil, append([]string{"check", "--replay=" + path}, c.flags...)...).want(t, 0, c.want)
		})
	}
}

func TestServingABadLogFails(t *testing.T) {
	t.Parallel()
	run(t, nil, anyPort, "--replay=../LICENSE").want(t, 1, "../LICENSE: line 2: there is no header")
}
