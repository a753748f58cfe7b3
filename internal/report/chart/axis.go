package chart

import (
	"math"
	"strconv"
	"time"
)

// axis is a range with ticks at round values.
type axis struct {
	low, high, step float64
	// shift is added to a value to make a tick round.
	shift float64
	text  func(float64) string
}

// share is the position of a value: 0 at the low end and 1 at the high end.
func (a axis) share(value float64) float64 {
	return min(max((value-a.low)/(a.high-a.low), 0), 1)
}

func (a axis) ticks() []float64 {
	var ticks []float64
	for n := math.Ceil((a.low + a.shift) / a.step); n*a.step-a.shift <= a.high; n++ {
		ticks = append(ticks, n*a.step-a.shift)
	}
	return ticks
}

// roundStep returns the first step that divides length into at most that many parts.
func roundStep(length, parts float64, steps ...float64) float64 {
	for _, step := range steps {
		if length/step <= parts {
			return step
		}
	}
	last := steps[len(steps)-1]
	return last * math.Ceil(length/parts/last)
}

func valueAxis(low, high, parts float64, unit string) axis {
	high = max(high, low+1)
	return axis{
		low: low, high: high, step: roundStep(high-low, parts, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000),
		text: func(value float64) string { return strconv.FormatFloat(math.Abs(value), 'f', 0, 64) + unit },
	}
}

func percentAxis() axis { return valueAxis(0, 100, 2, "%") }

// Span is the time that a chart covers.
type Span struct {
	// Origin is the wall time of zero, or the zero Time if that is not known.
	Origin     time.Time
	Start, End time.Duration
}

// seconds places a moment on the time axis.
func (s Span) seconds(at time.Duration) float64 {
	if s.Origin.IsZero() {
		return (at - s.Start).Seconds()
	}
	return float64(s.Origin.UnixMilli())/1000 + at.Seconds()
}

// axis has ticks at round times of day, if the wall time is known.
func (s Span) axis() axis {
	const minute, hour, day = 60, 3600, 86400
	_, offset := s.Origin.Add(s.Start).Zone()
	a := axis{low: s.seconds(s.Start), high: s.seconds(s.End), shift: float64(offset)}
	a.step = roundStep(a.high-a.low, 6, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, minute, 2*minute, 5*minute, 10*minute, 30*minute, hour, 2*hour, 3*hour, 6*hour, 12*hour, day)
	layout := time.TimeOnly
	switch {
	case a.step >= day:
		layout = "Jan 2"
	case a.high-a.low > day:
		layout = "Jan 2 15:04"
	case a.step >= minute:
		layout = "15:04"
	case a.step < 1:
		layout += ".0"
	}
	a.text = func(seconds float64) string {
		millis := int64(math.Round(1000 * seconds))
		if s.Origin.IsZero() {
			return (time.Duration(millis) * time.Millisecond).String()
		}
		return time.UnixMilli(millis).In(s.Origin.Location()).Format(layout)
	}
	return a
}
