package store

import (
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

type counterID struct {
	gpu.Key
	part uint32
}

// counterValue is the latest value of one of the driver's counters.
type counterValue struct {
	value float64
	at    time.Duration
}

// counterGain returns what a counter has gained since its last value, which is never negative.
func (g *GPU) counterGain(m gpu.Measure, now time.Duration) float64 {
	id := counterID{m.Key, m.Part}
	last, known := g.counters[id]
	g.counters[id] = counterValue{m.Value, now}

	gain := m.Value // the driver was reset
	switch {
	case m.Value >= last.value:
		gain = m.Value - last.value
	case m.Wrap > last.value:
		gain = m.Wrap - last.value + m.Value
	}
	// An impossibly large step is a wrong value, or the step back from one.
	const slack = 20
	if rate := m.Reading.Info().MaxRate; known && rate > 0 && gain > slack*rate*(now-last.at+time.Second).Seconds() {
		return 0
	}
	return gain
}
