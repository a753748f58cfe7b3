package sampler

import (
	"math"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

// signalPeriod returns how often a signal is read while calls are quick: a whole
// number of ticks, and not much faster than any driver refreshes it.
func (c *Config) signalPeriod(signal aggregate.Signal) time.Duration {
	if c.AllSignalsEachTick {
		return c.Interval
	}
	return max(c.Interval, signal.Info().Period.Truncate(c.Interval))
}

// schedule gives the deadlines of a fast loop's samples. A slot is the number of
// a deadline. Loops with equal schedules have the same deadlines, so the runtime
// wakes up once for all their timers.
type schedule struct {
	tick           time.Duration
	ticksPerSample int64
}

// drift makes a slowed loop wait one tick more now and then. An exact 50 ms
// would meet a 70 ms burst that comes once a second either always once or
// always twice, and report 5% or 10% for ever. An irrational step meets every
// phase of any periodic load equally often.
const drift = 1 / (12 * math.Sqrt2)

// interval is the usual time between two samples.
func (s schedule) interval() time.Duration { return s.tick * time.Duration(s.ticksPerSample) }

// ticksPerSlot is the mean number of ticks between two deadlines.
func (s schedule) ticksPerSlot() float64 {
	if s.ticksPerSample == 1 {
		return 1
	}
	return float64(s.ticksPerSample) + drift
}

func (s schedule) deadline(slot int64) time.Duration {
	return time.Duration(float64(slot)*s.ticksPerSlot()) * s.tick
}

// slotAfter returns the first slot whose deadline is later than now.
func (s schedule) slotAfter(now time.Duration) int64 {
	slot := int64(float64(now/s.tick) / s.ticksPerSlot())
	for s.deadline(slot) <= now {
		slot++
	}
	return slot
}

// nearestSlot returns the slot whose deadline is nearest to now.
func (s schedule) nearestSlot(now time.Duration) int64 {
	return s.slotAfter(now+s.interval()/2) - 1
}
