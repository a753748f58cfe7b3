package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

// lacking scripts a card without those subjects.
func lacking(subjects string) (lines []string) {
	for subject := range strings.FieldsSeq(subjects) {
		lines = append(lines, "0 fail."+subject+notSupported)
	}
	return lines
}

func TestWhatACardLacksIsAbsent(t *testing.T) {
	t.Parallel()
	const (
		gpm     = " sm_active_seconds_total sm_occupancy_seconds_total tensor_active_seconds_total dram_active_seconds_total"
		nvlink  = " nvlink_links nvlink_bytes_total nvlink_errors_total"
		remap   = " remapped_rows_total row_remap_failed"
		usually = "sm_clock_hertz power_watts throttled_seconds_total clock_lost_seconds_total busy_seconds_total thermal_margin_celsius "
	)
	for card, c := range map[string]struct {
		script          []string
		absent, present string
	}{
		"T4": {
			append(lacking("memory_temperature fan nvlink gpm mig remap repair"), "0 absolute_thresholds 1"),
			"memory_temperature_celsius fan_speed_ratio mig_enabled repair_pending" + gpm + nvlink + remap, usually + "ecc_errors_total",
		},
		"A100 under MIG": {
			append(lacking("gpm fan"), "0 mig 2", "0 absolute_thresholds 1"),
			"utilization_seconds_total mig_sm_active_seconds_total" + gpm + remap, usually + "mig_instance_info mig_memory_used_bytes",
		},
		"L40S": {
			lacking("memory_temperature fan nvlink gpm mig"),
			"memory_temperature_celsius" + gpm + nvlink, usually + remap,
		},
		"GeForce": {
			lacking("memory_temperature nvlink gpm mig ecc remap"),
			"ecc_errors_total" + gpm + nvlink + remap, usually + "fan_speed_ratio",
		},
		"vGPU guest": {
			lacking("reasons power temperature max_clock energy limit fan memory_temperature margin threshold counters ecc remap repair recovery pcie nvlink mig gpm xid"),
			"throttled_seconds_total throttle_episodes_total throttle_episode_duration_seconds_count clock_event_seconds_total clock_lost_seconds_total " +
				"sm_clock_reference_hertz power_watts power_window_watts_count power_sampled_watts_count temperature_celsius temperature_sampled_celsius_count " +
				"thermal_margin_celsius energy_joules_total power_limit_watts driver_clock_event_seconds_total",
			"sm_clock_hertz sm_busy_cycles_total busy_seconds_total utilization_seconds_total memory_used_bytes",
		},
		"GB10": {
			lacking("memory memory_temperature fan nvlink mig ecc remap limit"),
			"memory_used_bytes memory_total_bytes power_limit_watts", usually,
		},
	} {
		t.Run(card, func(t *testing.T) {
			t.Parallel()
			s := build.Serve(t, build.Driver(t, c.script...))
			m := s.Scrape()
			m.Want(1, 0, "gpu_up")
			m.WantAbsent(gpu0, strings.Fields(c.absent)...)
			for name := range strings.FieldsSeq(c.present) {
				if !m.Has(name, gpu0) {
					t.Errorf("%s is missing from the first scrape", name)
				}
			}
			if success := m.All("collector_success"); len(success) != 5 || slices.Contains(success, 0) || slices.Max(m.All("read_errors_total")) > 0 {
				t.Errorf("what the card lacks counts as a failure: %v", success)
			}
			wantLogged(t, s, 0, "level=ERROR")
		})
	}
}

func TestR470FallsBackAndSurvivesEveryCommand(t *testing.T) {
	t.Parallel()
	driver := build.MissingDriver(t, "0 reasons 4", "0 absolute_thresholds 1", "0 max_operating 85", "0 process c 1 100")
	driver.Install("r470")
	m := build.Serve(t, driver, "--collector.workloads").Scrape()
	m.Want(1, 0, "gpu_info", `driver_version="470.256.02"`, `power_source="average"`)
	m.Want(1, 0, "throttle_episodes_total", `cause="power_cap"`)
	m.Want(400, 0, "power_watts")
	m.Want(60, 0, "temperature_celsius")
	m.Want(25, 0, "thermal_margin_celsius")
	m.Want(1<<30, 0, "memory_used_bytes")
	m.Want(100<<20, 0, "workload_memory_bytes")
	m.WantAbsent(gpu0, "sm_active_seconds_total", "recovery_action", "pcie_bytes_total")

	run(t, driver, "doctor", "--duration=2s").want(t, 0, "nvmlDeviceGetCurrentClocksThrottleReasons", "nvmlDeviceGetPowerUsage", "driver's average")
	driver.Set("0 power 690")
	run(t, driver, "check", "--duration=1s").want(t, 0, "power_limited")
}

func TestTheDriversThrottleCountersUnderEachNumbering(t *testing.T) {
	t.Parallel()
	// The stand-in gives 777 s under the ids that mean something else, and 75 s as the thermal policy's counter.
	for version, want := range map[string]float64{"570.172.08": 75, "575.57.08": 12, "580.76.05": 12, "580.82.07": 12} {
		m := build.Serve(t, build.Driver(t, "node driver "+version, "0 thermal_seconds 12", "0 cap_seconds 3")).Scrape()
		m.Want(want, 0, "driver_clock_event_seconds_total", `reason="sw_thermal_slowdown"`)
		m.Want(3, 0, "driver_clock_event_seconds_total", `reason="sw_power_cap"`)
		if slices.Contains(m.All("driver_clock_event_seconds_total"), 777) {
			t.Errorf("%s: a power smoothing field is served as a throttle counter", version)
		}
	}
}

func TestTheThermalMarginMeansTheSameOnEveryGeneration(t *testing.T) {
	t.Parallel()
	m := build.Serve(t, build.Driver(t, "node gpus 4", "* max_operating 85", "1 absolute_thresholds 1", "3 absolute_thresholds 1", "2 temperature 88", "3 temperature 88")).Scrape()
	if margins := m.All("thermal_margin_celsius"); !slices.Equal(margins, []float64{25, 25, -3, -3}) {
		t.Errorf("%v", margins)
	}
}

func TestActivityShowsWhatUtilisationHides(t *testing.T) {
	t.Parallel()
	s := build.Serve(t, build.Driver(t, "0 sm_active 20"))
	m := awaitAtLeast(t, s, 6, "observed_seconds_total")
	observed := m.Value("observed_seconds_total")
	rig.Near(t, "utilisation", m.Value("utilization_seconds_total")/observed, 1, 0.05)
	// Activity is read once a second, so up to a second of it is yet to come.
	rig.Near(t, "SM activity", m.Value("sm_active_seconds_total")/observed, 0.185, 0.03)
}
