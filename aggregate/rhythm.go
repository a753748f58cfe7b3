package aggregate

import (
	"math"
	"slices"
	"time"
)

// Rhythm is a time in which a node's power had one clear period.
type Rhythm struct {
	Start, End time.Duration
	// Period is the mean over that time. Present is that of the last minute, and zero if the rhythm is over.
	Period, Present time.Duration

	looks int
}

const (
	rhythmBin    = 40 * time.Millisecond
	rhythmWindow = time.Minute
	// The window is searched this often, and more often while it fills.
	rhythmSearchEvery, rhythmFirstSearch = 10 * time.Second, 2 * time.Second
	// A source that is slower than this shows a quick step as a slow one.
	coarsestForRhythm = 250 * time.Millisecond
	shortestPeriod    = 300 * time.Millisecond
	// Each half of the window must hold a period leastCycles times.
	longestPeriod = rhythmWindow / 2 / leastCycles
	// Periods that differ by less than samePeriod are one, and by more than newPeriod are another rhythm.
	samePeriod, newPeriod = 0.04, 0.1
	maxRhythms            = 16
)

// rhythm looks for the period of the last minute's power.
type rhythm struct {
	// bins has the mean power of each rhythmBin up to until.
	bins  []float32
	until time.Duration
	// joules is of the bin in progress, and squares has the square of power since the last search.
	joules         float64
	squares, watts Integral

	// busyUntil is the end of the latest work.
	busyUntil  time.Duration
	searchedAt time.Duration
	found      []Rhythm
}

func (r *rhythm) add(span powerSpan) {
	if !span.idle {
		r.busyUntil = span.to
	}
	// Idle GPUs can have a ripple in their power too, which is no step of a job.
	noJob := r.busyUntil == 0 || span.to-r.busyUntil > longestPeriod
	if noJob || span.resolution > coarsestForRhythm {
		return
	}
	// A short gap takes the power that follows it.
	if span.from-r.until > 2*coarsestForRhythm || span.to-span.from > rhythmWindow {
		from := max(span.from, span.to-rhythmWindow).Truncate(rhythmBin)
		*r = rhythm{bins: r.bins[:0], until: from, searchedAt: from, found: r.at(forever), busyUntil: r.busyUntil}
	}
	r.watts.add(span.watts, span.to-r.until)
	r.squares.add(span.watts*span.watts, span.to-r.until)
	for r.until < span.to {
		end := min(span.to, r.until.Truncate(rhythmBin)+rhythmBin)
		r.joules, r.until = r.joules+span.watts*seconds(end-r.until), end
		if end%rhythmBin == 0 {
			r.bins, r.joules = append(r.bins, float32(r.joules/rhythmBin.Seconds())), 0
		}
	}
	filled := time.Duration(len(r.bins)) * rhythmBin
	if r.until-r.searchedAt >= min(max(filled/6, rhythmFirstSearch), rhythmSearchEvery) {
		r.search(max(shortestPeriod, 4*span.resolution))
	}
}

// search wants the same period in both halves of the window. Where it has just
// changed, the whole window would show a common multiple of the old and the new.
func (r *rhythm) search(shortest time.Duration) {
	fresh := int((r.until - r.searchedAt) / rhythmBin)
	r.bins = slices.Delete(r.bins, 0, max(len(r.bins)-int(rhythmWindow/rhythmBin), 0))
	var period time.Duration
	if half := len(r.bins) / 2; r.binsShowTheSwings(fresh) {
		if later := periodOf(r.bins[half:], shortest); later > 0 {
			if earlier := periodOf(r.bins[:half], shortest); differs(earlier, later) < samePeriod {
				period = (earlier + later) / 2
			}
		}
	}
	r.searchedAt, r.watts, r.squares = r.until, Integral{}, Integral{}
	r.note(period)
}

// binsShowTheSwings is false where power swings faster than the latest bins follow. What is left in them is then a beat.
func (r *rhythm) binsShowTheSwings(latest int) bool {
	const leastShare = 0.5
	mean, _ := r.watts.Mean()
	square, _ := r.squares.Mean()
	var sum float64
	bins := r.bins[max(len(r.bins)-latest, 0):]
	for _, watts := range bins {
		sum += (float64(watts) - mean) * (float64(watts) - mean)
	}
	return sum >= leastShare*(square-mean*mean)*float64(len(bins))
}

func differs(a, b time.Duration) float64 { return math.Abs(float64(a-b)) / float64(b) }

func (r *rhythm) note(period time.Duration) {
	last := len(r.found) - 1
	if last >= 0 {
		r.found[last].Present = 0
	}
	if period == 0 {
		return
	}
	if last < 0 || differs(period, r.found[last].Period) > newPeriod {
		if len(r.found) == maxRhythms {
			r.found = slices.Delete(r.found, 1, 2)
		}
		r.found = append(r.found, Rhythm{Start: r.until - time.Duration(len(r.bins))*rhythmBin})
	}
	found := &r.found[len(r.found)-1]
	found.looks++
	found.End, found.Present = r.until, period
	found.Period += (period - found.Period) / time.Duration(found.looks)
}

// at returns a copy of the rhythms. None is present if power has not been known of late.
func (r *rhythm) at(now time.Duration) []Rhythm {
	found := slices.Clone(r.found)
	if last := len(found) - 1; last >= 0 && now-r.until > rhythmSearchEvery {
		found[last].Present = 0
	}
	return found
}
