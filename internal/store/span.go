package store

import (
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// The lengths of State.LastMinutes and State.LastSeconds.
const (
	LongWindow  = aggregate.MaxWindow
	ShortWindow = 30 * time.Second
)

// Span is what happened to a GPU from Start to End. Besides the aggregator's
// totals it has the slow readings as they were at the time. Those are kept in
// steps of five seconds, so they can reach back that much further than Start.
type Span struct {
	Start, End time.Duration
	Totals     aggregate.Totals
	Extremes   aggregate.Extremes
	// Failed is the observed time in which each reading could not be read.
	Failed failures

	periods [numSituations]*Period
}

// In describes the time that the GPU spent in a situation. It may be empty.
func (s *Span) In(situation Situation) *Period {
	if period := s.periods[situation]; period != nil {
		return period
	}
	return &Period{}
}

// Quantity is a reading whose range a Period keeps.
type Quantity uint8

// The quantities.
const (
	Watts Quantity = iota // the highest of each second
	Celsius
	MemoryCelsius
	MarginCelsius
	LimitWatts
	DefaultLimitWatts
	MemoryHertz
	MaxMemoryHertz
	Lanes
	MaxLanes
	Generation
	MaxGeneration
	LinksUp
	LinksDown
	numQuantities

	// firstSteady and the quantities after it rarely change.
	firstSteady = LimitWatts
)

// Period sums up seconds that have a situation in common. They need not be adjacent.
type Period struct {
	sums
	Ranges [numQuantities]aggregate.Range
	failed failures
}

type failures [gpu.NumReadings]time.Duration

type sums struct {
	// Time is observed time. Longest is its longest unbroken part.
	Time, Longest time.Duration
	// Since is when the situation began. It begins again after a break that is
	// longer than LongWindow.
	Since time.Duration

	// Busy is the busy time in which the throttle reasons were known, and Capped
	// the part of it under the power cap.
	Busy, Capped time.Duration
	// ClockLost is in seconds, by cause.
	ClockLost          [aggregate.NumCauses]float64
	BusySMClock, Power aggregate.Integral

	last time.Duration // where the latest second ended
}

// Loss is the share of the clock that a cause took in the period's busy time.
func (p *Period) Loss(cause aggregate.Cause) float64 {
	known := min(p.BusySMClock.Over, p.Busy)
	if known <= 0 {
		return 0
	}
	return p.ClockLost[cause] / known.Seconds()
}

// merge adds a later period.
func (p *Period) merge(later *Period) {
	p.add(&later.sums)
	widenAll(p.Ranges[:], later.Ranges[:])
	p.failed.add(&later.failed)
}

func (f *failures) add(more *failures) {
	for reading, failed := range more {
		f[reading] += failed
	}
}

func (p *sums) add(later *sums) {
	if p.Time == 0 {
		p.Since = later.Since
	}
	p.Time += later.Time
	p.Longest, p.last = max(p.Longest, later.Longest), later.last
	p.Busy += later.Busy
	p.Capped += later.Capped
	for cause, lost := range &later.ClockLost {
		p.ClockLost[cause] += lost
	}
	p.BusySMClock = aggregate.Integral{Sum: p.BusySMClock.Sum + later.BusySMClock.Sum, Over: p.BusySMClock.Over + later.BusySMClock.Over}
	p.Power = aggregate.Integral{Sum: p.Power.Sum + later.Power.Sum, Over: p.Power.Over + later.Power.Over}
}

func widenAll(ranges, others []aggregate.Range) {
	for i := range others {
		if r := &others[i]; r.Valid {
			widen(&ranges[i], r.Min, r.Max)
		}
	}
}

func widen(r *aggregate.Range, low, high float64) {
	if !r.Valid || low < r.Min {
		r.Min = low
	}
	if !r.Valid || high > r.Max {
		r.Max = high
	}
	r.Valid = true
}

// spans returns the whole run and the two windows, which end where the run does.
func (g *GPU) spans(run *aggregate.Summary) (whole, long, short Span) {
	open := g.openSecond()
	whole = Span{Start: run.Start, End: run.End, Totals: run.Totals, Extremes: run.Extremes}
	g.history.fill(&whole, &open, true)
	window := func(length time.Duration) Span {
		s := Span{Start: max(run.End.Truncate(time.Second)-length, run.Start), End: run.End}
		if s.Start == run.Start {
			return whole
		}
		s.Totals, s.Extremes = g.aggregator.WindowTotals(run.End, length)
		g.history.fill(&s, &open, false)
		return s
	}
	return whole, window(LongWindow), window(ShortWindow)
}
