// Package store holds the state and the history of each GPU. Sources write to
// it, and outputs read snapshots of it.
package store

import (
	"errors"
	"log/slog"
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

func (s Span) endedBy(at time.Duration) bool { return s.Until != 0 && at >= s.Until }

// has also accepts a time before zero, such as that of an old kernel line, unless From was chosen.
func (s Span) has(at time.Duration) bool {
	hasBegun := s.From <= 0 || at >= s.From
	return hasBegun && !s.endedBy(at)
}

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
	// Span limits the run. The time before it only teaches what is usual for a GPU, and the time after it is ignored.
	Span Span
	// NewJournal, if set, is called for each GPU.
	NewJournal func(*Store) Journal
	// KeepIncidents is as in history.Options.
	KeepIncidents time.Duration
	// Each channel of Changed gets a value when an incident may have begun or ended. No send waits.
	Changed []chan<- struct{}
	// HasState tells that what the store knows is saved in a state file. A serious Xid then holds until a repair.
	HasState bool
	// PCIDrivers, if set, returns the kernel's driver for each of NVIDIA's GPUs on the bus, by gpu.Slot.
	PCIDrivers func() map[string]string
	// Logger, if set, is told of GPUs that have come or gone.
	Logger *slog.Logger
	// ExpectGPUs is how many GPUs the user says that the node has, or zero.
	ExpectGPUs int

	// watched has the readings that a condition can need.
	watched []gpu.Reading
}

func (o *Options) aggregateConfig() aggregate.Config {
	return aggregate.Config{
		RunTimeline: o.KeepRunTimeline,
		NoWindow:    o.NoWindow,
		KeepSeconds: true,
		From:        o.Span.From,
		Until:       o.Span.Until,
	}
}

func (o *Options) historyOptions() history.Options {
	return history.Options{From: o.Span.From, OnlyRun: o.NoWindow, KeepIncidents: o.KeepIncidents, HoldXids: o.HasState}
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

	// mu guards the fields from here to roster. Those that Node has too mean the same there.
	mu        sync.Mutex
	source    gpu.Source
	driverErr error
	gpus      []*GPU
	// forbidden says, by index, why this process may not use a GPU.
	forbidden     map[int]error
	kernelLogErr  error
	kernelLogRead bool
	kernelNotes   []string
	stateFile     StateFile
	knownGPUs     int
	handedOver    int

	// roster guards which GPUs there are, their slots, and the fields below. It is taken before every other lock.
	roster sync.Mutex
	// waitingLines are the kernel's lines that no GPU has taken yet.
	waitingLines []kernelLine
	// driverLoadedAt is nil if no load of the driver has been seen.
	driverLoadedAt *time.Duration
	// absent has the remembered GPUs that are not among gpus.
	absent []Known
	// searched tells that every GPU which the driver lists has been tried.
	searched bool
	// machineChecked tells that it has been decided whether the state file is of this machine.
	machineChecked bool
	// driverCount is how many GPUs the driver lists, and highestDriverCount the most that it has listed.
	driverCount, highestDriverCount int
	// recognisedAny tells that a remembered GPU has answered.
	recognisedAny bool
}

// New returns a store with no GPU, whose driver is not up yet.
func New(options Options) *Store {
	if options.NewJournal == nil {
		options.NewJournal = func(*Store) Journal { return NoJournal() }
	}
	if options.Logger == nil {
		options.Logger = slog.New(slog.DiscardHandler)
	}
	for reading := range gpu.NumReadings {
		if reading.Info().Title != "" {
			options.watched = append(options.watched, reading)
		}
	}
	return &Store{
		options:   options,
		source:    options.Source,
		ready:     make(chan struct{}),
		power:     aggregate.NewNodePower(options.aggregateConfig()),
		forbidden: map[int]error{},
		stateFile: StateFile{Wanted: options.HasState},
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
	// A driver that was only slow to answer has been there all along.
	wasJustLoaded := err == nil && s.driverErr != nil && !errors.Is(s.driverErr, gpu.ErrSilent)
	s.driverErr = err
	s.mu.Unlock()
	if wasJustLoaded {
		s.AddDriverLoad(0)
	}
}

// AddDriverLoad notes that the driver was loaded so long ago.
func (s *Store) AddDriverLoad(age time.Duration) {
	s.roster.Lock()
	defer s.roster.Unlock()
	at := s.options.Clock.Now() - age
	if s.driverLoadedAt == nil || at > *s.driverLoadedAt {
		s.driverLoadedAt = &at
	}
	for _, g := range s.GPUs() {
		g.noteStart(at)
	}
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
