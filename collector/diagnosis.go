package collector

import "github.com/gpupulse/gpupulse_exporter/internal/diagnosis"

func diagnosisFamilies() []family {
	return []family{
		gauge("verdict_info", "Verdict on the GPU, and what to do about it: that of its worst incident in the last five minutes. Always 1.",
			func(s *scrape) { s.emit(1, string(s.diagnosis.Verdict), string(s.diagnosis.Action)) }, "verdict", "action"),
		gauge("condition_info", "A condition that holds for the GPU. The series is 1 while it holds, and absent otherwise.", func(s *scrape) {
			for _, condition := range s.diagnosis.Conditions {
				s.emit(1, string(condition.Name), string(condition.Severity), string(condition.Action))
			}
		}, "condition", "severity", "action"),
		counter("time_seconds_total", "All of the GPU's time, by what became of it. The rates add up to 1.", func(s *scrape) {
			for state, total := range diagnosis.TimeByState(s.gpu, s.node.Now) {
				s.emit(total.Seconds(), diagnosis.State(state).String())
			}
		}, "state"),
		counter("tensor_cycles_total", "SM cycles weighted by tensor activity. Its rate over the reference clock is the share of peak tensor FLOP/s.", func(s *scrape) {
			cycles, known := diagnosis.TensorCycles(s.gpu)
			s.emitIf(known, cycles)
		}),
		gauge("not_seen_info", "A reading of the GPU's health that is kept from the exporter for a reason that is no fault, as under MIG. Always 1.", func(s *scrape) {
			for _, title := range s.diagnosis.NotSeen {
				s.emit(1, title)
			}
		}, "reading"),
	}
}
