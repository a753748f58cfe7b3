package collector

import (
	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// tableFamilies has the metrics that the table of readings names.
func tableFamilies() (families []family) {
	for reading := range gpu.NumReadings {
		info := reading.Info()
		var labels []string
		if info.Label != "" {
			labels = []string{info.Label}
		}
		switch {
		case info.Metric == "":
		case info.Kind == gpu.Sampled:
			families = append(families, gauge(info.Metric, info.Help, latest(info.Signal)))
		case info.Kind == gpu.Gauge:
			families = append(families, gauge(info.Metric, info.Help, stored(reading), labels...))
		default:
			families = append(families, counter(info.Metric, info.Help, stored(reading), labels...))
		}
	}
	return families
}

func latest(signal aggregate.Signal) func(*scrape) {
	scale := gpu.BaseUnits(signal.Info().Unit)
	return func(s *scrape) {
		state := &s.gpu.Signals[signal]
		s.emitIf(s.gpu.Up && state.Valid, state.Value*scale)
	}
}

// stored emits every series of a slow reading.
func stored(reading gpu.Reading) func(*scrape) {
	info := reading.Info()
	return func(s *scrape) {
		emit := func(label string) {
			value, known := s.gpu.Values[gpu.Key{Reading: reading, Label: label}]
			s.emitIf(known, value, label)
		}
		switch {
		case info.Label == "":
			value, known := s.gpu.Value(reading)
			s.emitIf(known, value)
		case info.Values == nil:
			for _, instance := range s.gpu.Instances {
				emit(instance.ID)
			}
		default:
			for _, label := range info.Values {
				emit(label)
			}
		}
	}
}
