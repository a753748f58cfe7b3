package smilog

import (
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

	day = 24 * time.Hour
)

// tally counts something that happened in a log.
type tally struct{ count, firstLine int }

func (t *tally) add(line int) {
	if t.count == 0 {
		t.firstLine = line
	}
	t.count++
}

// timeline turns the timestamps of a GPU's rows into the time between them.
type timeline struct {
	queue *queue
	// interval is the usual time between two rows of a GPU.
	interval time.Duration
	// strays are rows with a wrong timestamp, and jumps are changes of the host's clock.
	strays, jumps tally
}

// maxGap is the longest gap between two rows of a GPU that leaves no time unobserved.
func (t *timeline) maxGap() time.Duration { return aggregate.Reading{Interval: t.interval}.Hold() }

// takenAt returns when the row was taken. That is its timestamp, unless the GPU's
// rows around it show the timestamp to be wrong.
func (t *timeline) takenAt(r *row) time.Time {
	var taken time.Time
	if previous := r.card.lastRow; previous != nil && previous.has(colTimestamp) {
		taken = t.timeOfLaterRow(r)
	} else {
		taken = t.timeOfFirstRow(r)
	}
	if !taken.Equal(r.time) {
		t.strays.add(r.line)
	}
	return taken
}

// timeOfFirstRow trusts the GPU's next two rows more than its first, if those two agree.
func (t *timeline) timeOfFirstRow(r *row) time.Time {
	next := t.queue.following(r.card, 2)
	if len(next) == 2 && t.farApart(r.time, next[0].time) && t.follows(next[0].time, next[1].time, 1) {
		return next[0].time.Add(-t.interval)
	}
	return r.time
}

func (t *timeline) timeOfLaterRow(r *row) time.Time {
	previous := r.card.takenAt
	if t.follows(previous, r.time, 1) {
		return r.time
	}
	next := t.queue.following(r.card, maxStrayRows)
	if len(next) == 0 && t.farApart(previous, r.time) {
		return previous.Add(t.interval)
	}
	// If a later row goes on from the previous one, this row belongs between them.
	for i, later := range next {
		rowsApart := i + 2
		isOutside := r.time.Before(previous.Add(-t.maxGap())) || r.time.After(later.time)
		if isOutside && t.follows(previous, later.time, rowsApart) {
			return previous.Add(later.time.Sub(previous) / time.Duration(rowsApart))
		}
	}
	return r.time
}

// follows tells whether two timestamps are normal for rows of one GPU that are so many rows apart.
func (t *timeline) follows(earlier, later time.Time, rowsApart int) bool {
	gap := later.Sub(earlier)
	return gap >= 0 && gap <= time.Duration(rowsApart)*t.maxGap()
}

func (t *timeline) farApart(earlier, later time.Time) bool {
	gap := later.Sub(earlier)
	return t.clockShift(earlier, later) == 0 && gap.Abs() > max(t.maxGap(), minStrayGap)
}

// clockShift returns what must be added to the gap between two timestamps to make it a normal one, or else 0.
// Daylight saving moves the clock by an hour, and midnight moves it by a day in a log without dates.
func (t *timeline) clockShift(earlier, later time.Time) time.Duration {
	gap := later.Sub(earlier)
	// Where rows are far apart, a shift cannot be told from a normal gap.
	if t.maxGap() >= time.Hour/2 || gap.Abs() > day {
		return 0
	}
	// A logger can also stop for an hour, and that time must not be dropped.
	if gap > 0 && !canBeginDaylightSaving(earlier) {
		return 0
	}
	for _, shift := range [...]time.Duration{-time.Hour, time.Hour, day} {
		if shifted := gap + shift; shifted >= 0 && shifted <= t.maxGap() {
			return shift
		}
	}
	return 0
}

// canBeginDaylightSaving tells that the timestamp names no zone, and is at night, when clocks are put forward.
func canBeginDaylightSaving(timestamp time.Time) bool {
	isAtNight := timestamp.Hour() >= 21 || timestamp.Hour() < 4
	return timestamp.Location() == unzoned && isAtNight
}

// elapsed returns the time that passed between two rows of a GPU.
func (t *timeline) elapsed(earlier, later time.Time, line int) time.Duration {
	gap := later.Sub(earlier)
	switch shift := t.clockShift(earlier, later); {
	case shift == day:
		return gap + shift
	case shift != 0:
		t.jumps.add(line)
		return gap + shift
	case gap < 0:
		t.jumps.add(line)
		return t.interval
	default:
		return gap
	}
}
