package store

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// Scope is the time that a snapshot is about.
type Scope uint8

// The scopes.
const (
	// Recent is the last LongWindow, with what still holds from before.
	Recent Scope = iota
	// WholeRun is all that the store has seen, within the span of its options.
	WholeRun
	// Chosen is a span that was asked for.
	Chosen
)

// Timeline chooses the chart data of a snapshot.
type Timeline uint8

// The timelines.
const (
	NoTimeline Timeline = iota
	WindowTimeline
	RunTimeline
)

// Node is a snapshot of a store.
type Node struct {
	Source gpu.Source
	Origin time.Time
	Now    time.Duration
	Scope  Scope
	// Span is the time that was asked for.
	Span Span
	// DriverErr says why the source does not work, and is nil if it does.
	DriverErr error
	// GPUs are in order of index.
	GPUs []GPUSnapshot
	// Forbidden has the indexes of the GPUs that this process may not use.
	// They are not among GPUs.
	Forbidden []int
	Power     NodePower
	// KernelLogErr says why the kernel log is not being read, if it should be.
	KernelLogErr  error
	KernelLogRead bool
	// Notes are about lines of the kernel log that made no condition.
	Notes     []string
	StateFile StateFile
	// ExpectGPUs is Options.ExpectGPUs without the GPUs that virtual machines have.
	ExpectGPUs int
	// KnownGPUs is how many GPUs the node should have by its state file, or zero.
	KnownGPUs int
	// HandedOver counts the GPUs that virtual machines have. They are not among GPUs.
	HandedOver int
}

// NodePower describes the sum of power over the node's GPUs at each instant.
type NodePower struct {
	Run aggregate.NodePowerSummary
	// Window describes the snapshot's window, or the span that was chosen.
	Window  aggregate.NodePowerSummary
	Rhythms []aggregate.Rhythm
	// Timeline is the one that the snapshot asked for. Of each point, only
	// Start, Width, Observed and those of power are set.
	Timeline []aggregate.Point
}

// TimeText gives a time on the store's clock as a reader would look for it in
// a log. It is empty if the source has no dates.
func (n *Node) TimeText(at time.Duration) string {
	switch moment := n.Origin.Add(at); {
	case n.Origin.IsZero():
		return ""
	case n.Source.KnowsZone:
		return moment.Format(time.DateTime + " MST")
	default:
		return moment.Format(time.DateTime)
	}
}

// KnownFrom is the time from which the node's incidents are known.
func (n *Node) KnownFrom() time.Duration {
	if n.StateFile.Since.IsZero() {
		return 0
	}
	return min(n.StateFile.Since.Sub(n.Origin), 0)
}

// Has reports whether the node has the GPU of that name.
func (n *Node) Has(name gpu.Name) bool {
	return slices.ContainsFunc(n.GPUs, func(s GPUSnapshot) bool { return name.Matches(s.Identity) })
}

// Snapshot copies the recent state of every GPU. It changes nothing.
// Extremes and quantiles cover the window, and all that is judged covers LongWindow.
func (s *Store) Snapshot(window time.Duration, timeline Timeline) Node {
	now := s.options.Span.end(s.options.Clock.Now())
	recent := Span{From: now.Truncate(time.Second) - LongWindow}
	return s.snapshot(Node{Now: now, Scope: Recent, Span: recent}, window, timeline)
}

// SnapshotOfRun is Snapshot for the whole run of a source that has come as far as now.
func (s *Store) SnapshotOfRun(now time.Duration, timeline Timeline) Node {
	return s.snapshot(Node{Now: s.options.Span.end(now), Scope: WholeRun, Span: s.options.Span}, 0, timeline)
}

// SnapshotOf is Snapshot for a span.
func (s *Store) SnapshotOf(span Span, timeline Timeline) Node {
	return s.snapshot(Node{Now: s.options.Clock.Now(), Scope: Chosen, Span: span}, 0, timeline)
}

// End is the end of the time that was asked for.
func (n *Node) End() time.Duration { return n.Span.end(n.Now) }

// ReachesPresent tells that the GPUs' latest readings belong to the time that was asked for.
func (n *Node) ReachesPresent() bool { return n.End() >= n.Now }

func (s *Store) snapshot(node Node, window time.Duration, timeline Timeline) Node {
	node.Origin = s.options.Clock.Origin()
	s.mu.Lock()
	node.Source = s.source
	node.KernelLogErr = s.kernelLogErr
	node.KernelLogRead = s.kernelLogRead
	node.Notes = slices.Clone(s.kernelNotes)
	node.StateFile = s.stateFile
	node.KnownGPUs = s.knownGPUs
	node.HandedOver = s.handedOver
	node.ExpectGPUs = max(s.options.ExpectGPUs-s.handedOver, 0)
	node.DriverErr = s.driverErr
	node.Forbidden = slices.Sorted(maps.Keys(s.forbidden))
	// If every GPU is forbidden, the driver is of no use to this process.
	if node.DriverErr == nil && len(s.gpus) == 0 && len(node.Forbidden) > 0 {
		node.DriverErr = s.forbidden[node.Forbidden[0]]
	}
	gpus := slices.Clone(s.gpus)
	s.mu.Unlock()

	node.GPUs = make([]GPUSnapshot, 0, len(gpus))
	for _, g := range gpus {
		if snapshot, shown := g.snapshot(&node, window, timeline); shown {
			node.GPUs = append(node.GPUs, snapshot)
		}
	}
	slices.SortStableFunc(node.GPUs, func(a, b GPUSnapshot) int { return cmp.Compare(a.Index, b.Index) })
	node.Power = s.nodePower(&node, window, timeline)
	return node
}

func (s *Store) nodePower(node *Node, window time.Duration, timeline Timeline) (power NodePower) {
	if !s.isReady.Load() {
		// A GPU may yet be found, so the sum may be too low.
		return power
	}
	now := node.Now
	power.Rhythms = s.power.Rhythms(now)
	if node.Scope == Chosen {
		power.Window, power.Timeline = s.power.Between(node.Span.From, node.End(), now)
		return power
	}
	power.Run, power.Window = s.power.Summaries(now, window)
	switch timeline {
	case WindowTimeline:
		power.Timeline = s.power.WindowTimeline(now, window)
	case RunTimeline:
		power.Timeline = s.power.RunTimeline()
	}
	return power
}
