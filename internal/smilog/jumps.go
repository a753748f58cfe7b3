package smilog

import (
	"cmp"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

const (
	// maxStrayRows is how many rows of one GPU may have wrong dates one after
	// another. More than that are taken as a change of the host's clock.
	maxStrayRows = 5
	// minStrayGap is how far a GPU's first or last row must be from its only
	// neighbour before its date counts as wrong.
	minStrayGap = time.Minute
)

// tally counts something that happened in a log.
type tally struct{ count, firstLine int }

func (t *tally) add(line int) { t.count, t.firstLine = t.count+1, cmp.Or(t.firstLine, line) }

// timeline turns the timestamps of a GPU's rows into the time between them.
type timeline struct {
	queue         *queue
	interval      time.Duration
	strays, jumps tally
}

func (t *timeline) hold() time.Duration { return aggregate.Reading{Interval: t.interval}.Hold() }

// takenAt returns when the row was taken. That is its timestamp, unless the GPU's
// rows around it show the timestamp to be wrong.
func (t *timeline) takenAt(e entry) time.Time {
	taken := t.betweenNeighbours(e)
	if !taken.Equal(e.time) {
		t.strays.add(e.line)
	}
	return taken
}

func (t *timeline) betweenNeighbours(e entry) time.Time {
	if e.card.lastRow == nil || !e.card.lastRow.has(colTimestamp) {
		next := t.queue.following(e.card, 2)
		if len(next) == 2 && t.farApart(e.time, next[0].time) && t.follows(next[0].time, next[1].time, 1) {
			return next[0].time.Add(-t.interval)
		}
		return e.time
	}

	last := e.card.takenAt
	if t.follows(last, e.time, 1) {
		return e.time
	}
	next := t.queue.following(e.card, maxStrayRows)
	for i, later := range next {
		steps := time.Duration(i + 2)
		if t.follows(last, later.time, steps) && (e.time.Before(last.Add(-t.hold())) || e.time.After(later.time)) {
			return last.Add(later.time.Sub(last) / steps)
		}
	}
	if len(next) == 0 && t.farApart(last, e.time) {
		return last.Add(t.interval)
	}
	return e.time
}

// follows tells whether b is a normal time for the row that comes so many rows after a.
func (t *timeline) follows(a, b time.Time, rows time.Duration) bool {
	gap := b.Sub(a)
	return gap >= 0 && gap <= rows*t.hold()
}

func (t *timeline) farApart(a, b time.Time) bool {
	_, shifted := t.afterShift(b.Sub(a))
	return !shifted && b.Sub(a).Abs() > max(t.hold(), minStrayGap)
}

// afterShift explains a gap by daylight saving, which moves the clock by an
// hour, or by midnight in a log without dates. It returns what is left of the gap.
func (t *timeline) afterShift(gap time.Duration) (rest time.Duration, shifted bool) {
	if t.hold() < time.Hour/2 && gap.Abs() <= 24*time.Hour {
		for _, shift := range [...]time.Duration{-time.Hour, time.Hour, 24 * time.Hour} {
			if rest := gap + shift; rest >= 0 && rest <= t.hold() {
				return rest, true
			}
		}
	}
	return 0, false
}

// elapsed returns the time that passed between two rows of a GPU whose
// timestamps are gap apart.
func (t *timeline) elapsed(gap time.Duration, line int) time.Duration {
	rest, shifted := t.afterShift(gap)
	switch {
	case shifted:
		if midnight := gap < -2*time.Hour; !midnight {
			t.jumps.add(line)
		}
		return rest
	case gap < 0:
		t.jumps.add(line)
		return t.interval
	default:
		return gap
	}
}
