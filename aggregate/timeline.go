package aggregate

import (
	"math"
	"slices"
	"time"
)

// Point summarises one step of a chart's time axis.
type Point struct {
	Start, Width time.Duration
	Extremes
	// ReasonsKnown is the part of Observed in which Throttled could be told.
	Observed, Busy, ReasonsKnown          time.Duration
	Utilization, MeanBusyClock, MeanPower Integral
	Throttled                             [NumThrottleCauses]time.Duration
}

func pointOf(start, width time.Duration, t *Totals, extremes *Extremes) Point {
	return Point{
		Start:         start,
		Width:         width,
		Extremes:      *extremes,
		Observed:      t.Observed,
		Busy:          t.Busy,
		ReasonsKnown:  t.Known[Reasons],
		Throttled:     t.Throttled,
		Utilization:   t.Utilization,
		MeanBusyClock: t.BusySMClock,
		MeanPower:     t.Power,
	}
}

func (p *Point) end() time.Duration { return p.Start + p.Width }

func (p *Point) merge(other *Point) {
	p.Merge(&other.Extremes)
	p.Observed += other.Observed
	p.Busy += other.Busy
	p.ReasonsKnown += other.ReasonsKnown
	p.Utilization.Merge(other.Utilization)
	p.MeanBusyClock.Merge(other.MeanBusyClock)
	p.MeanPower.Merge(other.MeanPower)
	for cause, throttled := range other.Throttled {
		p.Throttled[cause] += throttled
	}
}

const (
	maxPoints       = 640 // about a chart's width in pixels
	firstPointWidth = 25 * time.Millisecond
)

// timeline covers a run of any length in at most maxPoints, by halving its
// resolution whenever it is full.
type timeline struct {
	origin, width time.Duration
	points        []Point
}

func newTimeline(origin time.Duration, detailed bool) timeline {
	if !detailed {
		return timeline{origin: origin, width: math.MaxInt64 - origin}
	}
	return timeline{origin: origin, width: firstPointWidth, points: make([]Point, 0, maxPoints)}
}

// at returns the point that holds now. A later time than any before can
// invalidate the points that were returned earlier.
func (t *timeline) at(now time.Duration) *Point {
	for (now-t.origin)/t.width >= maxPoints {
		t.halve()
	}
	index := int((now - t.origin) / t.width)
	for len(t.points) <= index {
		t.points = append(t.points, Point{Start: t.origin + time.Duration(len(t.points))*t.width, Width: t.width})
	}
	return &t.points[index]
}

func (t *timeline) halve() {
	t.width *= 2
	for i := 0; i < len(t.points); i += 2 {
		merged := t.points[i]
		if i+1 < len(t.points) {
			merged.merge(&t.points[i+1])
		}
		merged.Width = t.width
		t.points[i/2] = merged
	}
	t.points = t.points[:(len(t.points)+1)/2]
}

// RunTimeline returns the whole run in a few hundred points at most.
func (a *Aggregator) RunTimeline() []Point { return slices.Clone(a.timeline.points) }

// WindowTimeline returns a point for each second of the window that has one.
func (a *Aggregator) WindowTimeline(now, window time.Duration) []Point {
	now = max(now, a.now)
	return a.ring.points(windowStart(now, window), now)
}

// TimelineBetween returns a point for each second of a time that is [InWindow].
func (a *Aggregator) TimelineBetween(from, to time.Duration) []Point {
	return a.ring.points(max(from, 0).Truncate(time.Second), to)
}
