package store

import (
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// Interval returns the time between two reads.
func (s *State) Interval(reading gpu.Reading) time.Duration {
	switch info := reading.Info(); info.Kind {
	case gpu.Sampled:
		return max(s.Signals[info.Signal].Interval, s.Loop.Interval)
	case gpu.Event:
		return max(time.Second, s.Loop.Interval)
	default:
		return s.Loop.period(info.Group)
	}
}

// failing tells which readings the GPU should give, and does not give now.
func (g *GPU) failing() (failing [gpu.NumReadings]bool) {
	answers := false
	for signal := range aggregate.PolledSignals() {
		state := g.aggregator.Signal(signal)
		answers = answers || state.Standing && state.At >= g.history.latest
	}
	for _, reading := range g.options.watched {
		var failed bool
		switch info := reading.Info(); info.Kind {
		case gpu.Sampled:
			state := g.aggregator.Signal(info.Signal)
			// Switching MIG on takes utilisation away, which is no fault.
			withdrawn := !state.Supported && reading != gpu.Utilization && g.history.before.known[info.Signal] > 0
			// After a pause, it takes a few samples until each signal has had its turn.
			overdue := !state.Standing && g.history.latest-g.history.resumed >= state.Hold()
			failed = withdrawn || answers && state.Supported && overdue
		case gpu.Event:
			failed = g.xidsFailing
		default:
			latest := &g.groups[info.Group]
			mayHave := g.seen[reading] || (latest.read || g.description.Expected[info.Group]) && !latest.described
			failed = mayHave && (!latest.given[reading] || !g.fresh(info.Group))
		}
		if !failed {
			continue
		}
		// Readings that share a title are of no use without each other.
		for _, other := range g.options.watched {
			failing[other] = failing[other] || other.Info().Title == reading.Info().Title
		}
	}
	return failing
}
