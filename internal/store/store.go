// Package store holds the state and the history of each GPU. Sources write to
// it, and outputs read snapshots of it.
package store

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/history"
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
	// NoWindow is as in aggregate.Config. Such a store knows only the whole run.
	NoWindow bool
	// Span limits the run. What comes before it is only learnt from, and what comes after it is ignored.
	Span Span
	// NewJournal, if set, is called for each GPU.
	NewJournal func(*Store) Journal
	// KeepIncidents is as in history.Options.
	KeepIncidents time.Duration
	// Changed each get a value when an incident may have begun or ended. No send waits.
	Changed []chan<- struct{}
	// Keeper may be nil. With one, a serious Xid holds until a repair.
	Keeper Keeper
	// ExpectGPUs is how many GPUs the user says that the node has, or zero.
	ExpectGPUs int

	// watched has the readings that a condition can need.
	watched []gpu.Reading
}

// kept says what the aggregators keep besides the run's totals.
func (o *Options) kept() aggregate.Config {
	return aggregate.Config{RunTimeline: o.KeepRunTimeline, NoWindow: o.NoWindow, KeepSeconds: true, From: o.Span.From, Until: o.Span.Until}
}

// remembered says what the histories keep.
func (o *Options) remembered() history.Options {
	return history.Options{From: o.Span.From, OnlyRun: o.NoWindow, KeepIncidents: o.KeepIncidents, HoldXids: o.Keeper != nil}
}

func (o *Options) tellChanged() {
	for _, changed := range o.Changed {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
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
		options.NewJournal = func(*Store) Journal { return NoJournal() }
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
