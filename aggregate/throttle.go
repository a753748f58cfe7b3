package aggregate

import (
	"iter"
	"time"
)

// throttling follows every throttle cause from the reason bits and the
// driver's counters.
type throttling struct {
	// awake has a bit for each cause whose tracker may not be at rest.
	awake          uint64
	hwThermalStart time.Duration
	// sampledAt is when the previous sample came.
	sampledAt time.Duration

	// counters is the reading from which the next gain is measured.
	counters   ThrottleCounters
	countersAt time.Duration

	causes   [NumThrottleCauses]causeTracker
	episodes episodeLog
}

func (t *throttling) init() {
	t.episodes = newEpisodeLog()
	for cause := range NumThrottleCauses {
		t.causes[cause] = causeTracker{cause: cause, log: &t.episodes}
	}
}

// awakeTrackers yields the trackers that time can affect. Usually there is one or none.
func (t *throttling) awakeTrackers() iter.Seq[*causeTracker] {
	return func(yield func(*causeTracker) bool) {
		for cause := range setBits(t.awake) {
			if !yield(&t.causes[cause]) {
				return
			}
		}
	}
}

func (t *throttling) reasonsChanged(now time.Duration, from, to uint64, totals *Totals) {
	for cause, set := range activeCauses(to) {
		t.causes[cause].setBit(t.sampledAt, now, set, totals)
		t.awake |= 1 << cause
	}
	if ReasonHWThermal.isIn(to) && !ReasonHWThermal.isIn(from) {
		t.hwThermalStart = now
	}
}

// reasonsLost ends every episode. The counters cannot be checked without the
// bits, so what they gain meanwhile is not counted.
func (t *throttling) reasonsLost(totals *Totals) {
	t.counters = ThrottleCounters{}
	for cause := range t.causes {
		t.causes[cause].finish(totals)
	}
}

// readCounters passes on what each counter has gained, and reports whether any has.
func (t *throttling) readCounters(now time.Duration, counters *ThrottleCounters, idle bool, totals *Totals) (stepped bool) {
	var gains [NumThrottleCauses]time.Duration
	for reason := range NumReasons {
		total, known := counters.Get(reason)
		last, had := t.counters.Get(reason)
		gain := total - last
		// A small gain adds up until it is large enough for a step.
		isSmall := had && gain >= 0 && gain < time.Millisecond
		if !known || isSmall {
			continue
		}
		cause := CauseOf(reason.Mask())
		if cause >= NumThrottleCauses {
			continue
		}
		if t.causes[cause].trust == missing {
			t.causes[cause].trust = untried
		}
		t.counters.Set(reason, total)
		if had {
			// The two thermal counters can run at the same time.
			gains[cause] = max(gains[cause], gain)
		}
	}

	for cause := range NumThrottleCauses {
		tracker := &t.causes[cause]
		tracker.readGap = min(now-t.countersAt, maxReadGap)
		// The power cap's counter is known to grow on some idle GPUs.
		isSpurious := cause == PowerCap && idle && !tracker.episode.Running
		if gains[cause] > 0 && !isSpurious {
			tracker.step(now, gains[cause], totals)
			t.awake |= 1 << cause
			stepped = true
		}
	}
	t.countersAt = now
	return stepped
}

func (t *throttling) settle(now time.Duration, totals *Totals) {
	for tracker := range t.awakeTrackers() {
		tracker.settle(now, totals)
		if tracker.atRest() {
			t.awake &^= 1 << tracker.cause
		}
	}
	t.sampledAt = now
}

// charged returns the cause to charge time to, and the longest time for which
// that is true. byBits is the cause that mask gives.
func (t *throttling) charged(byBits Cause, mask uint64) (cause Cause, lasts time.Duration) {
	cause = byBits
	lasts = forever
	if byBits < NumThrottleCauses {
		// For a throttle cause, its tracker decides, and not its bit.
		cause = CauseOf(mask &^ throttleBits)
	}
	for tracker := range t.awakeTrackers() {
		if left := tracker.activeFor(); left > 0 {
			cause = min(cause, tracker.cause)
			lasts = min(lasts, left)
		}
	}
	return cause, lasts
}

// pass moves time on by d, up to now.
func (t *throttling) pass(now, d time.Duration, mask uint64, totals *Totals) {
	for tracker := range t.awakeTrackers() {
		tracker.pass(d, totals)
	}
	if ReasonHWThermal.isIn(mask) {
		totals.LongestHWThermal = max(totals.LongestHWThermal, now-t.hwThermalStart)
	}
}

// running returns the episodes that have not ended.
func (t *throttling) running() []Episode {
	var episodes []Episode
	for cause := range t.causes {
		if tracker := &t.causes[cause]; tracker.episode.Running {
			episodes = append(episodes, tracker.summary())
		}
	}
	return episodes
}
