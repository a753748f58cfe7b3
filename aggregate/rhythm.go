package aggregate

import (
	"math"
	"slices"
	"time"
)

// Rhythm is a time in which a node's power had one clear period.
type Rhythm struct {
	Start, End time.Duration
	// Period is the mean period in that time.
	Period time.Duration
	// Present is the period in the last minute. It is zero if the rhythm is over.
	Present time.Duration

	// searches counts those that found this rhythm.
	searches int
}

const (
	rhythmBin    = 40 * time.Millisecond
	rhythmWindow = time.Minute
	// A full window is searched every rhythmSearchEvery. While it fills, the searches begin at rhythmFirstSearch, and slow down.
	rhythmSearchEvery = 10 * time.Second
	rhythmFirstSearch = 2 * time.Second
	// A source that is slower than this shows a quick step as a slow one.
	coarsestForRhythm = 250 * time.Millisecond
	shortestPeriod    = 300 * time.Millisecond
	// Each half of the window must hold a period leastCycles times.
	longestPeriod = rhythmWindow / 2 / leastCycles
	// Two periods that differ by less than this share are the same.
	samePeriod = 0.04
	// A period that differs by more than this share begins another rhythm.
	newPeriod  = 0.1
	maxRhythms = 16
)

// rhythmFinder looks for the period of the last minute's power.
type rhythmFinder struct {
	// bins has the mean power of each rhythmBin up to until.
	bins  []float32
	until time.Duration
	// joules is the energy of the bin in progress.
	joules float64
	// watts and squares have power, and its square, since the last search.
	watts, squares Integral

	// busyUntil is the end of the latest work.
	busyUntil  time.Duration
	searchedAt time.Duration
	found      []Rhythm
}

func (r *rhythmFinder) add(span powerSpan) {
	if !span.idle {
		r.busyUntil = span.to
	}
	// Idle GPUs can have a ripple in their power too, which is no step of a job.
	noJob := r.busyUntil == 0 || span.to-r.busyUntil > longestPeriod
	if noJob || span.resolution > coarsestForRhythm {
		return
	}
	// A long gap begins the window anew. A short one takes the power that follows it.
	followsLongGap := span.from-r.until > 2*coarsestForRhythm
	fillsWindow := span.to-span.from > rhythmWindow
	if followsLongGap || fillsWindow {
		r.restart(max(span.from, span.to-rhythmWindow).Truncate(rhythmBin))
	}
	r.fillBins(span.watts, span.to)

	filled := time.Duration(len(r.bins)) * rhythmBin
	searchEvery := min(max(filled/6, rhythmFirstSearch), rhythmSearchEvery)
	if r.until-r.searchedAt >= searchEvery {
		r.search(max(shortestPeriod, 4*span.resolution))
	}
}

// restart empties the window, and ends the present rhythm.
func (r *rhythmFinder) restart(from time.Duration) {
	*r = rhythmFinder{
		bins:       r.bins[:0],
		until:      from,
		searchedAt: from,
		busyUntil:  r.busyUntil,
		found:      r.at(forever),
	}
}

// fillBins adds constant power up to a time.
func (r *rhythmFinder) fillBins(watts float64, to time.Duration) {
	r.watts.add(watts, to-r.until)
	r.squares.add(watts*watts, to-r.until)
	for r.until < to {
		end := min(to, r.until.Truncate(rhythmBin)+rhythmBin)
		r.joules += watts * seconds(end-r.until)
		r.until = end
		if end%rhythmBin == 0 {
			r.bins = append(r.bins, float32(r.joules/rhythmBin.Seconds()))
			r.joules = 0
		}
	}
}

func (r *rhythmFinder) search(shortest time.Duration) {
	freshBins := int((r.until - r.searchedAt) / rhythmBin)
	oldBins := max(len(r.bins)-int(rhythmWindow/rhythmBin), 0)
	r.bins = slices.Delete(r.bins, 0, oldBins)
	var period time.Duration
	if r.binsShowTheSwings(freshBins) {
		period = periodOfBothHalves(r.bins, shortest)
	}
	r.note(period)
	r.searchedAt = r.until
	r.watts = Integral{}
	r.squares = Integral{}
}

// periodOfBothHalves returns zero unless both halves have the same period. Where the period has
// just changed, the whole window would show a common multiple of the old one and the new one.
func periodOfBothHalves(bins []float32, shortest time.Duration) time.Duration {
	half := len(bins) / 2
	later := periodOf(bins[half:], shortest)
	if later == 0 {
		return 0
	}
	earlier := periodOf(bins[:half], shortest)
	if relativeDifference(earlier, later) >= samePeriod {
		return 0
	}
	return (earlier + later) / 2
}

// binsShowTheSwings tells that the latest bins have kept enough of the power's variance. If power swings
// faster than the bins can follow, they show only a slow beat, which is not the job's period.
func (r *rhythmFinder) binsShowTheSwings(latest int) bool {
	const leastShare = 0.5
	mean, _ := r.watts.Mean()
	square, _ := r.squares.Mean()
	var sum float64
	bins := r.bins[max(len(r.bins)-latest, 0):]
	for _, watts := range bins {
		sum += (float64(watts) - mean) * (float64(watts) - mean)
	}
	variance := square - mean*mean
	return sum >= leastShare*variance*float64(len(bins))
}

func relativeDifference(a, b time.Duration) float64 { return math.Abs(float64(a-b)) / float64(b) }

// note takes the result of a search, which is zero if no period was clear.
func (r *rhythmFinder) note(period time.Duration) {
	last := len(r.found) - 1
	if last >= 0 {
		r.found[last].Present = 0
	}
	if period == 0 {
		return
	}
	if last < 0 || relativeDifference(period, r.found[last].Period) > newPeriod {
		if len(r.found) == maxRhythms {
			// The first rhythm stays, because later ones are compared with it.
			r.found = slices.Delete(r.found, 1, 2)
		}
		r.found = append(r.found, Rhythm{Start: r.until - time.Duration(len(r.bins))*rhythmBin})
	}
	found := &r.found[len(r.found)-1]
	found.searches++
	found.End = r.until
	found.Present = period
	found.Period += (period - found.Period) / time.Duration(found.searches)
}

// at returns a copy of the rhythms. None is present if power has not been known of late.
func (r *rhythmFinder) at(now time.Duration) []Rhythm {
	found := slices.Clone(r.found)
	if last := len(found) - 1; last >= 0 && now-r.until > rhythmSearchEvery {
		found[last].Present = 0
	}
	return found
}
