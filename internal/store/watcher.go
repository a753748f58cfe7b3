package store

import (
	"iter"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// Watcher judges what happens to one GPU, as it happens. It is called with the
// GPU's lock held, so it must be quick, and must not keep its arguments.
// It may set a stretch's tallies.
type Watcher interface {
	Stretch(*Stretch)
	// Fault has a nil error when the GPU answers again.
	Fault(at time.Duration, err error)
	// Xid gets every report, also a second one of the same fault. It tells whether the code has a known meaning.
	Xid(at time.Duration, report gpu.Xid) (known bool)
	// Fork returns a copy for a snapshot. The copy has also seen the stretch in progress.
	Fork(open *Stretch) Watcher
}

type noWatcher struct{}

func (noWatcher) Stretch(*Stretch)                {}
func (noWatcher) Fault(time.Duration, error)      {}
func (noWatcher) Xid(time.Duration, gpu.Xid) bool { return false }
func (noWatcher) Fork(*Stretch) Watcher           { return nil }

// Failures is the observed time in which each reading could not be read.
type Failures [gpu.NumReadings]time.Duration

// Stretch is about a second of a GPU's time, with the slow readings as they were then.
type Stretch struct {
	*aggregate.Stretch
	*Description
	Loop Loop
	// Uptime is that of the store's source.
	Uptime time.Duration
	// Gains has what the driver's counters have gained.
	Gains    []gpu.Measure
	Activity Activity
	// Failed is nil if every reading could be read.
	Failed *Failures

	gpu *GPU
}

// Gauges yields the slow readings that are fresh.
func (s *Stretch) Gauges() iter.Seq[*gpu.Measure] {
	return func(yield func(*gpu.Measure) bool) {
		for group := range gpu.NumGroups {
			measures := s.gpu.groups[group].Measures
			for i := 0; i < len(measures) && s.gpu.fresh(group); i++ {
				if !yield(&measures[i]) {
					return
				}
			}
		}
	}
}

// Counter returns the driver's latest value of a counter that has a Title. It falls when the driver clears it.
func (s *Stretch) Counter(key gpu.Key) float64 { return s.gpu.counts[key] }

// LoadAt returns the utilisation in percent at the group's latest reading.
func (s *Stretch) LoadAt(group gpu.Group) aggregate.Range { return s.gpu.groups[group].load }

// stretchPassed is called by the aggregator.
func (g *GPU) stretchPassed(passed *aggregate.Stretch) {
	g.passed = g.stretch(passed, &g.unpaid, &g.failed)
	g.watcher.Stretch(&g.passed)
	g.observed, g.gains, g.activity = g.observed+passed.Totals.Observed, g.gains[:0], Activity{}
}

func (g *GPU) forkWatcher() Watcher {
	open, unpaid := g.aggregator.OpenStretch(), g.unpaid
	return g.watcher.Fork(new(g.stretch(&open, &unpaid, &Failures{})))
}

func (g *GPU) stretch(of *aggregate.Stretch, unpaid *unpaidFailures, room *Failures) Stretch {
	s := Stretch{Stretch: of, Description: &g.description, Loop: g.loop, Uptime: g.uptime, Gains: g.gains, Activity: g.activity, gpu: g}
	if g.fault != nil { // the failures are a part of the outage
		*unpaid = unpaidFailures{}
	} else if of.Totals.Observed > 0 && g.findFailures(&of.Totals, unpaid, room) {
		s.Failed = room
	}
	return s
}
