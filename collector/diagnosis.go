package collector

import (
	"math"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
)

func diagnosisFamilies() []family {
	return []family{
		gauge("verdict_info", "Verdict on the GPU, and what to do about it. Both come from the worst condition that holds now. Always 1.",
			func(s *scrape) { s.emit(1, string(s.result.Verdict), string(s.result.Action)) }, "verdict", "action"),
		gauge("condition_info", "A condition that holds for the GPU now. The series is 1 while it holds, and absent otherwise.", func(s *scrape) {
			for _, condition := range s.result.Conditions {
				s.emit(1, string(condition.Name), string(condition.Severity), string(condition.Action))
			}
		}, "condition", "severity", "action"),
		counter("incidents_total", "Problems that the GPU has had. With --state.dir, the count outlives a restart and a reboot. A series appears with its first problem.", func(s *scrape) {
			for condition, tally := range s.gpu.Record.Problems {
				s.emit(float64(tally.Count), string(condition))
			}
		}, "condition"),
		gauge("incident_last_timestamp_seconds", "Time at which the GPU's latest problem of this condition began.", func(s *scrape) {
			for condition, tally := range s.gpu.Record.Problems {
				s.emitTime(tally.Last, string(condition))
			}
		}, "condition"),
		counter("time_seconds_total", "All of the GPU's time, by what became of it. The rates add up to 1.", func(s *scrape) {
			for state, seconds := range s.gpu.TimeByState {
				s.emit(math.Round(1e6*seconds)/1e6, diagnosis.State(state).String())
			}
		}, "state"),
		counter("tensor_cycles_total", "SM cycles weighted by tensor activity. Its rate over the reference clock is the share of peak tensor FLOP/s.", func(s *scrape) {
			s.emitIf(s.gpu.KnowsTensor, s.gpu.TensorCycles)
		}),
		gauge("not_seen_info", "A health reading that the driver does not give to the exporter, although nothing is wrong, as under MIG. Always 1.", func(s *scrape) {
			for _, title := range s.result.NotSeen {
				s.emit(1, title)
			}
		}, "reading"),
	}
}
