package gpu_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

func TestEachRowOfTheTableIsWhole(t *testing.T) {
	taken := map[string]bool{}
	claim := func(kind, name string) {
		if taken[kind+name] {
			t.Errorf("two readings have the %s %q", kind, name)
		}
		taken[kind+name] = true
	}
	var traced []aggregate.Signal
	for reading := range gpu.NumReadings {
		info := reading.Info()
		if info.Measured() {
			claim("name", info.Name)
		}
		if info.Measured() && info.Name == "" || (info.Metric == "") != (info.Help == "") {
			t.Errorf("reading %d lacks a name, a metric or its help: %+v", reading, info)
		}
		for _, column := range info.Columns {
			for name := range strings.FieldsSeq(column.Names) {
				claim("column", name)
			}
			if (column.Value != "" || info.Label != "") && !slices.Contains(info.Values, column.Value) {
				t.Errorf("column %s has the value %q, which is not served", column.Name(), column.Value)
			}
			if column.InTrace {
				traced = append(traced, info.Signal)
			}
		}
	}
	slices.Sort(traced)
	if len(traced) != int(aggregate.NumSignals) || len(slices.Compact(traced)) != len(traced) {
		t.Errorf("each signal needs one column in a trace, and these have one: %v", traced)
	}
}

// A trace of format 2 may have any of these names, so each must keep its kind.
func TestTheNamesInReleasedTracesRemain(t *testing.T) {
	kinds := map[string]gpu.Kind{}
	for reading := range gpu.NumReadings {
		kinds[reading.Info().Name] = reading.Info().Kind
	}
	for want, names := range map[gpu.Kind]string{
		gpu.Gauge: `memory_used memory_total memory_reserved memory_temperature memory_clock memory_max_clock power_limit power_default_limit
			thermal_margin pstate fan_speed encoder_utilization decoder_utilization memory_utilization row_remap_pending row_remap_failed
			recovery_action pcie_generation pcie_max_generation pcie_width pcie_max_width nvlinks mig_enabled mps_clients`,
		gpu.Counter: "energy clock_event_time ecc_errors remapped_rows pcie_replays pcie_bytes nvlink_errors nvlink_bytes",
		gpu.Share:   "sm_active sm_occupancy tensor_active dram_active mig_sm_active",
	} {
		for name := range strings.FieldsSeq(names) {
			if kind, known := kinds[name]; !known || kind != want {
				t.Errorf("%s is gone, or has changed its kind", name)
			}
		}
	}
}
