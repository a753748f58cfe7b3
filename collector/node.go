package collector

import (
	"cmp"
	"time"
)

// nodeFamilies has the metrics of the whole node, which have no GPU's labels.
func nodeFamilies() []family {
	const ofSum = " of the GPUs' summed power in the window. Time in which any GPU's power was unknown is left out."
	return []family{
		gauge("driver_up", "Whether the driver answers; in a replay, whether the log can be read.",
			func(s *scrape) { s.emit(oneIf(s.node.DriverErr == nil)) }),
		gauge("gpus", "Number of GPUs that are served, including those that are down.",
			func(s *scrape) { s.emit(float64(len(s.node.GPUs))) }),
		gauge("gpus_expected", "Number of GPUs that the node should have: from --expect-gpus, or else from the state file.", func(s *scrape) {
			expected := cmp.Or(s.node.ExpectGPUs, s.node.KnownGPUs)
			s.emitIf(expected > 0, float64(expected))
		}),
		gauge("kernel_log_up", "Whether the kernel log is being read. Some Xid errors, and all SXid errors, are reported only there.",
			func(s *scrape) {
				s.emitIf(s.node.KernelLogErr != nil || s.node.KernelLogRead, oneIf(s.node.KernelLogRead))
			}),
		gauge("state_saved", "Whether the latest attempt to open or save the state file succeeded. Absent without --state.dir.",
			func(s *scrape) { s.emitIf(s.node.StateFile.Wanted, oneIf(s.node.StateFile.SaveErr == nil)) }),
		gauge("window_seconds", "Length of the window of extremes and quantiles, besides the second in progress.",
			func(s *scrape) { s.emit(s.window.Seconds()) }),

		gauge("node_power_window_min_watts", "Lowest value"+ofSum,
			func(s *scrape) { s.emitIf(s.node.Power.Window.Range.Valid, s.node.Power.Window.Range.Min) }),
		gauge("node_power_window_max_watts", "Highest value"+ofSum,
			func(s *scrape) { s.emitIf(s.node.Power.Window.Range.Valid, s.node.Power.Window.Range.Max) }),
		gauge("node_power_window_max_swing_watts", "Largest rise or fall, within one second,"+ofSum,
			func(s *scrape) { s.emitIf(s.node.Power.Window.Range.Valid, s.node.Power.Window.MaxSwing) }),
		gauge("node_power_period_seconds", "Period of the GPUs' summed power in the last minute, which is usually the job's step time. Absent unless it is clear.", func(s *scrape) {
			for _, rhythm := range s.node.Power.Rhythms {
				s.emitIf(rhythm.Present > 0, rhythm.Present.Round(time.Millisecond).Seconds())
			}
		}),
		summary("node_power_window_watts", "Quantiles, weighted by time,"+ofSum+" Since the start, _count is milliseconds and _sum watts times milliseconds.",
			func(s *scrape) {
				run := &s.node.Power.Run
				window := &s.node.Power.Window
				if run.Range.Valid {
					s.emitSummary(uint64(run.Integral.Over.Milliseconds()), run.Integral.Sum*1000, window.Quantiles, window.Range.Valid)
				}
			}),
	}
}
