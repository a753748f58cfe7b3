package history

import (
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

const (
	// Day is how long each minute is kept.
	Day = 24 * time.Hour
	// recentTime is how long each second is kept. It reaches back to a whole minute before the longest window.
	recentTime = aggregate.MaxWindow + time.Minute
)

// day has the sums of the last few minutes' seconds, and of a day's minutes.
type day struct {
	seconds, minutes series
	// minute is the one in progress.
	minute Sum
}

func newDay() *day { return &day{seconds: newSeries(recentTime), minutes: newSeries(Day)} }

func (d *day) add(second *Sum) {
	d.seconds.add(second)
	// A gap in a log can be years long.
	from := max(second.Start, (second.End - Day).Truncate(time.Minute))
	if from > second.Start {
		d.minute = Sum{}
	}
	for from < second.End {
		until := from.Truncate(time.Minute) + time.Minute
		d.minute.addBetween(second, from, until)
		if d.minute.End == until {
			d.minutes.add(&d.minute)
			d.minute = Sum{}
		}
		from = until
	}
}

func ceilMinute(at time.Duration) time.Duration {
	return (at + time.Minute - 1).Truncate(time.Minute)
}

// widen moves each end of a span outwards to a whole minute, if the seconds of its minute are no longer kept.
func (d *day) widen(from, until time.Duration) (time.Duration, time.Duration) {
	firstSecond, _ := d.seconds.covered()
	firstMinute, _ := d.minutes.covered()
	hasSeconds := func(at time.Duration) bool { return max(at.Truncate(time.Minute), firstMinute) >= firstSecond }
	if !hasSeconds(from) {
		from = from.Truncate(time.Minute)
	}
	if !hasSeconds(until) {
		until = ceilMinute(until)
	}
	return from, until
}

// sum adds up the time between two bounds: whole minutes from the minutes, and the rest from the seconds.
func (d *day) sum(from, until time.Duration) (sum Sum) {
	addFrom := func(s *series, from, until time.Duration) {
		s.each(from, until, func(next *Sum) { sum.addBetween(next, from, until) })
	}
	_, minutesEnd := d.minutes.covered()
	wholeFrom := ceilMinute(from)
	wholeUntil := min(until.Truncate(time.Minute), minutesEnd)
	if wholeFrom >= wholeUntil {
		addFrom(&d.seconds, from, until)
		return sum
	}
	addFrom(&d.seconds, from, wholeFrom)
	addFrom(&d.minutes, wholeFrom, wholeUntil)
	addFrom(&d.seconds, wholeUntil, until)
	return sum
}

// timeline returns a point for each minute, or for each few minutes of a long time.
func (d *day) timeline(from, until time.Duration) (points []aggregate.Point) {
	const maxPoints = 640 // about a chart's width in pixels
	width := max(ceilMinute((until-from)/maxPoints), time.Minute)
	for start := from.Truncate(time.Minute); start < until; start += width {
		sum := d.sum(start, min(start+width, until))
		sum.Start = start
		sum.End = start + width
		points = append(points, sum.point())
	}
	return points
}
