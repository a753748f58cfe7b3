package store

import (
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

// history sorts a GPU's seconds into situations, in bounded memory.
type history struct {
	begun bool
	// start is where the open second began, and latest is the latest sample's time.
	start, latest time.Duration
	// resumed is the time of the first sample after a pause or an outage.
	resumed time.Duration
	// before is the tally at start.
	before tally
	// watts and celsius are the readings of the open second.
	watts, celsius aggregate.Range
	records        [numSituations]record
}

// advanceHistory closes the open second if now is in a later one.
func (g *GPU) advanceHistory(now time.Duration) {
	// The aggregator and saved traces have times to the millisecond too.
	h, now := &g.history, now.Round(time.Millisecond)
	if !h.begun {
		h.begun, h.start = true, now
	}
	if g.fault != nil || now-h.latest > (aggregate.Reading{Interval: g.loop.Interval}).Hold() {
		h.resumed = now
	}
	h.latest = max(h.latest, now)
	if now/time.Second <= h.start/time.Second {
		return
	}
	s := g.openSecond()
	for situation := range h.records {
		switch r := &h.records[situation]; {
		case s.is[situation]:
			r.add(&s)
		case s.Time > 0:
			r.streak = 0
		}
	}
	h.start, h.before, h.watts, h.celsius = now, s.after, aggregate.Range{}, aggregate.Range{}
}

func (h *history) noteSample(sample *aggregate.Sample) {
	if reading, ok := sample.Get(aggregate.Power); ok {
		h.notePower(reading.Value)
	}
	if reading, ok := sample.Get(aggregate.Temperature); ok && aggregate.Temperature.Plausible(reading) {
		widen(&h.celsius, reading.Value, reading.Value)
	}
}

func (h *history) notePower(watts float64) {
	if aggregate.Power.Plausible(aggregate.Reading{Value: watts}) {
		widen(&h.watts, watts, watts)
	}
}

// fill gives a span its periods, including the open second.
func (h *history) fill(span *Span, open *second, wholeRun bool) {
	for situation := range h.records {
		var current *second
		if open.is[situation] {
			current = open
		}
		span.periods[situation] = h.records[situation].sum(span.Start, wholeRun, current)
	}
	span.Failed = span.In(Always).failed
}
