package smilog

import (
	"maps"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// maxEntriesAtOnce is far more than a driver's power ring holds.
const maxEntriesAtOnce = 4096

// replayedGPU rebuilds the samples of one GPU from the rows of a trace.
type replayedGPU struct {
	state       *store.GPU // nil if it is not selected
	description description
	carried
	// entries collects power entries until there are as many as came together.
	entries       []aggregate.PowerEntry
	entriesWanted int64
}

func (g *replayedGPU) addSample(r *row, at time.Duration, d *detailsReader) {
	withCounters := r.states[aggregate.Power] == present
	if d.cell != "" {
		g.update(d)
		withCounters = withCounters || d.get("counters") != ""
	}
	sample := aggregate.Sample{At: at}
	if withCounters {
		sample.Counters = g.counters
	}
	cost := store.Loop{Interval: g.interval, CollectorPeriod: g.collectorPeriod}
	for signal := range aggregate.NumSignals {
		reading := r.readings[signal]
		reading.Interval = g.intervals[signal]
		switch r.states[signal] {
		case present:
			if sample.Set(signal, reading); signal.Info().Source == aggregate.Polled && signal.Plausible(reading) {
				cost.Samples = 1
			}
		case failed:
			sample.Fail(signal)
		case absent:
			if slices.ContainsFunc(r.sources[signal], func(c column) bool { return r.cell(c) != "" }) {
				sample.Withdraw(signal)
			}
		}
	}
	g.state.Add(&sample, cost)
}

// update takes the intervals and counters that have changed.
func (g *replayedGPU) update(d *detailsReader) {
	written := maps.Collect(d.all())
	take := func(key string, into *time.Duration) {
		if interval := d.duration(written[key]); written[key] != "" && d.err == nil {
			*into = interval
		}
	}
	take(intervalKey, &g.interval)
	take(collectorsKey, &g.collectorPeriod)
	for signal := range aggregate.NumSignals {
		take(intervalPrefix+signal.String(), &g.intervals[signal])
	}
	var counters aggregate.ThrottleCounters
	for reason := range aggregate.NumReasons {
		total, known := g.counters.Get(reason)
		if value, changed := written[counterPrefix+reason.String()]; changed {
			total = time.Duration(d.integer(value))
			known = value != "" && d.err == nil
		}
		if known {
			counters.Set(reason, total)
		}
	}
	g.counters = counters
}

func (g *replayedGPU) addEntry(r *row, at time.Duration, d *detailsReader) {
	if count := d.get("entries"); count != "" {
		g.flushEntries()
		g.entriesWanted = min(d.integer(count), maxEntriesAtOnce)
	}
	if r.states[aggregate.Power] == present {
		g.entries = append(g.entries, aggregate.PowerEntry{At: at, Watts: r.readings[aggregate.Power].Value})
	}
	if int64(len(g.entries)) >= g.entriesWanted {
		g.flushEntries()
	}
}

func (g *replayedGPU) flushEntries() {
	if len(g.entries) > 0 {
		g.state.AddPower(g.entries)
	}
	g.entries, g.entriesWanted = g.entries[:0], 0
}
