package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

func TestDoctorFindsWhatWasScripted(t *testing.T) {
	t.Parallel()
	r := run(t, build.Driver(t, "node gpus 3", "0 burst_every 400", "0 burst_length 200", "0 burst_power 650",
		"1 latency 4", "1 fail.utilization"+notSupported, "2 hang 1"), "doctor", "--json", "--duration=6s")
	r.want(t, 3)
	type signal struct {
		Supported bool
		Call      string
		Cost      float64 `json:"median_seconds"`
		Change    float64 `json:"median_change_seconds"`
		ReadEvery float64 `json:"read_every_seconds"`
		Changes   int
		Max       float64
	}
	var report struct {
		Library string
		GPUs    []struct {
			Up       bool
			Remedy   string
			Interval float64 `json:"interval_seconds"`
			Signals  map[string]signal
			Ring     signal `json:"power_ring"`
		}
	}
	if err := json.Unmarshal([]byte(r.stdout), &report); err != nil || len(report.GPUs) != 3 {
		t.Fatal(err, r.stdout)
	}
	quick, slow, hung := report.GPUs[0], report.GPUs[1], report.GPUs[2]
	rig.Near(t, "time between changes of the clock", quick.Signals["sm_clock"].Change, 0.2, 0.03)
	rig.Near(t, "time between entries of the ring", quick.Ring.ReadEvery, 0.02, 0)
	if !strings.HasSuffix(report.Library, "/libnvidia-ml.so.1") || quick.Interval != 0.01 || quick.Ring.Max != 650 ||
		quick.Signals["power"].Call != "nvmlDeviceGetFieldValues(186)" || quick.Signals["temperature"].Changes != 0 ||
		slow.Signals["sm_clock"].Cost < 0.004 || slow.Interval < 0.05 || slow.Signals["utilization"].Supported || hung.Up || hung.Remedy == "" {
		t.Error(r.stdout)
	}
}

func TestDoctorFindsThePageAndTheRing(t *testing.T) {
	t.Parallel()
	r := run(t, build.Driver(t, "0 page 100", "0 burst_every 230", "0 burst_length 110", "0 burst_power 650"), "doctor", "--json", "--duration=6s")
	r.want(t, 0)
	var report struct {
		GPUs []struct {
			Signals map[string]struct {
				Resolution float64 `json:"resolution_seconds"`
			}
		}
	}
	if err := json.Unmarshal([]byte(r.stdout), &report); err != nil {
		t.Fatal(err, r.stdout)
	}
	for signal, want := range map[string]float64{"sm_clock": 0.1, "reasons": 0.1, "power": 0.02, "temperature": 0} {
		rig.Near(t, "resolution of "+signal, report.GPUs[0].Signals[signal].Resolution, want, want/5)
	}
}

func TestDoctorGivesTheRemedy(t *testing.T) {
	t.Parallel()
	run(t, build.Driver(t, "node fail.init"+notLoaded), "doctor").want(t, 1, "libnvidia-ml.so.1", "kernel module is not loaded", "Remedy Run nvidia-smi")
	run(t, build.Driver(t, "node gpus 0"), "doctor").want(t, 1, "finds no GPU")
	run(t, nil, "doctor", "--demo", "--duration=1s", "--devices=7").want(t, 0, "simulated", "utilization not available", "every 10 ms")
}

func TestDoctorNamesAGPUThatItMayNotUse(t *testing.T) {
	t.Parallel()
	const noPermission = "1 fail 4"
	run(t, build.Driver(t, "node gpus 2", noPermission), "doctor", "--duration=1s").want(t, 0, "GPU 1: Left out: this process has no permission")
	run(t, build.Driver(t, "node gpus 2", noPermission), "doctor", "--duration=1s", "--json").want(t, 0, `"forbidden_gpus": [ "1" ]`)
}

func TestDoctorTellsWhatACardLacksFromWhatFails(t *testing.T) {
	t.Parallel()
	driver := build.Driver(t, "0 fail.utilization"+notSupported, "0 fail.reasons 999", "0 temperature 345", "0 fail.samples 999")
	run(t, driver, "doctor", "--duration=1s").want(t, 0,
		"utilization not available", "utilization: nvmlDeviceGetUtilizationRates: not supported",
		"reasons no valid reading", "calls failed: nvmlDeviceGetCurrentClocksEventReasons: unknown error",
		"temperature no valid reading", "outside the physical range",
		"power ring: nvmlDeviceGetSamples: unknown error")
}
