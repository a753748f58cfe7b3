package collector

import "slices"

// Lean returns a Collector of the same store that serves only what the default alerts, the fleet
// dashboard and the fleet command need, and the plainest readings. Its histograms have no classic buckets.
func (c *Collector) Lean() *Collector {
	omitted := []string{
		// The sampler's diagnostics.
		"last_sample_timestamp_seconds", "sampler_interval_seconds", "driver_calls_total", "driver_call_seconds_total",
		"signal_supported", "signal_resolution_seconds", "signal_changes_total", "implausible_readings_total", "read_errors_total",
		// A condition or the time account tells the same as these.
		"clock_event_seconds_total", "driver_clock_event_seconds_total", "idle_gaps_total", "idle_gap_seconds_total", "tensor_active_seconds_total",
		"repair_pending", "retired_pages_total", "sram_threshold_exceeded", "memory_unrepairable", "inforom_corrupt", "recovery_action",
		"fabric_state", "fabric_unhealthy", "vgpu_unlicensed", "pcie_link_max_generation", "pcie_link_max_width",
		// Details of one GPU.
		"temperature_sampled_celsius", "power_window_min_watts", "performance_state",
		"fan_speed_ratio", "encoder_utilization_ratio", "decoder_utilization_ratio", "memory_reserved_bytes", "sm_occupancy_seconds_total",
		"mig_instance_info", "mig_memory_used_bytes", "mig_memory_total_bytes", "mig_sm_active_seconds_total",
	}
	// Of these metrics, only the series with these label values are served.
	narrowed := map[string][]string{
		"signal_observed_seconds_total": {"reasons", "utilization"},
		"throttled_busy_seconds_total":  {"power_cap"},
		"collector_success":             {"health"},
	}
	lean := *c
	lean.ofGPU = slices.DeleteFunc(slices.Clone(c.ofGPU), func(f family) bool { return slices.Contains(omitted, f.name) })
	for i := range lean.ofGPU {
		family := &lean.ofGPU[i]
		family.onlyLabelValues = narrowed[family.name]
		family.nativeOnly = true
	}
	return &lean
}
