package store

import (
	"errors"
	"math"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// counterID names one part of a counter, such as the errors of one NVLink.
type counterID struct {
	gpu.Key
	part uint32
}

// counterValue is the latest value of one of the driver's counters.
type counterValue struct {
	value float64
	at    time.Duration
}

// maxGains bounds the gains of one second. Two reads of a GPU with 18 NVLinks give fewer.
const maxGains = 512

// counterGain returns what a counter has gained since its last value, which is never negative.
func (g *GPU) counterGain(measure gpu.Measure, now time.Duration) float64 {
	id := counterID{Key: measure.Key, part: measure.Part}
	last, known := g.counters[id]
	g.counters[id] = counterValue{value: measure.Value, at: now}
	if !known {
		return measure.Value
	}

	gain := measure.Value - last.value
	if gain < 0 {
		// The driver was reset, and has counted from zero since.
		gain = measure.Value
	}
	// An impossibly large step is a wrong value, or the step back from one.
	const slack = 20
	maxRate := measure.Reading.Info().MaxRate
	elapsed := now - last.at + time.Second
	if maxRate > 0 && gain > slack*maxRate*elapsed.Seconds() {
		return 0
	}
	if gain > 0 && len(g.judging.gains) < maxGains {
		g.judging.gains = append(g.judging.gains, gpu.Measure{Key: measure.Key, Value: gain})
	}
	return gain
}

// groupReading is the latest read of a group.
type groupReading struct {
	// gauges is what was read, without the counters and the shares.
	gauges gpu.Telemetry
	// tried is false before the first read.
	tried bool
	// complete tells that the read had no error.
	complete bool
	// denied is set if the driver has refused a reading for lack of a permission.
	denied bool
	// described is set once a read has shown which of the group's readings this GPU has.
	described bool
	// given has the readings that came with the latest read, including counters.
	given [gpu.NumReadings]bool
	// failed has the readings that have failed since the last complete read. A failure does not
	// show that the card has the reading: while the driver is down, every call fails.
	failed [gpu.NumReadings]bool
	// observed is the GPU's observed time when the group was read.
	observed time.Duration
	// load is the utilisation in percent when the group was read.
	load aggregate.Range
}

// value returns a gauge, or zero if the read lacks it.
func (r *groupReading) value(reading gpu.Reading) float64 {
	for _, measure := range r.gauges.Measures {
		if measure.Reading == reading {
			return measure.Value
		}
	}
	return 0
}

// forgetValues keeps only what is known of the GPU's abilities.
func (r *groupReading) forgetValues() {
	r.gauges = gpu.Telemetry{}
	r.complete = false
	r.given = [gpu.NumReadings]bool{}
}

// Record stores a read of a group. A non-nil err means that it is incomplete.
func (g *GPU) Record(now time.Duration, group gpu.Group, telemetry gpu.Telemetry, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.journal.Group(now, group, telemetry, err)
	if g.options.Span.endedBy(now) {
		return
	}
	reading := groupReading{
		gauges:    telemetry,
		tried:     true,
		complete:  err == nil,
		denied:    errors.Is(err, gpu.ErrDenied),
		described: err == nil || g.groups[group].described,
		observed:  g.judging.observed,
		load:      g.presentLoad(),
	}
	if !reading.complete {
		reading.failed = g.groups[group].failed
	}
	reading.gauges.Measures = make([]gpu.Measure, 0, len(telemetry.Measures))
	for _, measure := range telemetry.Measures {
		g.recordMeasure(now, measure, &reading)
	}
	g.groups[group] = reading
	if group == gpu.GroupWorkloads {
		g.noteWorkloads(telemetry.Workloads, reading.complete)
	}
	if group == gpu.PowerLimit.Info().Group {
		g.aggregator.SetPowerLimits(reading.value(gpu.PowerLimit), reading.value(gpu.PowerDefaultLimit))
	}
}

// recordMeasure takes one value of a read. NaN stands for a reading that failed.
func (g *GPU) recordMeasure(now time.Duration, measure gpu.Measure, reading *groupReading) {
	info := measure.Reading.Info()
	// Of a reading with several labels, one can decide whether it counts as given.
	decides := info.Deciding == "" || measure.Label == info.Deciding
	if math.IsNaN(measure.Value) {
		reading.described = true
		if decides {
			reading.failed[measure.Reading] = true
		}
		return
	}
	if !info.Plausible(measure.Value) {
		return
	}

	switch info.Kind {
	case gpu.Counter:
		g.totals[measure.Key] += g.counterGain(measure, now)
		if info.Title != "" {
			g.driverCounts[measure.Key] = measure.Value
		}
	case gpu.Share:
		g.totals[measure.Key] += shareOf(measure.Value, measure.Over).Sum
	default:
		reading.gauges.Measures = append(reading.gauges.Measures, measure)
	}
	addActivity(&g.judging.activity, measure, reading.load)
	if decides {
		g.everGiven[measure.Reading] = true
		reading.given[measure.Reading] = true
	}
}

func (g *GPU) underMIG() bool { return g.groups[gpu.GroupMIG].value(gpu.MIGEnabled) > 0 }

// presentLoad falls back on SM activity, which is never above utilisation.
func (g *GPU) presentLoad() aggregate.Range {
	for _, signal := range [...]aggregate.Signal{aggregate.Utilization, aggregate.SMActivity} {
		if state := g.aggregator.Signal(signal); state.Valid {
			return aggregate.Range{Min: state.Value, Max: state.Value, Valid: true}
		}
	}
	return aggregate.Range{}
}

// fresh tells whether a group's reading is recent. Its age counts only observed
// time, so that a pause of this process does not make it stale.
func (g *GPU) fresh(group gpu.Group) bool { return g.freshAt(group, g.judging.observed) }

func (g *GPU) freshAt(group gpu.Group, observed time.Duration) bool {
	age := observed - g.groups[group].observed
	return age <= 3*g.loop.Period(group)
}
