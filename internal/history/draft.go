package history

import (
	"math"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
)

// Draft is a History with the time that has not ended yet. It lets a reader see
// up to the present, and changes nothing. It is valid until the History changes.
type Draft struct {
	history   *History
	tail      []Sum
	incidents incidents
}

// Draft begins one.
func (h *History) Draft() *Draft {
	// The usual tail is the open second, the time since its last sample, and the present instant.
	const usualTail = 3
	return &Draft{history: h, tail: make([]Sum, 0, usualTail), incidents: h.incidents.clone()}
}

// Add is like History.Add.
func (d *Draft) Add(second *diagnosis.Second, judged *diagnosis.Judged) {
	d.tail = append(d.tail, Sum{})
	d.tail[len(d.tail)-1].set(second, judged)
	d.incidents.add(second, judged)
}

// Run returns the sum of the whole run.
func (d *Draft) Run() Sum {
	sum := d.history.run
	d.addTail(&sum, d.history.options.From, math.MaxInt64)
	return sum
}

func (d *Draft) addTail(sum *Sum, from, until time.Duration) {
	for n := range d.tail {
		sum.addBetween(&d.tail[n], from, until)
	}
}

// Between returns the sum of a span, or of the part of it that is remembered. A span
// that is more than a few minutes old is widened to whole minutes.
func (d *Draft) Between(from, until time.Duration) Sum {
	run := d.Run()
	day := d.history.day
	if day == nil || from <= run.Start && until >= run.End {
		return run
	}
	from, until = day.widen(max(from, 0), max(until, 0))
	sum := day.sum(from, until)
	d.addTail(&sum, from, until)
	if sum.Length() == 0 {
		sum.Start = min(until, run.End)
		sum.End = sum.Start
	}
	return sum
}

// Timeline returns the points of a chart of a span, as far as its minutes are remembered.
func (d *Draft) Timeline(span *Sum) []aggregate.Point {
	day := d.history.day
	if day == nil {
		return nil
	}
	firstMinute, _ := day.minutes.covered()
	return day.timeline(max(span.Start, firstMinute), span.End)
}

// Record returns the incidents, and what they are compared with. It stays valid.
func (d *Draft) Record() Record { return d.incidents.record() }
