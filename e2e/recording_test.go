package e2e

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/prometheus/common/model"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

// wantMeasured logs a figure, so that go test -v gives it, and checks it.
func wantMeasured(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	t.Logf("%s: %.4g (true: %.4g)", what, got, want)
	rig.Near(t, what, got, want, tolerance)
}

// GPU 0 plays the whole recording. Four more GPUs each play one phase and idle
// for the rest, so that a phase's figures do not depend on when scrapes happen.
func TestTheRecordedH100ComesOutRight(t *testing.T) {
	t.Parallel()
	rig.Tool(t, "prometheus")
	const (
		referenceMHz  = 1980
		idleWatts     = 126.652 // the last row of readings.csv
		uploadedBytes = 100 << 30
	)
	whole := rig.Phase{End: 37.341}
	waves := []string{"wave30", "wave130", "wave700"}
	script := []string{"node cue 0", "node gpus 5", "node driver 580.178.04", "node real_costs 1", "* play " + rig.Recording("")}
	for i, name := range append(waves, "matmul") {
		phase := rig.RecordedPhase(t, name)
		script = append(script, fmt.Sprint(i+1, " play_from ", phase.Start*1000), fmt.Sprint(i+1, " play_until ", phase.End*1000))
	}
	driver := build.Driver(t, script...)
	prometheus := rig.Watch(t, build.Serve(t, driver))
	cue := driver.Cue()
	before := driver.Tally()
	prometheus.AwaitScrape(cue.Add(time.Duration(whole.End*float64(time.Second)) + 5*time.Second)) // one more round of the links
	after, seconds := driver.Tally(), time.Since(cue).Seconds()

	value := func(gpu int, query string) float64 {
		return prometheus.Value(fmt.Sprintf(query, fmt.Sprintf(`{gpu="%d"}`, gpu)))
	}
	wantMeasured(t, "peak W", value(0, `max_over_time(gpupulse_power_window_max_watts%s[5m])`), 953, 0.5)
	if len(prometheus.Query(`gpupulse_gpu_info{power_source="instant"}`)) != 5 {
		t.Error("the power source is not instant")
	}

	for i, name := range waves {
		phase := rig.RecordedPhase(t, name)
		joulesOverIdle := value(i+1, fmt.Sprintf(`(histogram_sum(gpupulse_power_sampled_watts%%[1]s) - %v * histogram_count(gpupulse_power_sampled_watts%%[1]s)) / 1000`, idleWatts))
		wantMeasured(t, "mean W of "+name, idleWatts+joulesOverIdle/phase.Seconds(), phase.MeanWatts(t), 0.07*phase.MeanWatts(t))
	}

	wave30 := prometheus.Query(`gpupulse_power_sampled_watts{gpu="1"}`)[0].Histogram
	wantMeasured(t, "bursts of wave30", peaksIn(wave30, 741.5, 829.5, 681.5, 640.5, 740.5, 841.5, 726.5, 838.5, 524.5, 865.5), 10, 0)

	received := prometheus.Value(`gpupulse_pcie_bytes_total{gpu="0",direction="receive"}`)
	wantMeasured(t, "GB received over PCIe", received/1e9, uploadedBytes/1e9, 0.15*uploadedBytes/1e9)

	const lossInWork = `100 * sum(gpupulse_work_clock_lost_seconds_total%[1]s) / sum(gpupulse_utilization_seconds_total%[1]s)`
	wantMeasured(t, "% of clock lost in work", value(0, lossInWork), 100*whole.TrueLoss(t, referenceMHz), 3.5)
	wantMeasured(t, "% of clock lost in the work of wave130", value(2, lossInWork), 100*rig.RecordedPhase(t, "wave130").TrueLoss(t, referenceMHz), 3.5)
	// The manual gives these too. The estimate is less exact on them.
	for _, i := range []int{0, 2} {
		t.Logf("%% of clock lost in the work of %s: %.4g (true: %.4g)", waves[i], value(i+1, lossInWork), 100*rig.RecordedPhase(t, waves[i]).TrueLoss(t, referenceMHz))
	}

	// The speed of a matrix product follows the true clock, and its FLOPs are known.
	matmul := rig.RecordedPhase(t, "matmul")
	state := func(pattern string) float64 {
		return prometheus.Value(`sum(gpupulse_time_seconds_total{gpu="4",state=~"` + pattern + `"})`)
	}
	wantMeasured(t, "% of work lost in matmul", 100*state("slowed.*")/state("slowed.*|working"), 100*matmul.TrueLoss(t, referenceMHz), 4)
	wantMeasured(t, "seconds lost to a fault", prometheus.Value(`sum(gpupulse_time_seconds_total{state=~"slowed_by_fault|stalled"})`), 0, 0.05)
	const flopsPerCycle, flopsPerProduct = 132 * 4096, 2 * 8192 * 8192 * 8192 // 132 SMs, in fp16
	teraFLOP := func(gpu int) float64 { return value(gpu, `gpupulse_tensor_cycles_total%s`) * flopsPerCycle / 1e12 }
	var allTeraFLOP, truth float64
	for i, name := range append(waves, "matmul") {
		truth = rig.RecordedPhase(t, name).Units(t) * flopsPerProduct / 1e12
		allTeraFLOP += truth
		t.Logf("TFLOP in %s: %.4g (true: %.4g)", name, teraFLOP(i+1), truth)
	}
	rig.Near(t, "TFLOP in matmul", teraFLOP(4), truth, 0.1*truth)
	wantMeasured(t, "TFLOP in all", teraFLOP(0), allTeraFLOP, 0.1*allTeraFLOP)

	perGPUSecond := func(before, after uint64) float64 { return float64(after-before) / 5 / seconds }
	for subject, limit := range map[string]float64{"samples": 4.1, "energy": 2 / seconds} {
		if rate := perGPUSecond(before.BySubject[subject], after.BySubject[subject]); rate > limit {
			t.Errorf("%.2f calls for %s per GPU-second, want at most %.2f", rate, subject, limit)
		}
	}
	// A busy machine can only lower this rate.
	calls := perGPUSecond(before.Calls, after.Calls)
	if t.Logf("driver calls per GPU-second: %.1f", calls); calls > 300 {
		t.Error("want at most 300")
	}
}

// peaksIn counts the peaks that a histogram of milliseconds accounts for. Each
// peak is one entry of the ring, so it needs about 20 ms in its bucket.
func peaksIn(histogram *model.SampleHistogram, peaks ...float64) (found float64) {
	const shortestEntryMilliseconds = 14
	for _, bucket := range histogram.Buckets {
		var inBucket float64
		for _, watts := range peaks {
			if watts > float64(bucket.Lower) && watts <= float64(bucket.Upper) {
				inBucket++
			}
		}
		found += min(inBucket, math.Floor(float64(bucket.Count)/shortestEntryMilliseconds))
	}
	return found
}
