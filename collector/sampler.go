package collector

import "github.com/gpupulse/gpupulse_exporter/aggregate"

func samplerFamilies() []family {
	return []family{
		gauge("gpu_info", "Identity of the GPU, and where its readings come from. Always 1.", func(s *scrape) {
			s.emit(1, s.gpu.Model, s.gpu.Serial, s.gpu.PCIBusID, s.gpu.DriverVersion, s.node.Source.Name, string(s.gpu.PowerSource))
		}, "model", "serial", "pci_bus_id", "driver_version", "source", "power_source"),
		gauge("gpu_up", "Whether the GPU answers.", func(s *scrape) { s.emit(oneIf(s.gpu.Up)) }),
		gauge("last_sample_timestamp_seconds", "Time of the latest plausible reading.", func(s *scrape) {
			if at, ok := s.gpu.LastReading(); ok {
				s.emitTime(at)
			}
		}),
		gauge("sampler_interval_seconds", "Time between samples. It grows when driver calls exceed their budget.",
			func(s *scrape) { s.emitIf(s.gpu.Loop.Interval > 0, s.gpu.Loop.Interval.Seconds()) }),
		counter("sampler_samples_total", "Samples taken.",
			func(s *scrape) { s.emit(float64(s.gpu.Loop.Samples)) }),
		counter("sampler_missed_ticks_total", "Samples skipped because the sampler was late. A longer interval is not counted as skipping.",
			func(s *scrape) { s.emit(float64(s.gpu.Loop.MissedTicks)) }),
		counter("driver_calls_total", "Driver calls made for samples.",
			func(s *scrape) { s.emit(float64(s.gpu.Loop.Calls)) }),
		counter("driver_call_seconds_total", "Time spent in driver calls made for samples.",
			func(s *scrape) { s.emit(s.gpu.Loop.CallTime.Seconds()) }),

		gauge("signal_supported", "Whether the GPU reports the signal.", func(s *scrape) {
			// Nothing is known about a GPU that has never answered.
			for signal := range aggregate.PolledSignals() {
				s.emitIf(s.gpu.Loop.Samples > 0, oneIf(s.gpu.Signals[signal].Supported), signal.String())
			}
		}, "signal"),
		counter("signal_observed_seconds_total", "Time in which the signal was known. It is the divisor for the counters that come from that signal.", func(s *scrape) {
			for signal := range aggregate.PolledSignals() {
				known := s.gpu.Run.Totals.Known[signal]
				s.emitIf(s.has(signal) || known > 0, known.Seconds(), signal.String())
			}
		}, "signal"),
		gauge("signal_resolution_seconds", "How often the signal's finest source really refreshes, as far as it has been seen to. Absent until that is known.", func(s *scrape) {
			for signal := range aggregate.PolledSignals() {
				resolution := s.gpu.Signals[signal].Resolution
				s.emitIf(s.has(signal) && resolution > 0, resolution.Seconds(), signal.String())
			}
		}, "signal"),
		counter("signal_changes_total", "Readings that differed from the one before.",
			bySignal(func(signal *aggregate.SignalState) uint64 { return signal.Changes }), "signal"),
		counter("implausible_readings_total", "Readings dropped for being outside the physical range.",
			bySignal(func(signal *aggregate.SignalState) uint64 { return signal.Implausible }), "signal"),
		counter("read_errors_total", "Readings that failed.",
			bySignal(func(signal *aggregate.SignalState) uint64 { return signal.Errors }), "signal"),

		gauge("collector_success", "Whether the collector's latest reading is complete and fresh. A reading that the card does not have is not a failure.", func(s *scrape) {
			for group, ok := range s.gpu.Collected {
				s.emit(oneIf(ok), group.String())
			}
		}, "collector"),
	}
}

func bySignal(count func(*aggregate.SignalState) uint64) func(*scrape) {
	return func(s *scrape) {
		for signal := range aggregate.PolledSignals() {
			n := count(&s.gpu.Signals[signal])
			s.emitIf(s.gpu.Signals[signal].Supported || n > 0, float64(n), signal.String())
		}
	}
}

func (s *scrape) has(signal aggregate.Signal) bool { return s.gpu.Signals[signal].Supported }
