package collector

func diagnosisFamilies() []family {
	return []family{
		gauge("verdict_info", "Verdict on the GPU, and what to do about it: that of its worst incident in the last five minutes. Always 1.",
			func(s *scrape) { s.emit(1, string(s.diagnosis.Verdict), string(s.diagnosis.Action)) }, "verdict", "action"),
		gauge("condition_info", "A condition that holds for the GPU. The series is 1 while it holds, and absent otherwise.", func(s *scrape) {
			for _, condition := range s.diagnosis.Conditions {
				s.emit(1, string(condition.Name), string(condition.Severity), string(condition.Action))
			}
		}, "condition", "severity", "action"),
		gauge("not_seen_info", "A reading of the GPU's health that is kept from the exporter for a reason that is no fault, as under MIG. Always 1.", func(s *scrape) {
			for _, title := range s.diagnosis.NotSeen {
				s.emit(1, title)
			}
		}, "reading"),
	}
}
