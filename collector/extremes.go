package collector

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

func extremeFamilies() []family {
	return []family{
		gauge("sm_clock_reference_hertz", "Clock against which loss is counted.",
			func(s *scrape) { s.emitIf(s.gpu.Up && s.gpu.ReferenceMHz > 0, s.gpu.ReferenceMHz*hertzPerMHz) }),
		gauge("sm_clock_window_min_hertz", "Lowest SM clock in the window.",
			func(s *scrape) { s.emitMin(s.gpu.Window.Extremes.SMClock, hertzPerMHz) }),
		gauge("sm_clock_window_max_hertz", "Highest SM clock in the window.",
			func(s *scrape) { s.emitMax(s.gpu.Window.Extremes.SMClock, hertzPerMHz) }),
		gauge("sm_clock_window_busy_min_hertz", "Lowest SM clock while busy in the window.",
			func(s *scrape) { s.emitMin(s.gpu.Window.Extremes.BusySMClock, hertzPerMHz) }),
		gauge("power_window_min_watts", "Lowest power draw in the window.",
			func(s *scrape) { s.emitMin(s.gpu.Window.Extremes.Power, 1) }),
		gauge("power_window_max_watts", "Highest power draw in the window.",
			func(s *scrape) { s.emitMax(s.gpu.Window.Extremes.Power, 1) }),
		gauge("temperature_window_max_celsius", "Highest GPU temperature in the window.",
			func(s *scrape) { s.emitMax(s.gpu.Window.Extremes.Temperature, 1) }),
		summary("power_window_watts",
			"Quantiles of power draw in the window, weighted by time. Since the start, _count is milliseconds and _sum watts times milliseconds.",
			powerSummary),
	}
}

func (s *scrape) emitMin(r aggregate.Range, scale float64) {
	s.emitIf(s.gpu.Up && r.Valid, r.Min*scale)
}

func (s *scrape) emitMax(r aggregate.Range, scale float64) {
	s.emitIf(s.gpu.Up && r.Valid, r.Max*scale)
}

func powerSummary(s *scrape) {
	if s.has(aggregate.Power) {
		s.emitSummary(s.gpu.Power.Count, s.gpu.Power.Sum, s.gpu.Window.PowerQuantiles, s.gpu.Up && s.gpu.Window.Extremes.Power.Valid)
	}
}

func (s *scrape) emitSummary(count uint64, sum float64, q aggregate.Quantiles, knowsQuantiles bool) {
	var quantiles map[float64]float64
	if knowsQuantiles {
		quantiles = map[float64]float64{0.5: q.P50, 0.9: q.P90, 0.99: q.P99}
	}
	s.send(prometheus.NewConstSummary(s.family.desc, count, sum, quantiles, s.labelValues()...))
}
