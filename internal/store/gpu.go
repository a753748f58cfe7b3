package store

import (
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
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

// period returns the present time between two readings of a group. A log can be
// slower than the group's own period, and so can a slow driver.
func (l *Loop) period(group gpu.Group) time.Duration {
	return max(group.Period(), l.Interval, l.CollectorPeriod)
}

// Xid is the record of one Xid code.
type Xid struct {
	Count uint64
	// First and Last are on the store's clock.
	First, Last time.Duration
}

// Outage is a period in which a GPU was down. It ends when the GPU answers again.
type Outage struct {
	Cause      error
	Start, End time.Duration
}

// maxOutages is how many outages are kept.
const maxOutages = 16

// withRoom makes room for one more outage. It drops the shortest delayed call,
// or else the oldest outage, so that harmless delays cannot push out a real loss.
func withRoom(outages []Outage) []Outage {
	if len(outages) < maxOutages {
		return outages
	}
	drop, shortest := 0, time.Duration(math.MaxInt64)
	for i, outage := range outages {
		if length := outage.End - outage.Start; errors.Is(outage.Cause, gpu.ErrSilent) && length < shortest {
			drop, shortest = i, length
		}
	}
	return slices.Delete(outages, drop, drop+1)
}

// maxXidCodes bounds the number of series that a faulty driver can create. A
// real fault brings only a few codes. Those of the Xid table are always kept.
const maxXidCodes = 64

// GPU is the writable state of one GPU in a Store.
type GPU struct {
	options *Options
	// writing is held, before mu, across a write and its call to the journal.
	writing sync.Mutex

	mu          sync.Mutex
	identity    gpu.Identity
	assumeBusy  bool
	aggregator  *aggregate.Aggregator
	shown       bool
	fault       error
	faultAt     time.Duration
	outages     []Outage
	loop        Loop
	groups      [gpu.NumGroups]groupReading
	totals      map[gpu.Key]float64
	counters    map[counterID]counterValue
	xids        map[uint64]Xid
	xidsFailing bool
	fastest     time.Duration         // the shortest Loop.Interval so far
	seen        [gpu.NumReadings]bool // those that the GPU has ever given
	expected    [gpu.NumGroups]bool
	history     history
}

type groupReading struct {
	gpu.Telemetry // gauges only
	read, ok      bool
	// described is set once a reading has shown which of the group's stats this GPU has.
	described bool
	// given has the readings that came with the latest read, including counters.
	given [gpu.NumReadings]bool
	// observed is the GPU's observed time when the reading was taken.
	observed time.Duration
	// load is the GPU's load when the reading was taken.
	load load
}

func newGPU(options *Options, identity gpu.Identity) *GPU {
	g := &GPU{
		options:    options,
		identity:   identity,
		aggregator: aggregate.New(options.kept()),
		totals:     map[gpu.Key]float64{},
		counters:   map[counterID]counterValue{},
		xids:       map[uint64]Xid{},
	}
	g.SetIdentity(identity)
	return g
}

// SetIdentity replaces the identity, except that a GPU keeps its first index.
func (g *GPU) SetIdentity(identity gpu.Identity) {
	g.mu.Lock()
	defer g.mu.Unlock()
	identity.Index = g.identity.Index
	if !aggregate.SMClock.Plausible(aggregate.Reading{Value: identity.MaxSMClockMHz}) {
		identity.MaxSMClockMHz = 0
	}
	g.identity = identity.Printable()
	g.configure()
}

// AssumeBusy is for a log that has clocks but nothing that tells busy from idle.
func (g *GPU) AssumeBusy() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.assumeBusy = true
	g.configure()
}

func (g *GPU) configure() {
	config := g.options.kept()
	config.ReferenceMHz, config.AssumeBusy = g.options.References.For(g.identity), g.assumeBusy
	g.aggregator.Configure(config)
}

// Add folds in a sample. The Interval and CollectorPeriod of cost replace the
// GPU's, and its other fields are added to the GPU's totals.
func (g *GPU) Add(sample *aggregate.Sample, cost Loop) {
	g.writing.Lock()
	defer g.writing.Unlock()
	defer g.options.Journal.Sample(g, sample)
	g.mu.Lock()
	g.loop.Interval, g.loop.CollectorPeriod = cost.Interval, cost.CollectorPeriod
	g.aggregator.Add(sample)
	g.advanceHistory(sample.At)
	g.history.noteSample(sample)
	g.shown = true
	if g.fastest == 0 || cost.Interval < g.fastest {
		g.fastest = cost.Interval
	}
	g.loop.Samples += cost.Samples
	g.loop.MissedTicks += cost.MissedTicks
	g.loop.Calls += cost.Calls
	g.loop.CallTime += cost.CallTime
	g.mu.Unlock()
}

// AddPower folds in entries of the driver's power ring, on the store's clock.
func (g *GPU) AddPower(entries []aggregate.PowerEntry) {
	g.writing.Lock()
	defer g.writing.Unlock()
	defer g.options.Journal.Power(g, entries)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.aggregator.AddPower(entries)
	for _, entry := range entries {
		g.history.notePower(entry.Watts)
	}
}

// Advance moves the GPU's time on to now without a reading. Readings that have
// expired by then end their episodes.
func (g *GPU) Advance(now time.Duration) {
	sample := &aggregate.Sample{At: now}
	g.writing.Lock()
	defer g.writing.Unlock()
	defer g.options.Journal.Sample(g, sample)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.aggregator.Add(sample)
	g.advanceHistory(now)
}

// SetFault marks the GPU as down, or with nil as no longer down.
func (g *GPU) SetFault(err error) {
	now := g.options.Clock.Now()
	g.writing.Lock()
	defer g.writing.Unlock()
	defer g.options.Journal.Fault(g, now, err)
	g.mu.Lock()
	defer g.mu.Unlock()
	if err == nil && g.fault != nil {
		g.outages = append(withRoom(g.outages), Outage{Cause: g.fault, Start: g.faultAt, End: now})
	}
	if err != nil && g.fault == nil {
		g.faultAt = now
		// Readings from before the fault must not be served once the GPU is back.
		for group := range g.groups {
			reading := &g.groups[group]
			reading.Telemetry, reading.ok, reading.given = gpu.Telemetry{}, false, [gpu.NumReadings]bool{}
		}
	}
	g.fault = err
	g.shown = g.shown || err != nil
}

// Expect says which groups will be read. Their stats count as failing until
// then, so that a first read that hangs does not look like a card that lacks them.
func (g *GPU) Expect(groups []gpu.Group) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, group := range groups {
		g.expected[group] = true
	}
}

// Record stores a reading of a group. A non-nil err means that it is incomplete.
func (g *GPU) Record(group gpu.Group, telemetry gpu.Telemetry, err error) {
	now := g.options.Clock.Now()
	g.writing.Lock()
	defer g.writing.Unlock()
	defer g.options.Journal.Group(g, now, group, telemetry, err)
	g.mu.Lock()
	defer g.mu.Unlock()
	reading := groupReading{
		Telemetry: gpu.Telemetry{Instances: telemetry.Instances, Workloads: telemetry.Workloads},
		read:      true, ok: err == nil, described: err == nil || g.groups[group].described,
		observed: g.history.before.observed, load: g.presentLoad(),
	}
	for _, m := range telemetry.Measures {
		info, failed := m.Reading.Info(), math.IsNaN(m.Value)
		switch {
		case failed:
			reading.described = true
		case !info.Plausible(m.Value):
			continue
		case info.Kind == gpu.Counter:
			g.totals[m.Key] += g.counterGain(m, now)
		case info.Kind == gpu.Share:
			g.totals[m.Key] += min(m.Value, 1) * m.Over.Seconds()
		default:
			reading.Measures = append(reading.Measures, m)
		}
		if info.Deciding == "" || m.Label == info.Deciding {
			g.seen[m.Reading] = true
			reading.given[m.Reading] = reading.given[m.Reading] || !failed
		}
	}
	g.groups[group] = reading
}

// fresh tells whether a group's reading is recent. Its age counts only observed
// time, so that a pause of this process does not make it stale.
func (g *GPU) fresh(group gpu.Group) bool {
	return g.history.before.observed-g.groups[group].observed <= 3*g.loop.period(group)
}

// CountXid records one Xid error.
func (g *GPU) CountXid(code uint64) {
	now := g.options.Clock.Now()
	g.writing.Lock()
	defer g.writing.Unlock()
	defer g.options.Journal.Xid(g, now, code)
	g.mu.Lock()
	defer g.mu.Unlock()
	switch xid, known := g.xids[code]; {
	case known:
		g.xids[code] = Xid{Count: xid.Count + 1, First: xid.First, Last: now}
	case len(g.xids) < maxXidCodes || slices.ContainsFunc(criteria.Get().Xids, func(c criteria.Code) bool { return c.Code == code }):
		g.xids[code] = Xid{Count: 1, First: now, Last: now}
	}
}

// SetXidError records why Xid errors cannot be read, or nil if they can.
func (g *GPU) SetXidError(err error) {
	g.writing.Lock()
	defer g.writing.Unlock()
	defer g.options.Journal.XidError(g, g.options.Clock.Now(), err)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.xidsFailing = err != nil && !errors.Is(err, gpu.ErrUnsupported)
}

// Identity returns the GPU's identity.
func (g *GPU) Identity() gpu.Identity {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.identity
}

// AssumesBusy tells whether AssumeBusy was called.
func (g *GPU) AssumesBusy() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.assumeBusy
}

// Expected tells which groups were given to Expect.
func (g *GPU) Expected() [gpu.NumGroups]bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.expected
}

// CollectorPeriod returns the present Loop.CollectorPeriod.
func (g *GPU) CollectorPeriod() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.loop.CollectorPeriod
}

// Interval returns the present time between samples.
func (g *GPU) Interval() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.loop.Interval
}

// ReferenceMHz returns the clock against which loss is counted, or zero.
func (g *GPU) ReferenceMHz() float64 { return g.options.References.For(g.Identity()) }

// Latest returns the last recorded value of a stat, however old it is.
func (g *GPU) Latest(key gpu.Key) (float64, bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for group := range g.groups {
		for _, m := range g.groups[group].Measures {
			if m.Key == key {
				return m.Value, true
			}
		}
	}
	total, ok := g.totals[key]
	return total, ok
}
