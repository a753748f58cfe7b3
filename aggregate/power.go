package aggregate

import (
	"slices"
	"time"
)

const (
	// entriesHold is how long to wait for more entries after the latest one.
	// After that, readings of Power count again.
	entriesHold = 3 * time.Second
	// maxEntrySpan is the most time that one entry describes.
	maxEntrySpan = minHold
)

func (e PowerEntry) plausible() bool { return Power.Plausible(Reading{Value: e.Watts}) }

// AddPower takes entries of the driver's own record of power, oldest first.
// Their times are on the same clock as samples, and may be a few seconds old.
// While entries keep coming, they replace the readings of Power in sums,
// histograms and quantiles. Extremes include both. It allocates nothing.
func (a *Aggregator) AddPower(entries []PowerEntry) {
	if a.current == nil || len(entries) == 0 {
		return
	}
	for _, entry := range entries {
		at := entry.At.Round(time.Millisecond)
		isInRun := at >= a.start && (a.config.Until == 0 || at <= a.config.Until)
		switch {
		case !entry.plausible():
			a.signals[Power].Implausible++
		case isInRun:
			a.entriesUntil = max(a.entriesUntil, at+entriesHold)
			a.advance(at)
			a.addEntry(at, entry.Watts)
		}
	}
	a.throttling.episodes.includePower(entries)
	for tracker := range a.throttling.awakeTrackers() {
		if tracker.bit {
			tracker.episode.includePower(entries)
		}
	}
}

// gap is a time without a valid reading.
type gap struct{ from, to time.Duration }

// noteUnobserved keeps the gaps that an entry can still reach into.
func (a *Aggregator) noteUnobserved(latest gap) {
	last := len(a.unobserved) - 1
	if last >= 0 && a.unobserved[last].to == latest.from {
		a.unobserved[last].to = latest.to
		return
	}
	oldest := latest.from - time.Duration(openSeconds)*time.Second
	a.unobserved = slices.DeleteFunc(a.unobserved, func(g gap) bool { return g.to < oldest })
	a.unobserved = append(a.unobserved, latest)
}

// addEntry credits an entry to the observed parts of the seconds and points that it describes.
func (a *Aggregator) addEntry(at time.Duration, watts float64) {
	a.entryRate.noteChange(at, 0)
	a.runExtremes.Power.include(watts)
	a.current.latePower.include(watts)
	a.timeline.at(at).Power.include(watts)
	if s := a.ring.recorded(at); s != nil {
		s.extremes.Power.include(watts)
	}

	where := a.power.locate(watts)
	for from := max(a.powerUntil, at-maxEntrySpan); from < at; {
		point := a.timeline.at(from)
		to := min(at, from.Truncate(time.Second)+time.Second, point.end())
		if next := slices.IndexFunc(a.unobserved, func(g gap) bool { return g.to > from }); next >= 0 {
			nextGap := a.unobserved[next]
			if nextGap.from <= from {
				from = nextGap.to
				continue
			}
			to = min(to, nextGap.from)
		}
		if s := a.ring.recorded(from); s != nil {
			point.Power.include(watts)
			s.extremes.Power.include(watts)
			a.creditPower(s, point, from, to, where)
		}
		from = to
	}
}

// creditPower adds time that lies within s and point.
func (a *Aggregator) creditPower(s *second, point *Point, from, to time.Duration, where position) {
	s.addPower(where, to-from)
	point.MeanPower.add(where.value, to-from)
	if s != a.current {
		a.runTotals.Power.add(where.value, to-from)
		a.lateEnergy.add(where.value, to-from)
	}
	a.power.add(where, uint64((to-from)/time.Millisecond))
	a.powerUntil = to
	if a.member != nil {
		a.member.add(powerSpan{from: from, to: to, watts: where.value, resolution: a.powerResolution, idle: a.load == loadIdle})
	}
}
