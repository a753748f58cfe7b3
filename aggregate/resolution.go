package aggregate

import (
	"math/bits"
	"time"
)

const (
	// gapBins has two bins to a doubling, from 1 ms to over a minute.
	gapBins = 34
	// slowestSensor is a little over the longest refresh that any driver has. A
	// longer gap only means that the value stayed the same.
	slowestSensor = 1200 * time.Millisecond
	minGaps       = 5
)

// refreshRate estimates how often a source refreshes, from the gaps between
// its changes. A refresh can repeat the value, so gaps are multiples of the
// period, and the shortest common one is the period itself.
type refreshRate struct {
	lastChange time.Duration
	changed    bool
	count      uint64
	bins       [gapBins]struct {
		count uint64
		sum   time.Duration
	}
}

// noteChange records a change of a source that is read at that interval.
func (r *refreshRate) noteChange(at, interval time.Duration) {
	gap := at - r.lastChange
	canBeARefresh := gap >= time.Millisecond && gap <= max(slowestSensor, 2*interval)
	if r.changed && canBeARefresh {
		// The length in bits of a square is twice the logarithm, and much cheaper.
		millis := uint64(min(gap, time.Hour) / time.Millisecond)
		bin := &r.bins[min(bits.Len64(millis*millis), gapBins)-1]
		bin.count++
		bin.sum += gap
		r.count++
	}
	r.lastChange = at
	r.changed = true
}

// period returns the mean of the gaps near the 20th percentile, which a few
// late readings cannot move. It is zero until enough gaps have been seen.
func (r *refreshRate) period() time.Duration {
	if r.count < minGaps {
		return 0
	}
	// middle is the bin in which a fifth of the gaps is reached.
	middle := 0
	seen := r.bins[0].count
	for seen*5 < r.count {
		middle++
		seen += r.bins[middle].count
	}
	var count uint64
	var sum time.Duration
	for _, bin := range r.bins[max(middle-1, 0):min(middle+2, gapBins)] {
		count += bin.count
		sum += bin.sum
	}
	return (sum / time.Duration(count)).Round(time.Millisecond)
}

// resolution is that of the finest source that the signal has. A polled source
// is never finer than its interval, even if it is read unevenly.
func (a *Aggregator) resolution(signal Signal) time.Duration {
	period := a.rates[signal].period()
	if signal == Reasons {
		period = finer(period, a.counterRate.period())
	}
	if period > 0 {
		period = max(period, a.signals[signal].Interval)
	}
	if signal == Power && a.now < a.entriesUntil {
		period = finer(period, a.entryRate.period())
	}
	return period
}

// finer returns the shorter of two periods. Zero means unknown.
func finer(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}
