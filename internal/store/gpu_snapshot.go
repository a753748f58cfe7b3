package store

import (
	"cmp"
	"errors"
	"maps"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/history"
)

// GPUSnapshot describes one GPU at one time. Its times are on the store's clock.
type GPUSnapshot struct {
	gpu.Identity
	aggregate.Snapshot
	Timeline []aggregate.Point
	Loop     Loop
	// FastestInterval is the shortest Loop.Interval so far.
	FastestInterval time.Duration

	Card diagnosis.Card

	// Span has the sums of the snapshot's scope, and Detail has its distributions and episodes.
	Span   history.Sum
	Detail aggregate.Detail
	// Record has the incidents.
	Record history.Record
	// Lately has the failed reads that still count, in a snapshot of the Recent scope.
	Lately history.Failures
	// TimeByState has the seconds of each state, up to a second ago. They never fall, and neither does TensorCycles.
	TimeByState  [diagnosis.NumStates]float64
	TensorCycles float64
	KnowsTensor  bool

	// Up stays true while this process is paused: that is no fault of the GPU.
	Up bool
	// Fault says why the GPU is down, where that is known.
	Fault error
	// Remembered is as in Description.
	Remembered bool
	// Withheld has the readings that the driver keeps from this process for a reason that is no fault.
	Withheld []gpu.Reading
	// Denied tells that a reading fails for lack of a permission.
	Denied bool
	// GoesOn tells that a log has readings of the GPU after the end of Options.Span.
	GoesOn bool

	// Collected tells, for each group that has been tried, whether its latest
	// reading is complete and fresh.
	Collected map[gpu.Group]bool
	// Failing tells which readings the GPU should give, and does not give now.
	Failing [gpu.NumReadings]bool
	// Values has every counter, and the gauges that are fresh.
	Values    map[gpu.Key]float64
	Instances []gpu.MIGInstance
	Workloads []Workload
	Xids      map[uint64]Xid
}

// Value looks up a slow reading that has no label.
func (s *GPUSnapshot) Value(reading gpu.Reading) (float64, bool) {
	value, ok := s.Values[gpu.Key{Reading: reading}]
	return value, ok
}

// LastReading returns when any polled signal was last read, if one ever was.
func (s *GPUSnapshot) LastReading() (at time.Duration, ok bool) {
	for signal := range aggregate.PolledSignals() {
		if state := &s.Signals[signal]; state.Supported {
			at = max(at, state.At)
			ok = true
		}
	}
	return at, ok
}

// snapshot reports false for a GPU that snapshots do not show.
func (g *GPU) snapshot(node *Node, window time.Duration, timeline Timeline) (GPUSnapshot, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.shown || g.hidden {
		return GPUSnapshot{}, false
	}
	s := GPUSnapshot{
		Identity:        g.description.Identity,
		Snapshot:        g.aggregator.Snapshot(node.Now, window),
		Loop:            g.loop,
		FastestInterval: g.fastestInterval,
		Card:            g.card,
		TimeByState:     g.timeByState(node.Now),
		Fault:           g.fault,
		Remembered:      g.description.Remembered,
		Denied:          errors.Is(g.xidErr, gpu.ErrDenied) && g.xidsFailing(),
		GoesOn:          g.goesOn,
		Failing:         g.failing(),
		Xids:            maps.Clone(g.xids),
	}
	// A source that reports outages itself would have reported one, so a gap in its samples is only a pause.
	isOnlyPaused := node.Source.ReportsOutages && g.loop.Samples > 0
	s.Up = g.fault == nil && (s.Observing || s.GoesOn || isOnlyPaused)
	s.TensorCycles, s.KnowsTensor = g.history.TensorCycles()
	g.describeScope(&s, node, window, timeline)
	g.describeGroups(&s)
	if g.xidEventsAreWithheld() && !node.KernelLogRead {
		s.Withheld = append(s.Withheld, gpu.Xids)
	}
	return s, true
}

// describeGroups fills in the slow readings.
func (g *GPU) describeGroups(s *GPUSnapshot) {
	const usualValues = 64
	s.Collected = map[gpu.Group]bool{}
	s.Values = make(map[gpu.Key]float64, usualValues)
	maps.Copy(s.Values, g.totals)
	for group := range gpu.NumGroups {
		reading := &g.groups[group]
		if !reading.tried {
			continue
		}
		fresh := s.Up && g.fresh(group)
		lacksXids := group == gpu.GroupHealth && g.xidsFailing()
		s.Collected[group] = fresh && reading.complete && !lacksXids
		if !fresh {
			continue
		}
		for _, measure := range reading.gauges.Measures {
			s.Values[measure.Key] = measure.Value
		}
		s.Withheld = append(s.Withheld, reading.gauges.Withheld...)
		s.Denied = s.Denied || reading.denied
		s.Instances = append(s.Instances, reading.gauges.Instances...)
		for _, workload := range reading.gauges.Workloads {
			s.Workloads = append(s.Workloads, Workload{Workload: workload, Used: g.kernelTime[workload.Owner]})
		}
	}
}

// describeScope fills in what depends on the time that was asked for.
func (g *GPU) describeScope(s *GPUSnapshot, node *Node, window time.Duration, timeline Timeline) {
	draft := g.draft(node.Now)
	s.Record = draft.Record()
	switch node.Scope {
	case WholeRun:
		s.Span = draft.Run()
		s.Detail = s.Run.Detail
	case Recent:
		s.Span = draft.Between(node.Span.From, notOver)
		s.Detail = s.Window.Detail
		s.Lately = draft.FailuresLately(node.Now)
	case Chosen:
		s.Span = draft.Between(node.Span.From, cmp.Or(node.Span.Until, notOver))
		s.Detail = g.aggregator.DetailBetween(s.Span.Start, s.Span.End, node.Now)
	}

	switch {
	case timeline == NoTimeline:
	case timeline == RunTimeline:
		s.Timeline = g.aggregator.RunTimeline()
	case node.Scope != Chosen:
		s.Timeline = g.aggregator.WindowTimeline(node.Now, window)
	case aggregate.InWindow(s.Span.Start, node.Now):
		s.Timeline = g.aggregator.TimelineBetween(s.Span.Start, s.Span.End)
	default:
		s.Timeline = draft.Timeline(&s.Span)
	}
}
