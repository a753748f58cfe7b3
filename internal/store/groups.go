package store

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

type counterID struct {
	gpu.Key
	part uint32
}

// counterValue is the latest value of one of the driver's counters.
type counterValue struct {
	value float64
	at    time.Duration
}

// maxGains is more than two rounds of a GPU with 18 NVLinks give.
const maxGains = 512

// counterGain returns what a counter has gained since its last value, which is never negative.
func (g *GPU) counterGain(m gpu.Measure, now time.Duration) float64 {
	id := counterID{m.Key, m.Part}
	last, known := g.counters[id]
	g.counters[id] = counterValue{m.Value, now}

	gain := m.Value // the driver was reset
	if m.Value >= last.value {
		gain = m.Value - last.value
	}
	// An impossibly large step is a wrong value, or the step back from one.
	const slack = 20
	if rate := m.Reading.Info().MaxRate; known && rate > 0 && gain > slack*rate*(now-last.at+time.Second).Seconds() {
		return 0
	}
	if known && gain > 0 && len(g.judging.gains) < maxGains {
		g.judging.gains = append(g.judging.gains, gpu.Measure{Key: m.Key, Value: gain})
	}
	return gain
}

type groupReading struct {
	gpu.Telemetry // gauges only
	read, ok      bool
	// denied is set if the driver has refused a reading for lack of a permission.
	denied bool
	// described is set once a reading has shown which of the group's readings this GPU has.
	described bool
	// given has the readings that came with the latest read, including counters.
	given [gpu.NumReadings]bool
	// observed is the GPU's observed time when the reading was taken.
	observed time.Duration
	// load is the utilisation in percent when the reading was taken.
	load aggregate.Range
}

// value returns a gauge, or zero if the reading lacks it.
func (r *groupReading) value(reading gpu.Reading) float64 {
	if n := slices.IndexFunc(r.Measures, func(m gpu.Measure) bool { return m.Reading == reading }); n >= 0 {
		return r.Measures[n].Value
	}
	return 0
}

// Record stores a reading of a group. A non-nil err means that it is incomplete.
func (g *GPU) Record(now time.Duration, group gpu.Group, telemetry gpu.Telemetry, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.journal.Group(now, group, telemetry, err)
	if g.options.Span.endedBy(now) {
		return
	}
	reading := groupReading{
		Telemetry: gpu.Telemetry{
			Measures: make([]gpu.Measure, 0, len(telemetry.Measures)), Instances: telemetry.Instances, Workloads: telemetry.Workloads, Withheld: telemetry.Withheld,
		},
		read: true, ok: err == nil, denied: errors.Is(err, gpu.ErrDenied), described: err == nil || g.groups[group].described,
		observed: g.judging.observed, load: g.presentLoad(),
	}
	for _, m := range telemetry.Measures {
		info, failed := m.Reading.Info(), math.IsNaN(m.Value)
		switch {
		case failed:
			reading.described = true
		case !info.Plausible(m.Value):
			continue
		case info.Kind == gpu.Counter:
			g.totals[m.Key] += g.counterGain(m, now)
			if info.Title != "" {
				g.counts[m.Key] = m.Value
			}
		case info.Kind == gpu.Share:
			g.totals[m.Key] += shareOf(m.Value, m.Over).Sum
		default:
			reading.Measures = append(reading.Measures, m)
		}
		if !failed {
			addActivity(&g.judging.activity, m, reading.load)
		}
		if info.Deciding == "" || m.Label == info.Deciding {
			g.seen[m.Reading] = true
			reading.given[m.Reading] = reading.given[m.Reading] || !failed
		}
	}
	g.groups[group] = reading
	if group == gpu.GroupWorkloads {
		g.noteWorkloads(telemetry.Workloads, err == nil)
	}
	if group == gpu.PowerLimit.Info().Group {
		g.aggregator.SetPowerLimits(reading.value(gpu.PowerLimit), reading.value(gpu.PowerDefaultLimit))
	}
}

func (g *GPU) underMIG() bool { return g.groups[gpu.GroupMIG].value(gpu.MIGEnabled) > 0 }

// presentLoad falls back on SM activity, which is never above utilisation.
func (g *GPU) presentLoad() aggregate.Range {
	for _, signal := range [...]aggregate.Signal{aggregate.Utilization, aggregate.SMActivity} {
		if state := g.aggregator.Signal(signal); state.Standing {
			return aggregate.Range{Min: state.Value, Max: state.Value, Valid: true}
		}
	}
	return aggregate.Range{}
}

// fresh tells whether a group's reading is recent. Its age counts only observed
// time, so that a pause of this process does not make it stale.
func (g *GPU) fresh(group gpu.Group) bool { return g.freshAt(group, g.judging.observed) }

func (g *GPU) freshAt(group gpu.Group, observed time.Duration) bool {
	return observed-g.groups[group].observed <= 3*g.loop.Period(group)
}
