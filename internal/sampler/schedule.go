package sampler

import (
	"math"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

// period returns how often a signal is read while calls are quick: a whole
// number of ticks, and not much faster than any driver refreshes it.
func (c *Config) period(signal aggregate.Signal) time.Duration {
	if c.AllSignalsEachTick {
		return c.Interval
	}
	return max(c.Interval, signal.Info().Period.Truncate(c.Interval))
}

// schedule numbers the deadlines of a loop. It depends only on the
// interval and the stretch, so loops with the same stretch wake together.
type schedule struct {
	tick    time.Duration
	stretch int64
}

// drift makes a stretched loop wait one tick more now and then. An exact 50 ms
// would meet a 70 ms burst that comes once a second either always once or
// always twice, and report 5% or 10% for ever. An irrational step meets every
// phase of any periodic load equally often.
const drift = 1 / (12 * math.Sqrt2)

func (s schedule) interval() time.Duration { return s.tick * time.Duration(s.stretch) }

func (s schedule) step() float64 {
	if s.stretch == 1 {
		return 1
	}
	return float64(s.stretch) + drift
}

func (s schedule) deadline(slot int64) time.Duration {
	return time.Duration(float64(slot)*s.step()) * s.tick
}

// after returns the first slot whose deadline is later than now.
func (s schedule) after(now time.Duration) int64 {
	slot := int64(float64(now/s.tick) / s.step())
	for s.deadline(slot) <= now {
		slot++
	}
	return slot
}
