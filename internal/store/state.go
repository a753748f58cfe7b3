package store

import (
	"maps"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// State is a snapshot of one GPU. Its times are on the store's clock.
type State struct {
	gpu.Identity
	aggregate.Snapshot
	Timeline []aggregate.Point
	Loop     Loop
	// FastestInterval is the shortest Loop.Interval so far.
	FastestInterval time.Duration

	// These spans do not depend on the window that the snapshot asked for.
	WholeRun, LastMinutes, LastSeconds Span

	// Up stays true while this process is paused: that is no fault of the GPU.
	Up bool
	// Fault says why the GPU is down, where that is known.
	Fault error
	// Outages are some of those that have ended, oldest first.
	Outages []Outage

	// Collected tells, for each group that has been tried, whether its latest
	// reading is complete and fresh.
	Collected map[gpu.Group]bool
	// Failing tells which readings the GPU should give, and does not give now.
	Failing [gpu.NumReadings]bool
	// ReadAtIdle tells that the GPU was idle when its memory in use was read.
	ReadAtIdle bool
	// Values has every counter, and the gauges that are fresh.
	Values    map[gpu.Key]float64
	Instances []gpu.MIGInstance
	Workloads []gpu.Workload
	Xids      map[uint64]Xid
}

// Value looks up a slow reading that has no label.
func (s *State) Value(reading gpu.Reading) (float64, bool) {
	value, ok := s.Values[gpu.Key{Reading: reading}]
	return value, ok
}

// LastReading returns when any polled signal was last read, if one ever was.
func (s *State) LastReading() (at time.Duration, ok bool) {
	for signal := range aggregate.PolledSignals() {
		if state := &s.Signals[signal]; state.Supported {
			at, ok = max(at, state.At), true
		}
	}
	return at, ok
}

func (g *GPU) state(now, window time.Duration, timeline Timeline) (State, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.shown {
		return State{}, false
	}
	s := State{
		Identity: g.description.Identity, Snapshot: g.aggregator.Snapshot(now, window), Loop: g.loop,
		Fault: g.fault, Outages: slices.Clone(g.outages),
		Collected: map[gpu.Group]bool{}, Values: make(map[gpu.Key]float64, 64), Xids: maps.Clone(g.xids),
	}
	s.Up = g.fault == nil && (s.Observing || g.options.Source.ReportsOutages && g.loop.Samples > 0)
	s.FastestInterval, s.ReadAtIdle = g.fastest, g.groups[gpu.GroupDevice].load == idle
	s.Failing = g.failing()
	s.WholeRun, s.LastMinutes, s.LastSeconds = g.spans(&s.Run)
	switch timeline {
	case WindowTimeline:
		s.Timeline = g.aggregator.WindowTimeline(now, window)
	case RunTimeline:
		s.Timeline = g.aggregator.RunTimeline()
	}

	maps.Copy(s.Values, g.totals)
	for group := range gpu.NumGroups {
		reading := &g.groups[group]
		if !reading.read {
			continue
		}
		fresh := s.Up && g.fresh(group)
		s.Collected[group] = fresh && reading.ok && (group != gpu.GroupHealth || !g.xidsFailing)
		if !fresh {
			continue
		}
		for _, m := range reading.Measures {
			s.Values[m.Key] = m.Value
		}
		s.Instances = append(s.Instances, reading.Instances...)
		s.Workloads = append(s.Workloads, reading.Workloads...)
	}
	return s, true
}
