package smilog

import (
	"slices"
	"strconv"
	"time"
)

// polls numbers the rows of a log in which no column tells the GPUs apart. nvidia-smi writes a row for each GPU
// in the same order, and then sleeps, so the timestamps show which rows belong to one poll.
type polls struct {
	source rows
	// size is the number of GPUs. It is zero if the rows need no numbers, or show no polls.
	size int
	// pause is the least gap between two polls.
	pause time.Duration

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
	if len(p.ahead) == 0 && p.err == nil && p.size == 0 {
		return p.source.next()
	}
	if !p.has(1) {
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

// has reads ahead, and tells whether that many rows are left.
func (p *polls) has(count int) bool {
	for len(p.ahead) < count && p.err == nil {
		var r *row
		if r, p.err = p.source.next(); p.err == nil {
			p.ahead = append(p.ahead, r)
		}
	}
	return len(p.ahead) >= count
}

func (p *polls) examine() {
	if !p.has(1) || !p.ahead[0].has(colTimestamp) || p.ahead[0].tags() != (tags{}) {
		return
	}
	p.has(unnamedLookahead)
	// Stamps of whole seconds put the rows of a single GPU in groups too.
	if !slices.ContainsFunc(p.ahead, func(r *row) bool { return r.time.Nanosecond() != 0 }) {
		return
	}
	var gaps []time.Duration
	for i := 1; i < len(p.ahead); i++ {
		gaps = append(gaps, p.ahead[i].time.Sub(p.ahead[i-1].time))
	}
	size, shortestPause := burstLength(gaps)
	p.size = size
	p.pause = shortestPause / 2
}

// pollLength counts the rows up to the next pause.
func (p *polls) pollLength() int {
	length := 1
	for length < unnamedLookahead && p.has(length+1) && p.ahead[length].time.Sub(p.ahead[length-1].time).Abs() < p.pause {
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
	for place, r := range p.ahead[:p.size] {
		r.placeInPoll = strconv.Itoa(place)
	}
}
