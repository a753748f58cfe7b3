package store

import (
	"sync"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/history"
)

// Loop describes how a GPU's samples were taken.
type Loop struct {
	// Interval is the present time between samples.
	Interval time.Duration
	// CollectorPeriod is the longest period that the budget gives any group. It
	// is zero while none is slowed.
	CollectorPeriod             time.Duration
	Samples, MissedTicks, Calls uint64
	CallTime                    time.Duration
}

// Period returns the present time between two readings of a group. A log can be
// slower than the group's own period, and so can a slow driver.
func (l *Loop) Period(group gpu.Group) time.Duration {
	return max(group.Period(), l.Interval, l.CollectorPeriod)
}

// GPU is the writable state of one GPU in a Store.
type GPU struct {
	store   *Store
	options *Options
	slot    string
	journal Journal

	mu          sync.Mutex
	description Description
	card        diagnosis.Card
	aggregator  *aggregate.Aggregator
	judging     judging
	history     *history.History
	hasSamples  bool
	shown       bool
	fault       error
	loop        Loop
	groups      [gpu.NumGroups]groupReading
	totals      map[gpu.Key]float64
	counters    map[counterID]counterValue
	xids        map[uint64]Xid
	xidErr      error
	// lastLine is the newest of this boot's kernel lines that the GPU has had. found has the lines that were counted at the start.
	lastLine uint64
	found    []gpu.Xid
	// excused is as in Known. hidden keeps a GPU that is away for a good reason out of snapshots.
	excused, hidden bool
	// counts has the driver's latest value of each counter that a condition can need.
	counts map[gpu.Key]float64
	// used has the kernels' time of each present workload.
	used    map[gpu.Owner]aggregate.Integral
	fastest time.Duration              // the shortest Loop.Interval so far
	seen    [gpu.NumReadings]bool      // those that the GPU has ever given
	sampled [aggregate.NumSignals]bool // the same for signals
	goesOn  bool

	// latest is the latest sample's time, and resumed that of the first after a pause or an outage.
	latest, resumed time.Duration
	// runFrom is the time from which the run's figures count.
	runFrom time.Duration
}

func newGPU(s *Store, identity gpu.Identity) *GPU {
	options := &s.options
	g := &GPU{
		store:       s,
		options:     options,
		journal:     options.NewJournal(s),
		description: Description{Identity: identity},
		aggregator:  aggregate.New(options.kept()),
		judging:     judging{judge: diagnosis.NewJudge()},
		history:     history.New(options.remembered()),
		totals:      map[gpu.Key]float64{},
		counters:    map[counterID]counterValue{},
		xids:        map[uint64]Xid{},
		counts:      map[gpu.Key]float64{},
		runFrom:     options.Span.From,
	}
	g.setIdentity(identity)
	return g
}

// Description returns what the GPU is.
func (g *GPU) Description() Description {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.description
}

// describe changes the description.
func (g *GPU) describe(change func(*Description)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	d := &g.description
	change(d)
	d.ReferenceMHz = g.options.References.For(d.Identity)
	g.card = diagnosis.NewCard(d.Identity, d.ReferenceMHz)
	g.configureAggregator()
	g.journal.Describe(*d)
}

func (g *GPU) configureAggregator() {
	config := g.options.kept()
	config.From = g.runFrom
	config.ReferenceMHz = g.description.ReferenceMHz
	config.AssumeBusy = g.description.AssumeBusy
	g.aggregator.Configure(config)
}

// SetIdentity replaces the identity, except that a GPU keeps its first index.
func (g *GPU) SetIdentity(identity gpu.Identity) {
	g.store.roster.Lock()
	defer g.store.roster.Unlock()
	g.setIdentity(identity)
	g.store.placeInSlot(g, identity.PCIBusID)
}

func (g *GPU) setIdentity(identity gpu.Identity) {
	if !aggregate.SMClock.Plausible(aggregate.Reading{Value: identity.MaxSMClockMHz}) {
		identity.MaxSMClockMHz = 0
	}
	g.describe(func(d *Description) {
		identity.Index = d.Index
		d.Identity = identity.Printable()
	})
}

// AssumeBusy sets Description.AssumeBusy.
func (g *GPU) AssumeBusy() { g.describe(func(d *Description) { d.AssumeBusy = true }) }

// Expect adds to Description.Expected.
func (g *GPU) Expect(groups []gpu.Group) {
	g.describe(func(d *Description) {
		for _, group := range groups {
			d.Expected[group] = true
		}
	})
}

// Add folds in a sample. The Interval and CollectorPeriod of cost replace the
// GPU's, and its other fields are added to the GPU's totals.
func (g *GPU) Add(sample *aggregate.Sample, cost Loop) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.journal.Sample(sample, cost)
	g.fold(sample)
	if g.options.Span.endedBy(sample.At) {
		g.goesOn = g.goesOn || cost.Samples > 0
		return
	}
	g.loop.Interval, g.loop.CollectorPeriod = cost.Interval, cost.CollectorPeriod
	g.noteSample(sample)
	g.shown = true
	if g.fastest == 0 || cost.Interval < g.fastest {
		g.fastest = cost.Interval
	}
	g.excused = g.excused && cost.Samples == 0
	g.loop.Samples += cost.Samples
	g.loop.MissedTicks += cost.MissedTicks
	g.loop.Calls += cost.Calls
	g.loop.CallTime += cost.CallTime
}

// fold judges the seconds before a sample first, so that they know nothing of it.
func (g *GPU) fold(sample *aggregate.Sample) {
	g.aggregator.Advance(sample.At)
	g.judgeEndedSeconds()
	g.aggregator.Add(sample)
	g.hasSamples = true
}

// AddPower folds in entries of the driver's power ring, on the store's clock.
func (g *GPU) AddPower(entries []aggregate.PowerEntry) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.journal.Power(entries)
	g.aggregator.AddPower(entries)
	g.judgeEndedSeconds()
}

// Advance moves the GPU's time on to now without a reading. Readings that have
// expired by then end their episodes.
func (g *GPU) Advance(now time.Duration) {
	sample := &aggregate.Sample{At: now}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.journal.Sample(sample, g.loop)
	g.fold(sample)
	if !g.options.Span.endedBy(now) {
		g.noteSample(sample)
	}
}
