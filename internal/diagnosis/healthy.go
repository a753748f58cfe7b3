package diagnosis

import (
	"math"
	"slices"
	"time"
)

const (
	// usualSeconds is how many seconds the usual speed is the median of. A
	// median is not moved by the few seconds in which a fault comes and goes.
	usualSeconds = 31
	// sameLoadRatio is how far the power and the utilisation of one load can rise by chance, or because the chip is hotter.
	sameLoadRatio = 1.1
)

// effort is how hard the GPU worked in a second. A reading that is not known is NaN, so it makes no load lighter.
type effort struct {
	// clock is a share of the reference, and utilization is from 0 to 1.
	clock, utilization float64
	peakWatts          float64
}

// effortAt returns the effort of this second, for the part of it that ran at that clock.
func (j *Judge) effortAt(clock float64) effort {
	now := effort{clock: clock, utilization: math.NaN(), peakWatts: math.NaN()}
	if j.load.known {
		now.utilization = j.load.share
	}
	if j.load.power.Valid && !j.farOverLimit() {
		now.peakWatts = j.load.power.Max
	}
	// A peak over the limit does not show a heavier load, because the limit takes a moment to act.
	if limit := j.second.Gauges.limit(); now.peakWatts > limit {
		now.peakWatts = limit
	}
	return now
}

// isLighterThan tells that no fault can have turned this effort into the later one. A fault
// does not raise the power, and kernels get longer by no more than the clock falls.
func (e *effort) isLighterThan(later *effort) bool {
	if later.peakWatts > sameLoadRatio*e.peakWatts {
		return true
	}
	slowerClock := min(later.clock, e.clock)
	return later.utilization*slowerClock > sameLoadRatio*e.utilization*e.clock
}

// healthySecond is a second under load and without a fault.
type healthySecond struct {
	effort effort
	// freeClock is what its clock would have been without the power limit.
	freeClock float64
}

// healthySeconds remembers the latest ones in a ring.
type healthySeconds struct {
	ring  [usualSeconds]healthySecond
	count int

	// median is that of the seconds which medianOf marks. Adding a second clears the marks.
	median   usual
	medianOf [usualSeconds]bool
}

func (h *healthySeconds) add(second healthySecond, length time.Duration) {
	for range min(max(length/time.Second, 1), usualSeconds) {
		h.ring[h.count%usualSeconds] = second
		h.count++
	}
	h.medianOf = [usualSeconds]bool{}
}

// usualAt returns the usual speed of a load, and how many seconds that rests on. The seconds
// of a lighter load do not count, because the power limit may take more from a heavier one.
func (h *healthySeconds) usualAt(now effort) (found usual, seconds int) {
	var counts [usualSeconds]bool
	for n := range min(h.count, usualSeconds) {
		if !h.ring[n].effort.isLighterThan(&now) {
			counts[n] = true
			seconds++
		}
	}
	if seconds == 0 {
		return usual{}, 0
	}
	if counts != h.medianOf {
		h.medianOf = counts
		h.findMedian()
	}
	return h.median, seconds
}

func (h *healthySeconds) findMedian() {
	clocks := make([]float64, 0, usualSeconds)
	freeClocks := make([]float64, 0, usualSeconds)
	for n, counts := range h.medianOf {
		if counts {
			clocks = append(clocks, h.ring[n].effort.clock)
			freeClocks = append(freeClocks, h.ring[n].freeClock)
		}
	}
	h.median = usual{clock: median(clocks), freeClock: median(freeClocks), seen: true}
}

// median sorts the values.
func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}
