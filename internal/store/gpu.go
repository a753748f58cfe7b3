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
	CollectorPeriod time.Duration

	// These are totals. Calls and CallTime count the driver calls that samples made.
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
	journal Journal
	// slot is the GPU's place on the bus, or empty until that is known. The store's roster guards it.
	slot string

	// mu guards all the fields below.
	mu          sync.Mutex
	description Description
	card        diagnosis.Card

	// Samples pass through these three, in this order.
	aggregator *aggregate.Aggregator
	judging    judging
	history    *history.History
	// runFrom is the time from which the run's figures count.
	runFrom time.Duration

	// fault says why the GPU is down, and is nil while it answers.
	fault error
	// shown is set by the first sample or fault. Snapshots leave the GPU out before that.
	shown bool
	// hidden keeps a GPU that is away for a good reason out of snapshots.
	hidden bool
	// excused is as in Known, and goesOn is as in GPUSnapshot.
	excused, goesOn bool

	loop       Loop
	hasSamples bool
	// fastestInterval is the shortest Loop.Interval so far.
	fastestInterval time.Duration
	latestSampleAt  time.Duration
	// resumedAt is the time of the first sample after a pause or an outage.
	resumedAt time.Duration
	// everSampled and everGiven have the signals and the slow readings that the GPU has given at any time.
	everSampled [aggregate.NumSignals]bool
	everGiven   [gpu.NumReadings]bool

	// groups has the latest reading of each group.
	groups [gpu.NumGroups]groupReading
	// totals are the counters that we serve. They never fall, even when the driver's counters do.
	totals map[gpu.Key]float64
	// counters has the latest value of each part of each of the driver's counters.
	counters map[counterID]counterValue
	// driverCounts has the driver's latest value of each counter that a condition can need.
	driverCounts map[gpu.Key]float64
	// kernelTime has the time in which the kernels of each present workload ran.
	kernelTime map[gpu.Owner]aggregate.Integral

	xids map[uint64]Xid
	// xidErr says why Xid events cannot be read.
	xidErr error
	// lastLine is the newest of this boot's kernel lines that the GPU has had.
	lastLine uint64
	// foundXids were in the kernel log at the start, and were counted before the state file was read.
	foundXids []gpu.Xid
}

func newGPU(s *Store, identity gpu.Identity) *GPU {
	options := &s.options
	g := &GPU{
		store:        s,
		options:      options,
		journal:      options.NewJournal(s),
		description:  Description{Identity: identity},
		aggregator:   aggregate.New(options.aggregateConfig()),
		judging:      judging{judge: diagnosis.NewJudge()},
		history:      history.New(options.historyOptions()),
		totals:       map[gpu.Key]float64{},
		counters:     map[counterID]counterValue{},
		xids:         map[uint64]Xid{},
		driverCounts: map[gpu.Key]float64{},
		runFrom:      options.Span.From,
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

// describe changes the description, and all that follows from it.
func (g *GPU) describe(change func(*Description)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	description := &g.description
	change(description)
	description.ReferenceMHz = g.options.References.For(description.Identity)
	g.card = diagnosis.NewCard(description.Identity, description.ReferenceMHz)
	g.configureAggregator()
	g.journal.Describe(*description)
}

func (g *GPU) configureAggregator() {
	config := g.options.aggregateConfig()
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
	g.loop.Interval = cost.Interval
	g.loop.CollectorPeriod = cost.CollectorPeriod
	g.noteSample(sample)
	g.shown = true
	if g.fastestInterval == 0 || cost.Interval < g.fastestInterval {
		g.fastestInterval = cost.Interval
	}
	if cost.Samples > 0 {
		g.excused = false
	}
	g.loop.Samples += cost.Samples
	g.loop.MissedTicks += cost.MissedTicks
	g.loop.Calls += cost.Calls
	g.loop.CallTime += cost.CallTime
}

// fold adds a sample. It first judges the seconds that ended before the sample, so that the sample cannot affect them.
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
