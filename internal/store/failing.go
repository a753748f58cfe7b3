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

// failing tells which readings the GPU should give, and does not give now. It
// covers those that a condition can need.
func (g *GPU) failing() (failing [gpu.NumReadings]bool) {
	answers := false
	for signal := range aggregate.PolledSignals() {
		state := g.aggregator.Signal(signal)
		answers = answers || state.Standing && state.At >= g.history.latest
	}
	for reading := range gpu.NumReadings {
		switch info := reading.Info(); {
		case info.Title == "":
		case info.Kind == gpu.Sampled:
			state := g.aggregator.Signal(info.Signal)
			// Switching MIG on takes utilisation away, which is no fault.
			withdrawn := !state.Supported && reading != gpu.Utilization && g.history.before.known[info.Signal] > 0
			// After a pause, it takes a few samples until each signal has had its turn.
			overdue := !state.Standing && g.history.latest-g.history.resumed >= state.Hold()
			failing[reading] = withdrawn || answers && state.Supported && overdue
		case info.Kind == gpu.Event:
			failing[reading] = g.xidsFailing
		default:
			latest := &g.groups[info.Group]
			mayHave := g.seen[reading] || (latest.read || g.description.Expected[info.Group]) && !latest.described
			failing[reading] = mayHave && (!latest.given[reading] || !g.fresh(info.Group))
		}
	}
	// Readings that share a title are of no use without each other.
	for reading, failed := range failing {
		for other := gpu.Reading(0); failed && other < gpu.NumReadings; other++ {
			failing[other] = failing[other] || other.Info().Title == gpu.Reading(reading).Info().Title
		}
	}
	return failing
}
