package store

import (
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// Interval returns the time between two reads.
func (s *GPUSnapshot) Interval(reading gpu.Reading) time.Duration {
	switch info := reading.Info(); info.Kind {
	case gpu.Sampled:
		return max(s.Signals[info.Signal].Interval, s.Loop.Interval)
	case gpu.Event:
		return max(time.Second, s.Loop.Interval)
	default:
		return s.Loop.Period(info.Group)
	}
}

// pendingFailures has, for each signal, the time of the failed reads that are not booked in a
// second yet. A failed read stands for one interval, although the previous value is still valid.
type pendingFailures [aggregate.NumSignals]time.Duration

// noteSample records which reads failed, and when sampling resumed after a pause.
func (g *GPU) noteSample(sample *aggregate.Sample) {
	// The aggregator and saved traces have times to the millisecond too.
	now := sample.At.Round(time.Millisecond)
	longestUsualGap := aggregate.Reading{Interval: g.loop.Interval}.Hold()
	if g.fault != nil || now-g.latestSampleAt > longestUsualGap {
		g.resumedAt = now
	}
	g.latestSampleAt = max(g.latestSampleAt, now)
	for signal := range aggregate.NumSignals {
		reading, read := sample.Get(signal)
		if read && signal.Plausible(reading) {
			g.everSampled[signal] = true
			continue
		}
		wasTried := read || sample.Failed(signal)
		if wasTried && g.options.Span.has(now) {
			g.judging.failures[signal] += max(g.aggregator.Signal(signal).Interval, g.loop.Interval)
		}
	}
}

// findFailures works out for how much of a second each reading failed.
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
	for _, reading := range g.options.watched {
		if !g.isFailing(reading) {
			continue
		}
		// Readings that share a title are of no use without each other.
		for _, other := range g.options.watched {
			if other.Info().Title == reading.Info().Title {
				failing[other] = true
			}
		}
	}
	return failing
}

func (g *GPU) isFailing(reading gpu.Reading) bool {
	switch reading.Info().Kind {
	case gpu.Sampled:
		return g.isSignalFailing(reading.Info().Signal)
	case gpu.Event:
		return g.xidsFailing()
	default:
		return g.isSlowReadingFailing(reading)
	}
}

func (g *GPU) isSignalFailing(signal aggregate.Signal) bool {
	state := g.aggregator.Signal(signal)
	if !state.Supported {
		// Switching MIG on takes utilisation away, which is no fault.
		return g.everSampled[signal] && signal != aggregate.Utilization
	}
	// After a pause, it takes a few samples until each signal has had its turn.
	isOverdue := !state.Valid && g.latestSampleAt-g.resumedAt >= state.Hold()
	return isOverdue && g.latestSampleHadAReading()
}

func (g *GPU) latestSampleHadAReading() bool {
	for signal := range aggregate.PolledSignals() {
		if state := g.aggregator.Signal(signal); state.Valid && state.At >= g.latestSampleAt {
			return true
		}
	}
	return false
}

func (g *GPU) isSlowReadingFailing(reading gpu.Reading) bool {
	info := reading.Info()
	latest := &g.groups[info.Group]
	if latest.given[reading] && g.fresh(info.Group) {
		return false
	}
	hasSameTitle := func(withheld gpu.Reading) bool { return withheld.Info().Title == info.Title }
	if slices.ContainsFunc(latest.gauges.Withheld, hasSameTitle) {
		return false
	}
	if info.NotUnderMIG && g.underMIG() {
		return false
	}
	if latest.failed[reading] {
		return true
	}
	// Until a read has shown which readings the GPU has, it may have any.
	isGroupWanted := latest.tried || g.description.Expected[info.Group]
	return g.everGiven[reading] || (isGroupWanted && !latest.described)
}
