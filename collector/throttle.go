package collector

import "github.com/gpupulse/gpupulse_exporter/aggregate"

func throttleFamilies() []family {
	return []family{
		counter("throttled_seconds_total", "Time throttled, busy or not. Each instant has one cause, so causes add up.",
			byThrottleCause(func(t *aggregate.Totals, c aggregate.Cause) float64 { return t.Throttled[c].Seconds() }), "cause"),
		counter("throttled_busy_seconds_total", "Time throttled while busy.",
			byThrottleCause(func(t *aggregate.Totals, c aggregate.Cause) float64 { return t.BusyByCause[c].Seconds() }), "cause"),
		counter("throttle_episodes_total", "Unbroken periods of throttling by a cause, counted when they start.",
			byThrottleCause(func(t *aggregate.Totals, c aggregate.Cause) float64 { return float64(t.Episodes[c]) }), "cause"),
		counter("clock_lost_seconds_total", "Busy time weighted by the share of the reference clock that was not delivered.", clockLost, "cause"),
		counter("work_clock_lost_seconds_total", "Estimate of the clock lost while kernels ran, without the short pauses that busy time includes. Divide it by gpupulse_utilization_seconds_total.",
			func(s *scrape) {
				s.emitIf(s.has(aggregate.SMClock) && s.has(aggregate.Utilization) && s.gpu.ReferenceMHz > 0, s.gpu.Run.Totals.WorkClockLost)
			}),
		counter("clock_event_seconds_total", "Time for which each of the driver's reason bits was set. Reasons overlap.", func(s *scrape) {
			for reason := range aggregate.NumReasons {
				s.emitIf(s.has(aggregate.Reasons), s.gpu.Run.Totals.ByReason[reason].Seconds(), reason.String())
			}
		}, "reason"),
	}
}

func byThrottleCause(value func(*aggregate.Totals, aggregate.Cause) float64) func(*scrape) {
	return func(s *scrape) {
		for cause := range aggregate.NumThrottleCauses {
			s.emitIf(s.has(aggregate.Reasons), value(&s.gpu.Run.Totals, cause), cause.String())
		}
	}
}

func clockLost(s *scrape) {
	if !s.hasBusyClock() || s.gpu.ReferenceMHz == 0 {
		return
	}
	for cause := range aggregate.NumCauses {
		s.emitIf(s.has(aggregate.Reasons) || cause == aggregate.Unknown, s.gpu.Run.Totals.ClockLost[cause], cause.String())
	}
}
