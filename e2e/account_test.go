package e2e

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

type accountReport struct {
	Power struct {
		Period float64 `json:"period_seconds"`
	} `json:"node_power_watts"`
	GPUs []struct {
		Time   map[string]float64 `json:"time_seconds"`
		Cost   map[string]float64
		Energy float64 `json:"energy_joules"`
		Tensor float64 `json:"tensor_flops_ratio"`
	}
}

func (r result) account(t *testing.T) (report accountReport) {
	t.Helper()
	if err := json.Unmarshal([]byte(r.stdout), &report); err != nil {
		t.Fatalf("%v:\n%s%s", err, r.stdout, r.stderr)
	}
	return report
}

// workLost is the share of the kernels' time that was lost.
// workLost is for a time without gaps, in which only work lost to an unrecorded cause is unknown.
func workLost(seconds map[string]float64) float64 {
	lost := seconds["slowed_by_fault"] + seconds["slowed_by_design"] + seconds["unknown"]
	return lost / (lost + seconds["working"])
}

type sweepRun struct{ mhz, memoryActivity, seconds float64 }

func readSweep(t *testing.T, name string) map[string][]sweepRun {
	t.Helper()
	rows, err := csv.NewReader(strings.NewReader(readFile(t, rig.Data(t, "sweeps/"+name)))).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	byKernel := map[string][]sweepRun{}
	for _, row := range rows[1:] {
		var numbers [3]float64
		for i := range numbers {
			if numbers[i], err = strconv.ParseFloat(row[i+1], 64); err != nil {
				t.Fatal(err)
			}
		}
		byKernel[row[0]] = append(byKernel[row[0]], sweepRun{numbers[0], numbers[1], numbers[2]})
	}
	return byKernel
}

// Each kernel's runs become one log, with a GPU for each clock.
func TestWorkLostAgreesWithMeasuredRunTimes(t *testing.T) {
	t.Parallel()
	for _, sweep := range []string{"rtx8000.csv", "laptop.csv"} {
		var errors, count float64
		for _, runs := range readSweep(t, sweep) {
			top := slices.MaxFunc(runs, func(a, b sweepRun) int { return int(a.mhz - b.mhz) })
			runs = slices.DeleteFunc(runs, func(r sweepRun) bool { return r.mhz < 800 || r.mhz > 0.9*top.mhz })
			for runs := range slices.Chunk(runs, 64) {
				log := "timestamp, index, clocks.sm, clocks.max.sm, clocks_throttle_reasons.active, utilization.gpu, utilization.memory\n"
				for second := range 10 {
					for index, r := range runs {
						log += fmt.Sprintf("2026/01/05 10:00:0%d.000, %d, %.0f, %.0f, 0x2, 100, %.0f\n", second, index, r.mhz, top.mhz, 100*r.memoryActivity)
					}
				}
				for index, g := range run(t, nil, "check", "--json", "--replay="+writeFile(t, filepath.Join(t.TempDir(), "sweep.csv"), log)).account(t).GPUs {
					errors, count = errors+math.Abs(workLost(g.Time)-(1-top.seconds/runs[index].seconds)), count+1
				}
			}
		}
		wantMeasured(t, fmt.Sprintf("mean error in points, over %.0f runs of %s", count, sweep), 100*errors/count, 0, 5)
	}
	tanh := run(t, nil, "check", "--replay="+rig.Data(t, "sweeps/laptop_tanh_at_1245.csv"), "--reference-clock-mhz=2505")
	tanh.want(t, 0, "hardly slower")
	sgemm := run(t, nil, "check", "--json", "--replay="+rig.Data(t, "sweeps/laptop_sgemm_at_1245.csv"), "--reference-clock-mhz=1850")
	wantMeasured(t, "% of work lost in the laptop's log", 100*workLost(sgemm.account(t).GPUs[0].Time), 100*(1-1/1.47), 5)
}

func TestStepTimesOfRealTraining(t *testing.T) {
	t.Parallel()
	for file, want := range map[string]float64{"steps_of_5.8s.csv.gz": 5.8, "steps_of_38ms.csv.gz": 0, "model_loaded_idle.csv.gz": 0} {
		path := rig.Data(t, "training/"+file)
		report := run(t, nil, "check", "--json", "--replay="+path).account(t)
		wantMeasured(t, "period of "+file, report.Power.Period, want, 0.05*want)
		if served := build.Serve(t, nil, "--replay="+path, "--replay.speed=0").Scrape().All("node_power_period_seconds"); (len(served) > 0) != (want > 0) {
			t.Errorf("%s: the metric is %v", file, served)
		}
		if seconds := report.GPUs[0].Time; seconds["stalled"]+seconds["idle"] > 0 {
			t.Errorf("%s: %v", file, seconds)
		}
	}
}

func TestAReportSaysWhenTheStepTimeChanged(t *testing.T) {
	t.Parallel()
	var log strings.Builder
	log.WriteString("timestamp, power.draw.instant, utilization.gpu\n")
	for at := time.Duration(0); at < 5*time.Minute; at += 50 * time.Millisecond {
		step, watts := 700*time.Millisecond, 600+int(at/time.Millisecond)%7
		if at >= 150*time.Second {
			step = 1310 * time.Millisecond
		}
		if at%step > 500*time.Millisecond {
			watts -= 400
		}
		fmt.Fprintf(&log, "%s, %d, 90\n", time.Date(2026, 1, 5, 10, 0, 0, 0, time.UTC).Add(at).Format("2006/01/02 15:04:05.000"), watts)
	}
	run(t, nil, "check", "--replay="+writeFile(t, filepath.Join(t.TempDir(), "gpu.csv"), log.String())).want(t, 0, "No verdict on throttling, but the step time rose", "went from 0.70 to 1.31 s When at about 10:02:")
}

func TestAPriceGivesMoney(t *testing.T) {
	t.Parallel()
	replay := []string{"check", "--replay=" + cases + "loader_pauses_35_s.csv"}
	g := run(t, nil, append(replay, "--json", "--price=3.6")...).account(t).GPUs[0]
	rig.Near(t, "the cost of waiting", g.Cost["waiting"], 0.349, 1e-6)
	rig.Near(t, "energy", g.Energy, 250*340+349*80, 0.01)
	run(t, nil, append(replay, "--price=3.6", "--verbose")...).want(t, 0, "████████░░░░░░░░░░░░", "42% of its capacity was used", "used 31 Wh", "Paid 0.60.")
	if cost := run(t, nil, append(replay, "--json")...).account(t).GPUs[0].Cost; cost != nil {
		t.Errorf("without a price: %v", cost)
	}
	for _, price := range []string{"$2", "-1", "NaN", "2,50"} {
		run(t, nil, append(replay, "--price="+price)...).want(t, 1, "is not a price")
	}
	run(t, nil, "check", "--url="+build.Serve(t, build.Driver(t)).URL, "--price=2", "--verbose").want(t, 0, "Paid ", "Lowest MHz")
}

func TestTheReportShowsActivityAndUsers(t *testing.T) {
	t.Parallel()
	procfs := t.TempDir()
	if err := os.Mkdir(filepath.Join(procfs, "10446"), 0o700); err != nil {
		t.Fatal(err)
	}
	writeFile(t, filepath.Join(procfs, "10446", "comm"), "<b>train\n")
	driver, page, trace := build.Driver(t, "node gpus 2", "0 sm_active 40", "0 utilization 80", "0 process m 10446 4000", "1 fail.gpm 3"), filepath.Join(procfs, "page"), filepath.Join(procfs, "trace")
	flags := []string{"--collector.workloads", "--path.procfs=" + procfs}
	shown := []string{"0 40% 20% of peak 1.0 of", "<b>train for 80% of the time", "GPU 1 cannot measure SM or tensor activity"}
	run(t, driver, append([]string{"check", "--duration=3s", "--verbose", "--html=" + page, "--save=" + trace}, flags...)...).want(t, 0, shown...)
	run(t, nil, "check", "--replay="+trace, "--collector.workloads", "--verbose").want(t, 0, shown...)
	if html := readFile(t, page); !strings.Contains(html, "40% of the SMs active") || !strings.Contains(html, "used by &lt;b&gt;train for 80%") {
		t.Error("the page lacks the activity or the user")
	}
	build.Serve(t, driver, flags...).Scrape().Want(0.8, 1e-6, "workload_utilization_seconds_total", `command="<b>train"`)
}

// Only utilization.memory tells of memory on a card without GPM. It must be read more often than the other slow readings.
func TestMemoryActivityIsFollowedWithoutGPM(t *testing.T) {
	t.Parallel()
	driver := build.Driver(t, "0 fail.gpm 3", "0 clock 990", "0 reasons 32", "0 memory_utilization 0", "node gpus 2", "1 fail"+gpuIsLost)
	s := build.Serve(t, driver)
	grows := func(gpu, state string, by float64) rig.Metrics {
		from, m := s.Scrape().Value("time_seconds_total", gpu, `state="`+state+`"`), rig.Metrics{}
		rig.Eventually(t, time.Minute, func() error {
			if m = s.Scrape(); m.Value("time_seconds_total", gpu, `state="`+state+`"`) < from+by {
				return fmt.Errorf("%s has not grown by %v: %v", state, by, m.All("time_seconds_total", gpu))
			}
			return nil
		})
		return m
	}
	grows(gpu0, "slowed_by_fault", 0.2)
	driver.Set("0 memory_utilization 100")
	settled := grows(gpu0, "working", 3).Value("time_seconds_total", gpu0, `state="slowed_by_fault"`)
	grows(gpu1, "down", 2).Want(settled, 0, "time_seconds_total", gpu0, `state="slowed_by_fault"`)
}
