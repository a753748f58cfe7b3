package aggregate

import (
	"iter"
	"time"
)

// MaxWindow is how far back the one-second summaries reach.
const MaxWindow = 5 * time.Minute

// ClockBinMHz is the width of the bins of [Summary.BusyByClock].
const ClockBinMHz = 50

const (
	ringSeconds = int(MaxWindow/time.Second) + 1 // and the second in progress
	// openSeconds can still be changed, by power that comes late.
	openSeconds = int(entriesHold/time.Second) + 1
	clockBins   = maxClockMHz/ClockBinMHz + 1
	// These are enough for a second of a busy GPU. One that needs more grows
	// its slot once, and keeps that size.
	bucketsPerSecond     = 56
	packedBytesPerSecond = 384
)

// second summarises one second of the caller's time.
type second struct {
	place
	totals   Totals
	extremes Extremes
	// clock has busy time by bin, and power has time by native bucket.
	clock, power weights
	// latePower covers the power entries that arrived in this second, whenever
	// they were taken. Without it a peak could fall between two scrapes.
	latePower Range
	// swing is the largest rise or fall of power. Only a node's seconds have it.
	swing float64
}

// place says which seconds a slot holds.
type place struct {
	start time.Duration
	used  bool
	// repeats is how many seconds before start were equal to it. They have no slot.
	repeats int
}

func (p place) holds(start time.Duration) bool { return p.used && p.start == start }

// weights is a sparse histogram of one second.
type weights []weight

type weight struct{ bucket, millis uint16 }

func (list *weights) add(bucket uint16, d time.Duration) {
	// The search goes backwards, because the latest bucket is the likeliest.
	i := len(*list) - 1
	for i >= 0 && (*list)[i].bucket != bucket {
		i--
	}
	if i < 0 {
		i = len(*list)
		*list = append(*list, weight{bucket: bucket})
	}
	(*list)[i].millis += uint16(d / time.Millisecond)
}

func (list weights) addTo(dense []uint64) {
	for _, w := range list {
		dense[w.bucket] += uint64(w.millis)
	}
}

func (s *second) addPower(where position, d time.Duration) {
	s.totals.Power.add(where.value, d)
	s.power.add(where.native, d)
}

// repeatedSeconds returns the number of whole seconds between the two times,
// minus one. It is zero unless from is the start of a second.
func repeatedSeconds(from, to time.Duration) int {
	if from%time.Second != 0 {
		return 0
	}
	return max(int((to-from)/time.Second)-1, 0)
}

// ring holds the latest seconds, and packs all but the last few. A slot that
// time jumped over keeps its old start, so it falls outside every window
// without being cleared.
type ring struct {
	recent [openSeconds]second
	// packed is empty with Config.NoWindow.
	packed []packedSecond
}

type packedSecond struct {
	place
	data []byte
}

func newRing(config Config) *ring {
	r := &ring{}
	for i := range r.recent {
		r.recent[i].clock = make(weights, 0, bucketsPerSecond)
		r.recent[i].power = make(weights, 0, bucketsPerSecond)
	}
	if !config.NoWindow {
		r.packed = make([]packedSecond, ringSeconds)
	}
	buffer := make([]byte, len(r.packed)*packedBytesPerSecond)
	for i := range r.packed {
		r.packed[i].data = buffer[:0:packedBytesPerSecond]
		buffer = buffer[packedBytesPerSecond:]
	}
	return r
}

// slot returns where the second that begins at start is packed, or nil if none is.
func (r *ring) slot(start time.Duration) *packedSecond {
	if len(r.packed) == 0 {
		return nil
	}
	return &r.packed[int(start/time.Second)%ringSeconds]
}

// open returns an empty slot for the second that begins at start.
func (r *ring) open(start time.Duration, repeats int) *second {
	reused := &r.recent[int(start/time.Second)%openSeconds]
	if reused.used && reused.start >= start-MaxWindow {
		r.pack(reused)
	}
	*reused = second{
		place: place{start: start, used: true, repeats: repeats},
		clock: reused.clock[:0],
		power: reused.power[:0],
	}
	return reused
}

func (r *ring) pack(s *second) {
	slot := r.slot(s.start)
	if slot == nil {
		return
	}
	writer := packer{data: slot.data[:0]}
	writer.summary(s)
	writer.distributions(s)
	slot.place = s.place
	slot.data = writer.data
}

// unpack fills s with the second that begins at start. It reports whether that second is packed.
func (r *ring) unpack(start time.Duration, extent extent, s *second) bool {
	slot := r.slot(start)
	if slot == nil || !slot.holds(start) {
		return false
	}
	s.place = slot.place
	reader := packer{data: slot.data, reading: true}
	reader.summary(s)
	if extent == withDistributions {
		reader.distributions(s)
	}
	return true
}

// recorded returns the second that holds at, or nil if it is packed or has no slot.
func (r *ring) recorded(at time.Duration) *second {
	if s := &r.recent[int(at/time.Second)%openSeconds]; s.holds(at.Truncate(time.Second)) {
		return s
	}
	return nil
}

// extent says how much of each second a reader needs.
type extent bool

const (
	withoutDistributions extent = false
	withDistributions    extent = true
)

// between yields, in order, the recorded seconds that begin from start to end.
// A second is valid only until the next is yielded.
func (r *ring) between(start, end time.Duration, extent extent) iter.Seq2[time.Duration, *second] {
	return func(yield func(time.Duration, *second) bool) {
		var unpacked second
		for at := start; at <= end; at += time.Second {
			s := r.recorded(at)
			if s == nil && r.unpack(at, extent, &unpacked) {
				s = &unpacked
			}
			if s == nil {
				continue
			}
			first := max(start, at-time.Duration(s.repeats)*time.Second)
			for each := first; each <= at; each += time.Second {
				if !yield(each, s) {
					return
				}
			}
		}
	}
}

func (r *ring) points(start, end time.Duration) []Point {
	count := max(int((end-start)/time.Second), 0) + 1
	points := make([]Point, 0, min(count, ringSeconds))
	for at, s := range r.between(start, end, withoutDistributions) {
		points = append(points, pointOf(at, time.Second, &s.totals, &s.extremes))
	}
	return points
}

// InWindow tells whether the one-second summaries reach back from now to that time.
func InWindow(from, now time.Duration) bool { return from >= windowStart(now, MaxWindow) }

// windowStart goes back from the second in progress by window, rounded up to
// whole seconds.
func windowStart(now, window time.Duration) time.Duration {
	window = min(max(window, 0), MaxWindow)
	window = (window + time.Second - 1).Truncate(time.Second)
	return max(now.Truncate(time.Second)-window, 0)
}
