package aggregate

import (
	"encoding/binary"
	"iter"
	"slices"
	"time"
)

// MaxHistory is how far back the one-minute summaries reach.
const MaxHistory = 24 * time.Hour

// packedBytesPerHour is enough for a busy GPU.
const packedBytesPerHour = 60 * 150

// day has a summary of each minute. A minute is stored as the fields in which it
// differs from the one before, because most stay the same.
type day struct {
	hours []hour
	// open is the minute in progress. Of a second's fields it has only the summary.
	open second
	// previous has the fields of the latest stored minute.
	previous []uint64
	packed   []byte // room
}

// hour can be read, and dropped, without the others.
type hour struct {
	start time.Duration
	data  []byte
}

func (d *day) add(s *Stretch) {
	if start := s.Start.Truncate(time.Minute); !d.open.holds(start) {
		d.store()
		d.open = second{place: place{start: start, used: true}}
	}
	d.open.totals.Merge(&s.Totals)
	d.open.extremes.Merge(&s.Extremes)
}

func (d *day) store() {
	if d.open.totals.Observed == 0 {
		return
	}
	start := d.open.start.Truncate(time.Hour)
	if last := len(d.hours) - 1; last < 0 || d.hours[last].start != start {
		var room []byte
		if last >= 0 {
			room, d.hours[last].data = d.hours[last].data[:0], slices.Clone(d.hours[last].data)
		}
		d.hours = append(slices.DeleteFunc(d.hours, func(h hour) bool { return h.start < start-MaxHistory }), hour{start, slices.Grow(room, packedBytesPerHour)})
		clear(d.previous)
	}
	h := &d.hours[len(d.hours)-1]
	h.data = append(h.data, byte((d.open.start-start)/time.Minute))

	// Each changed field is its number from 1, and its changed bits. A zero ends the minute.
	p := packer{data: d.packed[:0], rounded: true}
	p.summary(&d.open)
	d.packed = p.data
	for field := 0; len(p.data) > 0; field++ {
		if field == len(d.previous) {
			d.previous = append(d.previous, 0)
		}
		if value := takeUvarint(&p.data); value != d.previous[field] {
			h.data = binary.AppendUvarint(append(h.data, byte(field+1)), value^d.previous[field])
			d.previous[field] = value
		}
	}
	h.data = append(h.data, 0)
}

func takeUvarint(data *[]byte) uint64 {
	value, size := binary.Uvarint(*data)
	*data = (*data)[size:]
	return value
}

// between yields the minutes that reach into that time. Each is valid only until the next is yielded.
func (d *day) between(from, to time.Duration) iter.Seq[*second] {
	wanted := func(start, length time.Duration) bool { return start+length > from && start < to }
	return func(yield func(*second) bool) {
		var minute second
		var packed []byte
		fields := make([]uint64, len(d.previous))
		for _, h := range d.hours {
			clear(fields)
			for data := h.data; len(data) > 0 && wanted(h.start, time.Hour); data = data[1:] {
				minute.start, data = h.start+time.Duration(data[0])*time.Minute, data[1:]
				for data[0] != 0 {
					field := data[0] - 1
					data = data[1:]
					fields[field] ^= takeUvarint(&data)
				}
				if !wanted(minute.start, time.Minute) {
					continue
				}
				packed = packed[:0]
				for _, value := range fields {
					packed = binary.AppendUvarint(packed, value)
				}
				(&packer{data: packed, reading: true, rounded: true}).summary(&minute)
				if !yield(&minute) {
					return
				}
			}
		}
		if d.open.used && wanted(d.open.start, time.Minute) {
			yield(&d.open)
		}
	}
}

// inRing tells whether the one-second summaries reach back to that time.
func inRing(from, now time.Duration) bool { return from >= windowStart(now, MaxWindow) }

// Between describes a part of the run: to the second if it begins within
// MaxWindow of now, and otherwise to the minute. It is not for use with Config.NoWindow.
func (a *Aggregator) Between(from, to, now time.Duration) Summary {
	from, now = max(from, a.start), max(now, a.now)
	var s Summary
	switch {
	case from == a.start && to >= now:
		s = a.runSummary(now)
	case inRing(from, now):
		s = a.ringSummary(from.Truncate(time.Second), min(to, now))
	default:
		from = max(from, now-MaxHistory).Truncate(time.Minute)
		s = Summary{Start: max(from, a.start), End: min((min(to, now) + time.Minute - 1).Truncate(time.Minute), now), ByMinute: true}
		for minute := range a.day.between(from, to) {
			s.include(minute)
		}
		if open := a.OpenStretch(); open.Start < s.End && open.End > from {
			s.include(&second{totals: open.Totals, extremes: open.Extremes})
		}
	}
	s.WorstEpisodes = a.throttling.episodes.worstBetween(s.Start, s.End, a.throttling.running())
	return s
}

// TimelineOf returns the points of a summary that Between has given.
func (a *Aggregator) TimelineOf(s *Summary) []Point {
	if inRing(s.Start, max(s.End, a.now)) {
		return a.ring.points(s.Start.Truncate(time.Second), s.End)
	}
	t := timeline{origin: s.Start.Truncate(time.Minute), width: time.Minute}
	for minute := range a.day.between(s.Start, s.End) {
		t.at(minute.start).merge(new(minute.point(minute.start)))
	}
	return t.points
}
