package demo

import (
	"math"
	"math/rand/v2"
	"time"
)

// noise gives values that look random, but depend only on a seed and the time. So
// every loop that asks about one instant gets the same answer, in any order.
type noise struct {
	seed uint64
	at   time.Duration
}

// between returns a value from low to high that holds for one period.
func (n noise) between(low, high float64, period time.Duration) float64 {
	// The range is part of the seed, so that values with different ranges do not move together.
	// The odd multiplier spreads the numbers of neighbouring periods apart.
	const spread = 0x9e3779b97f4a7c15
	var source rand.PCG
	source.Seed(n.seed^math.Float64bits(low+high), uint64(n.at/period)*spread)
	// A float64 holds 53 bits.
	return low + (high-low)*float64(source.Uint64()>>11)/(1<<53)
}

// watts returns a power that changes as often as a real card's.
func (n noise) watts(low, high float64) float64 { return n.between(low, high, 20*time.Millisecond) }

// mhz returns a clock that changes as often as a real card's does under its power cap.
func (n noise) mhz(low, high float64) float64 { return n.between(low, high, 20*time.Millisecond) }

// celsius returns a temperature that changes slowly.
func (n noise) celsius(low, high float64) float64 { return n.between(low, high, 3*time.Second) }

// inPulse reports whether the time is in the one pulse of its period. The place and length
// of the pulse vary. A pulse keeps clear of the period's end, so that two pulses never join.
func (n noise) inPulse(period, shortest, longest time.Duration) bool {
	length := time.Duration(n.between(float64(shortest), float64(longest), period))
	start := time.Duration(n.between(0, float64(period-2*longest), period))
	phase := n.at % period
	return phase >= start && phase < start+length
}
