package trace

import (
	"maps"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/smilog"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// maxEntriesAtOnce is far more than a driver's power ring holds.
const maxEntriesAtOnce = 4096

// maxSeries bounds the memory that an edited trace can take. A real GPU has about 300.
const maxSeries = 2048

type series struct {
	gpu.Key
	part uint32
}

// replayedGPU rebuilds the samples of one GPU from the rows of a trace.
type replayedGPU struct {
	state       *store.GPU // nil if it is not selected
	description store.Description
	carried
	series map[series]bool
	// entries collects power entries until there are as many as came together.
	entries       []aggregate.PowerEntry
	entriesWanted int64
}

func (g *replayedGPU) addSample(r *smilog.TraceRow, at time.Duration, d *detailsReader) {
	if d.cell != "" {
		g.update(d)
	}
	sample := &r.Signals
	sample.At = at
	if _, withPower := sample.Get(aggregate.Power); withPower || d.get("counters") != "" {
		sample.Counters = g.counters
	}
	cost := store.Loop{Interval: g.interval, CollectorPeriod: g.collectorPeriod}
	for signal := range aggregate.NumSignals {
		if reading, read := sample.Get(signal); read {
			reading.Interval = g.intervals[signal]
			sample.Set(signal, reading)
			if signal.Info().Source == aggregate.Polled && signal.Plausible(reading) {
				cost.Samples = 1
			}
		}
	}
	g.state.Add(sample, cost)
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

func (g *replayedGPU) addEntry(r *smilog.TraceRow, at time.Duration, d *detailsReader) {
	if count := d.get("entries"); count != "" {
		g.flushEntries()
		g.entriesWanted = min(d.integer(count), maxEntriesAtOnce)
	}
	if power, read := r.Signals.Get(aggregate.Power); read {
		g.entries = append(g.entries, aggregate.PowerEntry{At: at, Watts: power.Value})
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
