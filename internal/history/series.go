package history

import (
	"slices"
	"time"
)

// sumsPerBlock weighs memory against the sums that are unpacked in vain, to reach a later one of the same block.
const sumsPerBlock = 20

// series keeps consecutive sums for a time. Packed, a day of minutes takes about a tenth of the memory.
type series struct {
	keep   time.Duration
	blocks []block
	packer *packer
}

// block is a run of packed sums, each of which builds on the one before.
type block struct {
	start, end time.Duration
	count      int
	data       []byte
}

func newSeries(keep time.Duration) series { return series{keep: keep, packer: newPacker()} }

func (s *series) add(sum *Sum) {
	if len(s.blocks) == 0 || s.blocks[len(s.blocks)-1].count == sumsPerBlock {
		s.beginBlock(sum.Start)
	}
	last := &s.blocks[len(s.blocks)-1]
	last.data = s.packer.pack(last.data, sum)
	last.end = sum.End
	last.count++
}

// beginBlock also drops the blocks that are too old.
func (s *series) beginBlock(now time.Duration) {
	var buffer []byte
	if len(s.blocks) > 0 {
		// The full block keeps only the bytes that it needs.
		last := &s.blocks[len(s.blocks)-1]
		buffer = last.data[:0]
		last.data = slices.Clone(last.data)
	}
	s.blocks = slices.DeleteFunc(s.blocks, func(old block) bool { return old.end < now-s.keep })
	s.blocks = append(s.blocks, block{start: now, data: buffer})
	s.packer.restart()
}

// covered returns the time that the series has.
func (s *series) covered() (start, end time.Duration) {
	if len(s.blocks) == 0 {
		return 0, 0
	}
	return s.blocks[0].start, s.blocks[len(s.blocks)-1].end
}

// each visits, in order, the sums that reach between two times. visit must not keep them.
func (s *series) each(from, until time.Duration, visit func(*Sum)) {
	for _, b := range s.blocks {
		if b.end <= from || b.start >= until {
			continue
		}
		for sum := range s.packer.unpack(b.data) {
			if sum.End > from && sum.Start < until {
				visit(sum)
			}
		}
	}
}
