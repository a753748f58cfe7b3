package aggregate

import "time"

const (
	blockSeconds = 20
	blockLength  = blockSeconds * time.Second
	ringBlocks   = int(MaxWindow/blockLength) + 1
)

// block is the sum of some packed seconds, which no longer change. Without
// blocks, unpacking five minutes would be a third of each scrape's cost.
type block struct {
	start   time.Duration
	seconds int
	sum     Summary
}

func (r *ring) blockOf(at time.Duration) *block { return &r.blocks[int(at/blockLength)%ringBlocks] }

func (r *ring) addToBlock(s *second) {
	b := r.blockOf(s.start)
	if start := s.start.Truncate(blockLength); b.start != start {
		*b = block{start: start}
	}
	// A second that stands for others leaves its block incomplete, and so unused.
	if s.repeats == 0 {
		b.seconds++
		b.sum.include(s)
	}
}

// WindowTotals returns a snapshot's Window without its distributions and episodes, and costs less.
func (a *Aggregator) WindowTotals(now, window time.Duration) Summary {
	now = max(now.Round(time.Millisecond), a.now)
	from := windowStart(now, window)
	s := Summary{Start: max(from, a.start), End: now}
	includeUntil := func(last time.Duration) {
		for _, second := range a.ring.between(from, last, withoutDistributions) {
			s.include(second)
		}
	}
	for at := (from + blockLength - 1).Truncate(blockLength); at < now && a.ring.blocks != nil; at += blockLength {
		if b := a.ring.blockOf(at); b.start == at && b.seconds == blockSeconds {
			includeUntil(at - time.Second)
			s.Totals.Merge(&b.sum.Totals)
			s.Extremes.Merge(&b.sum.Extremes)
			from = at + blockLength
		}
	}
	includeUntil(now)
	return s
}
