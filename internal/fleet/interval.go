package fleet

import (
	"slices"
	"time"
)

// interval is an unbroken time with a problem.
type interval struct{ from, until time.Time }

func instant(at time.Time) interval { return interval{from: at, until: at} }

// goesOnIn is true if next begins in the interval, or at most gap after it, and does not end before it.
func (i interval) goesOnIn(next interval, gap time.Duration) bool {
	isLater := !next.from.Before(i.from) && !next.until.Before(i.until)
	return isLater && next.from.Sub(i.until) <= gap
}

// joined sorts the intervals, and makes one of those that are at most gap apart.
func joined(intervals []interval, gap time.Duration) []interval {
	byStart := func(a, b interval) int { return a.from.Compare(b.from) }
	var whole []interval
	for _, next := range slices.SortedFunc(slices.Values(intervals), byStart) {
		last := len(whole) - 1
		if last < 0 || next.from.Sub(whole[last].until) > gap {
			whole = append(whole, next)
		} else if next.until.After(whole[last].until) {
			whole[last].until = next.until
		}
	}
	return whole
}

func secondsOf(intervals []interval) float64 {
	seconds := 0.0
	for _, each := range intervals {
		seconds += each.until.Sub(each.from).Seconds()
	}
	return seconds
}
