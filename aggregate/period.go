package aggregate

import (
	"math"
	"slices"
	"time"
)

const (
	// clearPeak is the autocorrelation that a period needs. Real training had 0.94 at its step time, and false peaks of up to 0.52.
	clearPeak = 0.7
	// A peak with rivalShare of the best peak's strength could be the period.
	rivalShare = 0.6
	// The first such peak is the period if it has winnerShare of that strength. Otherwise the period is in doubt.
	winnerShare = 0.85
	// leastSwing is the deviation, as a share of the mean, under which power only flickers. Training at the power cap had 0.01.
	leastSwing = 0.003
	// leastCycles is how often a period must fit into the bins.
	leastCycles = 2
)

// peak is a lag at which power resembles itself.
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
	if best < clearPeak {
		return 0
	}
	first := peaks[slices.IndexFunc(peaks, func(p peak) bool { return p.strength >= rivalShare*best })]
	if first.strength < max(winnerShare*best, clearPeak) || first.lag < shortest {
		return 0
	}

	// A true period shows again at twice its lag, and the near meeting of two jobs' periods does not.
	showsAgain := slices.ContainsFunc(peaks, func(p peak) bool {
		return relativeDifference(p.lag, 2*first.lag) < samePeriod && p.strength >= clearPeak*clearPeak
	})
	// A period that is too long for that test needs the full window, of which the bins are one half.
	isTooLongToShowAgain := 2*first.lag > time.Duration(len(byLag)-3)*rhythmBin
	isWindowFull := time.Duration(2*len(bins))*rhythmBin >= rhythmWindow
	if showsAgain || (isTooLongToShowAgain && isWindowFull) {
		return first.lag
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
	var squares float64
	for i := range values {
		values[i] -= mean
		squares += values[i] * values[i]
	}
	isFlat := squares <= leastSwing*leastSwing*mean*mean*float64(len(values))
	if isFlat {
		return nil
	}

	// At each lag, the head of the values is laid over their tail. Each part has its own sum of squares.
	headSquares := squares
	tailSquares := squares
	byLag := make([]float64, len(values)/leastCycles)
	for lag := range byLag {
		var sum float64
		for i, later := range values[lag:] {
			sum += values[i] * later
		}
		byLag[lag] = sum / math.Sqrt(headSquares*tailSquares)
		lastOfHead := values[len(values)-1-lag]
		headSquares -= lastOfHead * lastOfHead
		tailSquares -= values[lag] * values[lag]
	}
	return byLag
}

// peaksOf returns the top of each hill that follows a valley under zero. A trend has no such valley.
func peaksOf(byLag []float64) (peaks []peak) {
	passedValley := false
	for lag := 1; lag+1 < len(byLag); lag++ {
		here := byLag[lag]
		if here < 0 {
			passedValley = true
		}
		isTop := here > 0 && here > byLag[lag-1] && here >= byLag[lag+1]
		if !isTop {
			continue
		}
		top := topAround(byLag, lag)
		last := len(peaks) - 1
		switch {
		case passedValley:
			peaks = append(peaks, top)
			passedValley = false
		case last >= 0 && top.strength > peaks[last].strength:
			peaks[last] = top
		}
	}
	return peaks
}

// topAround returns the top of the parabola through a lag and its two neighbours.
func topAround(byLag []float64, lag int) peak {
	before := byLag[lag-1]
	here := byLag[lag]
	after := byLag[lag+1]
	shift := (before - after) / (2 * (before - 2*here + after))
	return peak{
		lag:      time.Duration((float64(lag) + shift) * float64(rhythmBin)),
		strength: here - (before-after)*shift/4,
	}
}
