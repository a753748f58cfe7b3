package aggregate

import (
	"encoding/binary"
	"math"
	"math/bits"
	"time"
)

// packer writes a second as variable-length integers, or reads one back. Most
// of a second's fields are zero, so this takes a fifth of the memory, and
// loses nothing. One walk over the fields serves both directions.
type packer struct {
	data    []byte
	reading bool
	// next is where to read. Slicing data instead would cost a write barrier for each field.
	next int
}

func (p *packer) count(n *uint64) {
	switch {
	case !p.reading:
		p.data = binary.AppendUvarint(p.data, *n)
	case p.data[p.next] < 0x80:
		// Most numbers take one byte, and need no call.
		*n = uint64(p.data[p.next])
		p.next++
	default:
		value, size := binary.Uvarint(p.data[p.next:])
		*n = value
		p.next += size
	}
}

func (p *packer) counts(ns []uint64) {
	for i := range ns {
		p.count(&ns[i])
	}
}

func (p *packer) small(n *uint16) {
	wide := uint64(*n)
	p.count(&wide)
	*n = uint16(wide)
}

// duration writes whole milliseconds as such. The lowest bit tells the unit.
func (p *packer) duration(d *time.Duration) {
	n := uint64(*d)<<1 | 1
	if *d%time.Millisecond == 0 {
		n = uint64(*d/time.Millisecond) << 1
	}
	p.count(&n)
	if p.reading {
		*d = time.Duration(n >> 1)
		if n&1 == 0 {
			*d *= time.Millisecond
		}
	}
}

func (p *packer) durations(ds []time.Duration) {
	for i := range ds {
		p.duration(&ds[i])
	}
}

func (p *packer) float(f *float64) {
	n := math.Float64bits(*f)
	// The last bytes of a round number are zero, so in reverse order it is a small integer.
	n = bits.ReverseBytes64(n)
	p.count(&n)
	*f = math.Float64frombits(bits.ReverseBytes64(n))
}

func (p *packer) bounds(r *Range) {
	var valid uint64
	if r.Valid {
		valid = 1
	}
	p.count(&valid)
	r.Valid = valid == 1
	p.float(&r.Min)
	p.float(&r.Max)
}

// summary walks all fields of a second except its distributions.
func (p *packer) summary(s *second) {
	t := &s.totals
	for _, d := range [...]*time.Duration{&t.Observed, &t.Busy, &t.LongestHWThermal, &t.IdleGapTime} {
		p.duration(d)
	}
	for _, ds := range [...][]time.Duration{t.Known[:], t.Throttled[:], t.BusyByCause[:], t.ClockKnown[:], t.ByReason[:], t.LongestEpisode[:], t.UnseenTime[:]} {
		p.durations(ds)
	}
	p.counts(t.Episodes[:])
	p.counts(t.UnseenEpisodes[:])
	p.count(&t.IdleGaps)
	for cause := range t.ClockLost {
		p.float(&t.ClockLost[cause])
	}
	p.float(&t.Work)
	p.float(&t.WorkClockLost)
	p.float(&s.swing)
	for _, i := range [...]*Integral{&t.BusySMClock, &t.Power, &t.Utilization, &t.SMActivity} {
		p.float(&i.Sum)
		p.duration(&i.Over)
	}
	for _, r := range [...]*Range{&s.extremes.SMClock, &s.extremes.BusySMClock, &s.extremes.Power, &s.extremes.Temperature, &s.extremes.PowerLimit, &s.latePower} {
		p.bounds(r)
	}
}

func (p *packer) weights(list *weights) {
	length := uint64(len(*list))
	p.count(&length)
	if p.reading {
		*list = append((*list)[:0], make(weights, length)...)
	}
	for i := range *list {
		p.small(&(*list)[i].bucket)
		p.small(&(*list)[i].millis)
	}
}

func (p *packer) distributions(s *second) {
	p.weights(&s.clock)
	p.weights(&s.power)
}
