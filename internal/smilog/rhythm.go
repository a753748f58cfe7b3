package smilog

// This file learns from a log's first rows how often nvidia-smi polled, and whether untagged rows are of several GPUs.

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

// MaxInterval is the limit on the usual time between the rows of a log.
const MaxInterval = time.Hour

const (
	// gapsForInterval is how many gaps the expected interval is the median of.
	gapsForInterval = 20
	// maxUntaggedGPUs is the most GPUs that are looked for in a log that identifies none.
	maxUntaggedGPUs = 16
	// minPollsSeen is how often a GPU must be seen before its temperature says anything.
	minPollsSeen      = 4
	untaggedLookahead = minPollsSeen*maxUntaggedGPUs + 1
	// maxGapInPoll is more than nvidia-smi takes from one GPU's row to the next GPU's.
	maxGapInPoll = 250 * time.Millisecond
)

// gapsOf returns the times between successive rows of the same card.
func gapsOf(rows []*row) []time.Duration {
	var gaps []time.Duration
	last := map[*card]time.Time{}
	for _, r := range rows {
		if previous, seen := last[r.card]; seen {
			gaps = append(gaps, r.time.Sub(previous))
		}
		last[r.card] = r.time
	}
	return gaps
}

func withoutZeros(gaps []time.Duration) []time.Duration {
	return slices.DeleteFunc(slices.Clone(gaps), func(gap time.Duration) bool { return gap == 0 })
}

func median(gaps []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(gaps))[len(gaps)/2]
}

// expectedInterval is the median of the first gaps.
func expectedInterval(rows []*row, otherwise time.Duration) (time.Duration, error) {
	gaps := withoutZeros(gapsOf(rows))
	if len(gaps) == 0 {
		return otherwise, nil
	}
	switch interval := median(gaps[:min(len(gaps), gapsForInterval)]); {
	case interval < 0:
		return 0, fmt.Errorf("line %d: the timestamps run backwards; sort the rows oldest first", rows[1].line)
	case interval > MaxInterval:
		return 0, fmt.Errorf("line %d: the rows are %s apart, and the most is %s", rows[1].line, interval, MaxInterval)
	default:
		return interval, nil
	}
}

// checkOneGPU looks at the first rows of a GPU that no column identifies, for
// signs that they are really of several. Blending those would give wrong figures.
func checkOneGPU(rows []*row) error {
	const twoPollsOfTwoGPUs = 4
	if len(rows) < twoPollsOfTwoGPUs {
		return nil
	}
	line := rows[1].line
	if rows[0].has(colTimestamp) {
		gaps := gapsOf(rows)
		if size, _ := findPolls(gaps); size > 0 {
			return errUnidentified(line, fmt.Sprintf("rows come in groups of %d", size))
		}
		if zeros := len(gaps) - len(withoutZeros(gaps)); zeros > len(gaps)/3 {
			return errUnidentified(line, "rows share their timestamps")
		}
		if median(gaps) >= maxGapInPoll {
			return nil
		}
	}
	if period := temperaturePeriod(rows); period > 0 {
		return errUnidentified(line, fmt.Sprintf("the temperature jumps from row to row, and repeats every %d", period))
	}
	return nil
}

// findPolls looks for rows that come in groups of one size, with a pause after each group. The size is 0 if they do not.
func findPolls(gaps []time.Duration) (size int, shortestPause time.Duration) {
	rowCount := len(gaps) + 1
	for size := 2; size <= maxUntaggedGPUs && 2*size <= rowCount; size++ {
		// The log can begin within a poll.
		for firstPause := range size {
			pauses, withinPolls := divideGaps(gaps, size, firstPause)
			// A single long gap proves nothing, unless it divides the log into two whole polls.
			isTwoWholePolls := rowCount == 2*size && firstPause == size-1
			if len(pauses) < 2 && !isTwoWholePolls {
				continue
			}
			if shortest := slices.Min(pauses); isPause(shortest, withinPolls) {
				return size, shortest
			}
		}
	}
	return 0, 0
}

// divideGaps takes one gap in each size for a pause.
func divideGaps(gaps []time.Duration, size, firstPause int) (pauses, withinPolls []time.Duration) {
	for i, gap := range gaps {
		if i%size == firstPause {
			pauses = append(pauses, gap)
		} else {
			withinPolls = append(withinPolls, gap)
		}
	}
	return pauses, withinPolls
}

// isPause tells whether a gap stands out from the gaps within polls. It allows a tenth of those to be long.
func isPause(gap time.Duration, withinPolls []time.Duration) bool {
	sorted := slices.Sorted(slices.Values(withinPolls))
	usual := sorted[len(sorted)/2]
	if usual < 0 || usual >= maxGapInPoll {
		return false
	}
	long := sorted[len(sorted)*9/10]
	return gap > 3*usual && gap > 2*long
}

// temperaturePeriod returns n if the temperature jumps from row to row, but is steady
// over every nth row. A single GPU cannot do that. Otherwise it returns 0.
func temperaturePeriod(rows []*row) int {
	const minJumpCelsius = 3
	lacksTemperature := func(r *row) bool { return r.states[aggregate.Temperature] != present }
	if slices.ContainsFunc(rows, lacksTemperature) {
		return 0
	}
	jump := meanTemperatureChange(rows, 1)
	for period := 2; period <= maxUntaggedGPUs && minPollsSeen*period <= len(rows); period++ {
		if jump >= minJumpCelsius && meanTemperatureChange(rows, period) < jump/5 {
			return period
		}
	}
	return 0
}

// meanTemperatureChange compares each row with the one that is distance rows above it.
func meanTemperatureChange(rows []*row, distance int) float64 {
	sum := 0.0
	for i := distance; i < len(rows); i++ {
		sum += math.Abs(rows[i].readings[aggregate.Temperature].Value - rows[i-distance].readings[aggregate.Temperature].Value)
	}
	return sum / float64(len(rows)-distance)
}
