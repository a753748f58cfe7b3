package smilog

import (
	"slices"
	"time"
)

// polls numbers the rows of a log in which no column tells the GPUs apart. nvidia-smi writes a row for each GPU
// in the same order, and then sleeps, so the timestamps show which rows belong to one poll.
type polls struct {
	source rowReader
	// size is the number of GPUs. It is zero if the rows need no numbers, or show no polls.
	size int
	// minPause is the least gap that ends a poll.
	minPause time.Duration

	examined bool
	ahead    []*row
	// err is why nothing comes after ahead.
	err error
	// leftInPoll is how many rows of the present poll are still in ahead.
	leftInPoll int
}

func (p *polls) next() (*row, error) {
	if !p.examined {
		p.examined = true
		p.examine()
	}
	// Most logs need no numbers, and their rows need not pass through ahead.
	if p.size == 0 && len(p.ahead) == 0 && p.err == nil {
		return p.source.next()
	}
	if !p.readAhead(1) {
		return nil, p.err
	}
	if p.size > 0 && p.leftInPoll == 0 {
		p.numberPoll()
	}
	r := p.ahead[0]
	p.ahead = p.ahead[1:]
	p.leftInPoll--
	return r, nil
}

// readAhead tells whether that many rows are left.
func (p *polls) readAhead(count int) bool {
	for len(p.ahead) < count && p.err == nil {
		var r *row
		if r, p.err = p.source.next(); p.err == nil {
			p.ahead = append(p.ahead, r)
		}
	}
	return len(p.ahead) >= count
}

// examine looks for polls in the first rows.
func (p *polls) examine() {
	if !p.readAhead(1) {
		return
	}
	if first := p.ahead[0]; !first.has(colTimestamp) || first.tags() != (tags{}) {
		return
	}
	p.readAhead(untaggedLookahead)
	// Timestamps of whole seconds put the rows of a single GPU in groups too.
	hasFraction := func(r *row) bool { return r.time.Nanosecond() != 0 }
	if !slices.ContainsFunc(p.ahead, hasFraction) {
		return
	}
	// No row has a card yet, so these are the gaps between all rows.
	size, shortestPause := findPolls(gapsOf(p.ahead))
	p.size = size
	p.minPause = shortestPause / 2
}

// pollLength counts the rows up to the next pause.
func (p *polls) pollLength() int {
	length := 1
	for length < untaggedLookahead && p.readAhead(length+1) {
		gap := p.ahead[length].time.Sub(p.ahead[length-1].time)
		if gap.Abs() >= p.minPause {
			break
		}
		length++
	}
	return length
}

// numberPoll leaves a poll with too few or too many rows as it is, because nothing says which GPUs it has.
func (p *polls) numberPoll() {
	p.leftInPoll = p.pollLength()
	if p.leftInPoll != p.size {
		return
	}
	for i, r := range p.ahead[:p.size] {
		r.placeInPoll = uint8(i + 1)
	}
}
