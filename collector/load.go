package collector

import "github.com/gpupulse/gpupulse_exporter/aggregate"

const hertzPerMHz = 1e6

func loadFamilies() []family {
	return []family{
		counter("observed_seconds_total", "Time in which the GPU's state was known.",
			func(s *scrape) { s.emit(s.gpu.Run.Totals.Observed.Seconds()) }),
		counter("busy_seconds_total", "Time in which the GPU was not idle and its utilisation was above zero.",
			func(s *scrape) { s.emitIf(s.gpu.KnowsBusy, s.gpu.Run.Totals.Busy.Seconds()) }),
		counter("sm_busy_cycles_total", "SM clock cycles while busy. Divide them by gpupulse_sm_clock_observed_busy_seconds_total to get the mean clock under load.",
			func(s *scrape) { s.emitIf(s.hasBusyClock(), s.gpu.Run.Totals.BusySMClock.Sum*hertzPerMHz) }),
		counter("sm_clock_observed_busy_seconds_total", "Busy time in which the SM clock was known. It is the divisor for gpupulse_sm_busy_cycles_total and gpupulse_clock_lost_seconds_total.",
			func(s *scrape) { s.emitIf(s.hasBusyClock(), s.gpu.Run.Totals.BusySMClock.Over.Seconds()) }),
		counter("utilization_seconds_total", "Time in which any kernel ran, however few SMs it used.",
			func(s *scrape) { s.emitIf(s.has(aggregate.Utilization), s.gpu.Run.Totals.Utilization.Sum/100) }),
		counter("idle_gaps_total", "Pauses of under 30 s between two busy periods, counted when they end.",
			func(s *scrape) { s.emitIf(s.gpu.KnowsBusy, float64(s.gpu.Run.Totals.IdleGaps)) }),
		counter("idle_gap_seconds_total", "Time in pauses of under 30 s between two busy periods.",
			func(s *scrape) { s.emitIf(s.gpu.KnowsBusy, s.gpu.Run.Totals.IdleGapTime.Seconds()) }),
	}
}

func (s *scrape) hasBusyClock() bool { return s.gpu.KnowsBusy && s.has(aggregate.SMClock) }
