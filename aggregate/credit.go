package aggregate

import (
	"iter"
	"math/bits"
	"time"
)

// credit adds d, in which nothing changes, to the current second and point.
// The time is charged to cause, which also depends on the driver's counters. The
// lost clock is charged by the bits, because they were read together with the clock.
func (a *Aggregator) credit(d time.Duration, cause Cause) {
	totals := &a.current.totals
	totals.Observed += d
	a.point.Observed += d
	for signal := range NumSignals {
		if a.valid.has(signal) {
			totals.Known[signal] += d
		}
	}

	if a.valid.has(Reasons) {
		a.point.ReasonsKnown += d
	}
	if cause < NumThrottleCauses {
		totals.Throttled[cause] += d
		a.point.Throttled[cause] += d
	}
	a.throttling.pass(a.now+d, d, a.mask, totals)
	for reason := range setBits(a.mask & knownReasonBits) {
		totals.ByReason[reason] += d
	}
	if a.load == loadBusy {
		totals.Busy += d
		a.point.Busy += d
		totals.BusyByCause[cause] += d
	}

	if a.valid.has(SMClock) {
		a.creditClock(d)
	}
	if a.valid.has(Power) && a.now >= a.entriesUntil {
		a.creditPower(a.current, a.point, a.now, a.now+d, a.powerAt)
	}
	if a.valid.has(Temperature) {
		a.temperature.add(a.temperatureAt, uint64(d/time.Millisecond))
	}
	if a.knowsUtilization() {
		totals.Utilization.add(a.signals[Utilization].Value, d)
		a.point.Utilization.add(a.signals[Utilization].Value, d)
	}
	if a.valid.has(SMActivity) {
		totals.SMActivity.add(a.signals[SMActivity].Value, d)
	}

	// Readings that reach into a new second or point belong to it too.
	if a.now == a.current.start || a.now == a.point.Start {
		a.noteExtremes()
	}
}

// setBits yields the position of each bit that is set. Usually there is one or none.
func setBits(mask uint64) iter.Seq[int] {
	return func(yield func(int) bool) {
		for mask != 0 {
			lowest := bits.TrailingZeros64(mask)
			if !yield(lowest) {
				return
			}
			mask &^= 1 << lowest
		}
	}
}

func (a *Aggregator) creditClock(d time.Duration) {
	totals := &a.current.totals
	mhz := a.signals[SMClock].Value
	// depth is the share of the reference clock that is missing.
	depth := 0.0
	if mhz < a.config.ReferenceMHz {
		depth = 1 - mhz/a.config.ReferenceMHz
	}
	lost := depth * seconds(d)

	if a.load == loadBusy {
		totals.BusySMClock.add(mhz, d)
		a.point.MeanBusyClock.add(mhz, d)
		totals.ClockLost[a.cause] += lost
		totals.ClockKnown[a.cause] += d
		if a.cause < NumThrottleCauses {
			a.throttling.causes[a.cause].episode.ClockLost += lost
		}
		a.clock.add(a.clockAt, uint64(d/time.Millisecond))
		bin := int(mhz) / ClockBinMHz
		a.current.clock.add(uint16(bin), d)
		a.runBusyByClock[bin] += d
	}

	if a.knowsUtilization() {
		totals.Work += a.signals[Utilization].Value / 100 * seconds(d)
		// Utilisation comes late, so the start of a burst is not yet busy. A
		// GPU that only rests at a low clock reports no cause.
		slowed := a.cause <= Setting && !ReasonIdle.isIn(a.mask)
		if slowed {
			a.work.slowed.add(lost, depth)
		}
		if slowed || a.load == loadBusy {
			a.work.all.add(lost, depth)
		}
		totals.WorkClockLost = a.work.estimate(totals.Work)
	}
}

// noteExtremes widens the current second, the current point and the running episodes to cover the valid readings.
func (a *Aggregator) noteExtremes() {
	a.current.extremes.PowerLimit.Merge(a.powerLimit)
	for _, extremes := range [...]*Extremes{&a.current.extremes, &a.point.Extremes} {
		a.includeReadings(&extremes.SMClock, &extremes.Power, &extremes.Temperature)
		if a.load == loadBusy && a.valid.has(SMClock) {
			extremes.BusySMClock.include(a.signals[SMClock].Value)
		}
	}
	for tracker := range a.throttling.awakeTrackers() {
		if tracker.bit {
			a.includeReadings(&tracker.episode.SMClock, &tracker.episode.Power, &tracker.episode.Temperature)
		}
	}
}

func (a *Aggregator) includeReadings(clock, power, temperature *Range) {
	if a.valid.has(SMClock) {
		clock.include(a.signals[SMClock].Value)
	}
	if a.valid.has(Power) {
		power.include(a.signals[Power].Value)
	}
	if a.valid.has(Temperature) {
		temperature.include(a.signals[Temperature].Value)
	}
}
