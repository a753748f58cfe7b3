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

// series is a value that the store keeps for a GPU.
type series struct {
	key  gpu.Key
	part uint32
}

// replayedGPU rebuilds the samples of one GPU from the rows of a trace.
type replayedGPU struct {
	state       *store.GPU // nil if it is not selected
	description store.Description
	carried     carried
	series      map[series]bool
	// entries collects power entries until there are as many as came together.
	entries       []aggregate.PowerEntry
	entriesWanted int64
}

func (g *replayedGPU) addSample(row *smilog.TraceRow, at time.Duration, details *detailsReader) {
	if details.cell != "" {
		g.carried.update(details)
	}
	sample := &row.Signals
	sample.At = at
	_, withPower := sample.Get(aggregate.Power)
	if withPower || details.has("counters") {
		sample.Counters = g.carried.counters
	}
	loop := store.Loop{Interval: g.carried.loopInterval, CollectorPeriod: g.carried.collectorPeriod}
	for signal := range aggregate.NumSignals {
		reading, read := sample.Get(signal)
		if !read {
			continue
		}
		reading.Interval = g.carried.signalIntervals[signal]
		sample.Set(signal, reading)
		if signal.Info().Source == aggregate.Polled && signal.Plausible(reading) {
			loop.Samples = 1
		}
	}
	g.state.Add(sample, loop)
}

// update takes the intervals and counters that have changed.
func (c *carried) update(details *detailsReader) {
	written := maps.Collect(details.all())
	take := func(key string, into *time.Duration) {
		interval := details.duration(written[key])
		if written[key] != "" && details.err == nil {
			*into = interval
		}
	}
	take(intervalKey, &c.loopInterval)
	take(collectorsKey, &c.collectorPeriod)
	for signal := range aggregate.NumSignals {
		take(intervalPrefix+signal.String(), &c.signalIntervals[signal])
	}
	var counters aggregate.ThrottleCounters
	for reason := range aggregate.NumReasons {
		total, known := c.counters.Get(reason)
		if value, changed := written[counterPrefix+reason.String()]; changed {
			total = time.Duration(details.integer(value))
			known = value != "" && details.err == nil
		}
		if known {
			counters.Set(reason, total)
		}
	}
	c.counters = counters
}

func (g *replayedGPU) addPowerEntry(row *smilog.TraceRow, at time.Duration, details *detailsReader) {
	if count := details.get("entries"); count != "" {
		g.flushEntries()
		g.entriesWanted = min(details.integer(count), maxEntriesAtOnce)
	}
	if power, read := row.Signals.Get(aggregate.Power); read {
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
	g.entries = g.entries[:0]
	g.entriesWanted = 0
}
