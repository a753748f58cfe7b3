// Package store holds the state and the history of each GPU. Sources write to
// it, and outputs read snapshots of it.
package store

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// LongWindow is the time for which a running exporter is judged, unless a span is chosen.
const LongWindow = aggregate.MaxWindow

// Span is a part of a store's time. An Until of zero is no limit.
type Span struct{ From, Until time.Duration }

func (s Span) endedBy(at time.Duration) bool { return s.Until > 0 && at >= s.Until }
func (s Span) has(at time.Duration) bool     { return (s.From <= 0 || at >= s.From) && !s.endedBy(at) }

// end returns Until, or now if that is earlier.
func (s Span) end(now time.Duration) time.Duration {
	if s.endedBy(now) {
		return s.Until
	}
	return now
}

// Options configures a Store.
type Options struct {
	Source     gpu.Source
	Clock      gpu.Clock
	Devices    gpu.Selection
	References gpu.References
	// KeepRunTimeline is needed for snapshots with RunTimeline.
	KeepRunTimeline bool
	// NoWindow is as in aggregate.Config. Such a store cannot be judged as a live one.
	NoWindow bool
	// Span makes the store ignore all that happens outside it.
	Span Span
	// These, if set, are called for each GPU. Only a store with watchers can be judged.
	NewJournal func(*Store) Journal
	NewWatcher func() Watcher
	// Keeper may be nil.
	Keeper Keeper
	// ExpectGPUs is how many GPUs the user says that the node has, or zero.
	ExpectGPUs int

	// watched has the readings that a condition can need.
	watched []gpu.Reading
}

// kept says what the aggregators keep besides the run's totals.
func (o *Options) kept() aggregate.Config {
	return aggregate.Config{RunTimeline: o.KeepRunTimeline, NoWindow: o.NoWindow, From: o.Span.From, Until: o.Span.Until}
}

// Store holds the latest state of every GPU. It is safe for concurrent use,
// and its locks are never held across a driver call.
type Store struct {
	options Options
	ready   chan struct{}
	isReady atomic.Bool
	power   *aggregate.NodePower

	mu            sync.Mutex
	source        gpu.Source
	driverErr     error
	gpus          []*GPU
	forbidden     map[int]error
	kernelLogErr  error
	kernelLogRead bool

	// kernelMu guards waiting and each GPU's slot. It comes before every other lock.
	kernelMu sync.Mutex
	waiting  []waitingXid
}

// New returns a store with no GPU, whose driver is not up yet.
func New(options Options) *Store {
	if options.NewJournal == nil {
		options.NewJournal = func(*Store) Journal { return noJournal{} }
	}
	if options.NewWatcher == nil {
		options.NewWatcher = func() Watcher { return noWatcher{} }
	}
	for reading := range gpu.NumReadings {
		if reading.Info().Title != "" {
			options.watched = append(options.watched, reading)
		}
	}
	return &Store{
		options: options, source: options.Source, ready: make(chan struct{}), power: aggregate.NewNodePower(options.kept()), forbidden: map[int]error{},
		driverErr: &gpu.Fault{What: "the driver has not answered yet", Class: gpu.ErrSilent},
	}
}

// Clock returns the store's time.
func (s *Store) Clock() gpu.Clock { return s.options.Clock }

// Source returns where the samples come from.
func (s *Store) Source() gpu.Source {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.source
}

// Devices returns which GPUs the user asked for.
func (s *Store) Devices() gpu.Selection { return s.options.Devices }

// Ready is closed once the first attempt to find GPUs has ended.
func (s *Store) Ready() <-chan struct{} { return s.ready }

// SetReady closes Ready.
func (s *Store) SetReady() {
	if !s.isReady.Swap(true) {
		close(s.ready)
	}
}

// SetDriver records why the source does not work, or nil if it does.
func (s *Store) SetDriver(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.driverErr = err
}

// SetForbidden records why this process may not use the GPU at that index, or
// nil if it may.
func (s *Store) SetForbidden(index int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.forbidden, index)
	if err != nil {
		s.forbidden[index] = err
	}
}

// Add returns a new GPU, which snapshots show from its first sample or fault
// on. The caller ensures that no two share both index and UUID.
func (s *Store) Add(identity gpu.Identity) *GPU {
	g := newGPU(s, identity)
	if s.options.Keeper != nil {
		for _, other := range s.GPUs() {
			if d := other.Description(); d.Remembered && d.UUID == identity.UUID {
				s.Remove(other)
			}
		}
		s.options.Keeper.Added(g)
	}
	s.power.Join(g.aggregator)
	defer g.SetIdentity(identity) // once it is listed, so that no line of the kernel log falls between
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gpus = append(s.gpus, g)
	return g
}

// Remove forgets a GPU.
func (s *Store) Remove(g *GPU) {
	s.power.Leave(g.aggregator)
	g.journal.Remove(s.options.Clock.Now())
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gpus = slices.DeleteFunc(s.gpus, func(other *GPU) bool { return other == g })
}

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
	// Span is that of the store's options, or else the one that was Chosen with SnapshotOf.
	Span   Span
	Chosen bool
	// DriverErr says why the source does not work, and is nil if it does.
	DriverErr error
	// GPUs are in order of index.
	GPUs []State
	// Forbidden has the indexes of the GPUs that this process may not use.
	// They are not among GPUs.
	Forbidden []int
	Power     NodePower
	// KernelLogErr says why the kernel log is not being read, if it should be.
	KernelLogErr  error
	KernelLogRead bool
	// Kept is zero without a Keeper.
	Kept Kept
	// ExpectGPUs is as in Options.
	ExpectGPUs int
}

// NodePower describes the sum of power over the node's GPUs at each instant.
type NodePower struct {
	Run, Window aggregate.NodePowerSummary
	Rhythms     []aggregate.Rhythm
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
	if n.Kept.Since.IsZero() {
		return 0
	}
	return min(n.Kept.Since.Sub(n.Origin), 0)
}

// Has reports whether the node has the GPU of that name.
func (n *Node) Has(name gpu.Name) bool {
	return slices.ContainsFunc(n.GPUs, func(s State) bool { return name.Matches(s.Identity) })
}

// Snapshot copies the state of every GPU. It changes nothing.
func (s *Store) Snapshot(window time.Duration, timeline Timeline) Node {
	return s.SnapshotAt(s.options.Clock.Now(), window, timeline)
}

// SnapshotAt is Snapshot for a source that stopped at now.
func (s *Store) SnapshotAt(now, window time.Duration, timeline Timeline) Node {
	return s.snapshot(Node{Now: s.options.Span.end(now), Span: s.options.Span}, window, timeline)
}

// SnapshotOf is Snapshot with a span in place of the window. See [aggregate.Aggregator.Between].
func (s *Store) SnapshotOf(span Span, timeline Timeline) Node {
	return s.snapshot(Node{Now: s.options.Clock.Now(), Span: span, Chosen: true}, 0, timeline)
}

func (s *Store) snapshot(node Node, window time.Duration, timeline Timeline) Node {
	node.Source, node.Origin = s.Source(), s.options.Clock.Origin()
	if s.options.Keeper != nil {
		node.Kept = s.options.Keeper.Remembers()
	}
	s.mu.Lock()
	node.KernelLogErr, node.KernelLogRead, node.ExpectGPUs = s.kernelLogErr, s.kernelLogRead, s.options.ExpectGPUs
	node.DriverErr, node.Forbidden = s.driverErr, slices.Sorted(maps.Keys(s.forbidden))
	if node.DriverErr == nil && len(s.gpus) == 0 && len(node.Forbidden) > 0 {
		node.DriverErr = s.forbidden[node.Forbidden[0]]
	}
	gpus := slices.Clone(s.gpus)
	s.mu.Unlock()

	node.GPUs = make([]State, 0, len(gpus))
	for _, g := range gpus {
		if state, shown := g.state(&node, window, timeline); shown {
			node.GPUs = append(node.GPUs, state)
		}
	}
	slices.SortStableFunc(node.GPUs, func(a, b State) int { return cmp.Compare(a.Index, b.Index) })
	node.Power = s.nodePower(&node, window, timeline)
	return node
}

func (s *Store) nodePower(node *Node, window time.Duration, timeline Timeline) (power NodePower) {
	if !s.isReady.Load() {
		return power // a GPU may yet be found, so the sum may be too low
	}
	now := node.Now
	power.Rhythms = s.power.Rhythms(now)
	if node.Chosen {
		power.Window, power.Timeline = s.power.Between(node.Span.From, node.Span.end(now), now)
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
