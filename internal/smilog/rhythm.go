package smilog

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
	// firstGaps is how many gaps the expected interval is the median of.
	firstGaps = 20
	// maxPerNode is the most GPUs that are looked for in a log that identifies
	// none. unnamedLookahead is enough rows to see each of them four times.
	maxPerNode       = 16
	unnamedLookahead = 4*maxPerNode + 1
)

// gapsOf returns the times between successive rows of the same GPU.
func gapsOf(entries []entry) []time.Duration {
	var gaps []time.Duration
	last := map[*card]time.Time{}
	for _, e := range entries {
		if previous, seen := last[e.card]; seen {
			gaps = append(gaps, e.time.Sub(previous))
		}
		last[e.card] = e.time
	}
	return gaps
}

func median(gaps []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(gaps))[len(gaps)/2]
}

// expectedInterval is the median of the first gaps.
func expectedInterval(entries []entry, otherwise time.Duration) (time.Duration, error) {
	gaps := slices.DeleteFunc(gapsOf(entries), func(gap time.Duration) bool { return gap == 0 })
	if len(gaps) == 0 {
		return otherwise, nil
	}
	switch interval := median(gaps[:min(len(gaps), firstGaps)]); {
	case interval < 0:
		return 0, fmt.Errorf("line %d: the timestamps run backwards; sort the rows oldest first", entries[1].line)
	case interval > MaxInterval:
		return 0, fmt.Errorf("line %d: the rows are %s apart, and the most is %s", entries[1].line, interval, MaxInterval)
	default:
		return interval, nil
	}
}

// checkOneGPU looks at the first rows of a GPU that no column identifies, for
// signs that they are really of several. Blending those would give wrong figures.
func checkOneGPU(entries []entry) error {
	if len(entries) < 4 {
		return nil
	}
	line, gaps := entries[1].line, gapsOf(entries)
	if entries[0].has(colTimestamp) {
		if count, _ := burstLength(gaps); count > 0 {
			return errUnidentified(line, fmt.Sprintf("rows come in groups of %d", count))
		}
		if zeros := len(gaps) - len(slices.DeleteFunc(slices.Clone(gaps), func(gap time.Duration) bool { return gap == 0 })); 3*zeros > len(gaps) {
			return errUnidentified(line, "rows share their timestamps")
		}
		if median(gaps) >= 250*time.Millisecond {
			return nil // the rows of one poll would be closer
		}
	}
	if count := alternation(entries); count > 0 {
		return errUnidentified(line, fmt.Sprintf("the temperature jumps from row to row, and repeats every %d", count))
	}
	return nil
}

// burstLength returns n if every nth gap is long and the others are short. pause is the shortest of the long ones.
func burstLength(gaps []time.Duration) (n int, pause time.Duration) {
	for n := 2; n <= maxPerNode && 2*n-1 <= len(gaps); n++ {
		for phase := range n {
			var long, short []time.Duration
			for i, gap := range gaps {
				if i%n == phase {
					long = append(long, gap)
				} else {
					short = append(short, gap)
				}
			}
			// One long gap is a pause, unless it divides the log into two whole polls.
			if len(long) < 2 && (len(gaps) != 2*n-1 || phase != n-1) {
				continue
			}
			slices.Sort(short)
			if shortest := slices.Min(long); shortest > 3*median(short) && shortest > 2*short[len(short)*9/10] && median(short) >= 0 && median(short) < 250*time.Millisecond {
				return n, shortest
			}
		}
	}
	return 0, 0
}

// alternation returns n if the temperature jumps from row to row, but is steady
// over every nth row. A single GPU cannot do that.
func alternation(entries []entry) int {
	change := func(lag int) float64 {
		sum := 0.0
		for i := lag; i < len(entries); i++ {
			sum += math.Abs(entries[i].readings[aggregate.Temperature].Value - entries[i-lag].readings[aggregate.Temperature].Value)
		}
		return sum / float64(len(entries)-lag)
	}
	if slices.ContainsFunc(entries, func(e entry) bool { return e.states[aggregate.Temperature] != present }) {
		return 0
	}
	for n := 2; n <= maxPerNode && 4*n <= len(entries); n++ {
		if change(1) >= 3 && change(n) < change(1)/5 {
			return n
		}
	}
	return 0
}
