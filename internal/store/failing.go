package store

import (
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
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
		return s.Loop.Period(info.Group)
	}
}

// pendingFailures is the time that each signal's failed reads stand for, and that
// no second has had yet. It counts although the previous value is still valid.
type pendingFailures [aggregate.NumSignals]time.Duration

// noteSample follows what tells a failing reading from a pause.
func (g *GPU) noteSample(sample *aggregate.Sample) {
	// The aggregator and saved traces have times to the millisecond too.
	now := sample.At.Round(time.Millisecond)
	if g.fault != nil || now-g.latest > (aggregate.Reading{Interval: g.loop.Interval}).Hold() {
		g.resumed = now
	}
	g.latest = max(g.latest, now)
	for signal := range aggregate.NumSignals {
		reading, read := sample.Get(signal)
		if read && signal.Plausible(reading) {
			g.sampled[signal] = true
		} else if (read || sample.Failed(signal)) && g.options.Span.has(now) {
			g.judging.failures[signal] += max(g.aggregator.Signal(signal).Interval, g.loop.Interval)
		}
	}
}

// findFailures fills in those of a second.
func (g *GPU) findFailures(totals *aggregate.Totals, pending *pendingFailures, failed *diagnosis.Failures) {
	failing := g.failing()
	for _, reading := range g.options.watched {
		info := reading.Info()
		switch {
		case info.Kind == gpu.Sampled && (failing[reading] || pending[info.Signal] > 0):
			withoutValue := totals.Observed - totals.Known[info.Signal]
			failed[reading] = min(totals.Observed, max(withoutValue, pending[info.Signal]))
			pending[info.Signal] = max(pending[info.Signal]-totals.Observed, 0)
		case failing[reading]:
			failed[reading] = totals.Observed
		}
	}
}

// failing tells which readings the GPU should give, and does not give now.
func (g *GPU) failing() (failing [gpu.NumReadings]bool) {
	answers := false
	for signal := range aggregate.PolledSignals() {
		state := g.aggregator.Signal(signal)
		answers = answers || state.Standing && state.At >= g.latest
	}
	for _, reading := range g.options.watched {
		var failed bool
		switch info := reading.Info(); info.Kind {
		case gpu.Sampled:
			state := g.aggregator.Signal(info.Signal)
			// Switching MIG on takes utilisation away, which is no fault.
			withdrawn := !state.Supported && reading != gpu.Utilization && g.sampled[info.Signal]
			// After a pause, it takes a few samples until each signal has had its turn.
			overdue := !state.Standing && g.latest-g.resumed >= state.Hold()
			failed = withdrawn || answers && state.Supported && overdue
		case gpu.Event:
			failed = g.xidsFailing()
		default:
			latest := &g.groups[info.Group]
			mayHave := g.seen[reading] || (latest.read || g.description.Expected[info.Group]) && !latest.described
			excused := slices.ContainsFunc(latest.Withheld, func(r gpu.Reading) bool { return r.Info().Title == info.Title }) || info.NotUnderMIG && g.underMIG()
			failed = mayHave && !excused && (!latest.given[reading] || !g.fresh(info.Group))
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
