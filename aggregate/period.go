package aggregate

import (
	"math"
	"slices"
	"time"
)

const (
	// clearPeak is the autocorrelation that a period needs. Real training had 0.94 at its step time, and false peaks of up to 0.52.
	clearPeak = 0.7
	// An earlier peak with asStrong of the best one's strength is the period. One that
	// is weaker, but has rival of it, leaves the period in doubt.
	asStrong, rival = 0.85, 0.6
	// leastSwing is the deviation, as a share of the mean, under which power only flickers. Training at the power cap had 0.01.
	leastSwing = 0.003
	// leastCycles must fit into the bins.
	leastCycles = 2
)

type peak struct {
	lag      time.Duration
	strength float64
}

// periodOf returns the period of the bins, or zero if none is clear.
func periodOf(bins []float32, shortest time.Duration) time.Duration {
	byLag := autocorrelation(bins)
	peaks := peaksOf(byLag)
	best := 0.0
	for _, p := range peaks {
		best = max(best, p.strength)
	}
	first := slices.IndexFunc(peaks, func(p peak) bool { return p.strength >= rival*best })
	if best < clearPeak || peaks[first].strength < max(asStrong*best, clearPeak) || peaks[first].lag < shortest {
		return 0
	}
	// A true period shows again at twice its lag, and the near meeting of two jobs' periods does not.
	// A period that is too long for that test needs the full window.
	period := peaks[first].lag
	showsAgain := slices.ContainsFunc(peaks, func(p peak) bool { return differs(p.lag, 2*period) < samePeriod && p.strength >= clearPeak*clearPeak })
	if tooLong := 2*period > time.Duration(len(byLag)-3)*rhythmBin; showsAgain || tooLong && time.Duration(2*len(bins))*rhythmBin >= rhythmWindow {
		return period
	}
	return 0
}

// autocorrelation returns a value for each lag in bins, or none if power is flat.
func autocorrelation(bins []float32) []float64 {
	// Smoothing rounds the peaks, so that a parabola finds a top that lies between two lags.
	values := make([]float64, max(len(bins)-2, 0))
	var mean float64
	for i := range values {
		values[i] = float64(bins[i]+2*bins[i+1]+bins[i+2]) / 4
		mean += values[i] / float64(len(values))
	}
	var head float64
	for i := range values {
		values[i] -= mean
		head += values[i] * values[i]
	}
	if head <= leastSwing*leastSwing*mean*mean*float64(len(values)) {
		return nil
	}
	// head and tail are the sums of squares of the two parts that overlap.
	tail, byLag := head, make([]float64, len(values)/leastCycles)
	for lag := range byLag {
		var sum float64
		for i, later := range values[lag:] {
			sum += values[i] * later
		}
		byLag[lag] = sum / math.Sqrt(head*tail)
		last := values[len(values)-1-lag]
		head, tail = head-last*last, tail-values[lag]*values[lag]
	}
	return byLag
}

// peaksOf returns the top of each hill that follows a valley under zero. A trend has no such valley.
func peaksOf(byLag []float64) (peaks []peak) {
	newHill := false
	for lag := 1; lag+1 < len(byLag); lag++ {
		before, here, after := byLag[lag-1], byLag[lag], byLag[lag+1]
		newHill = newHill || here < 0
		if isTop := here > 0 && here > before && here >= after; !isTop {
			continue
		}
		shift := (before - after) / (2 * (before - 2*here + after))
		top := peak{time.Duration((float64(lag) + shift) * float64(rhythmBin)), here - (before-after)*shift/4}
		if last := len(peaks) - 1; newHill {
			peaks, newHill = append(peaks, top), false
		} else if last >= 0 && top.strength > peaks[last].strength {
			peaks[last] = top
		}
	}
	return peaks
}
