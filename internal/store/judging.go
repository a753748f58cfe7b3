package store

import (
	"math"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/history"
)

// judging is how far a GPU's time has been judged, and what has been read since.
// A snapshot goes on with a copy, so it can see up to the present and change nothing.
type judging struct {
	judge diagnosis.Judge
	// until is the end of the latest second. It means nothing before begun is set.
	until time.Duration
	begun bool
	// observed is the observed time of all the seconds.
	observed time.Duration

	// gains has what counters have gained. A first reading is no gain.
	gains    []gpu.Measure
	activity diagnosis.Activity
	failures pendingFailures
	// outages are those that have not been judged to their end, oldest first.
	outages []outage

	// These two are reused for each second.
	second diagnosis.Second
	judged diagnosis.Judged
}

// begin notes the GPU's first instant.
func (j *judging) begin(at time.Duration) {
	if !j.begun {
		j.begun = true
		j.until = at
	}
}

// judgeEndedSeconds moves the seconds that the aggregator has finished into the history.
func (g *GPU) judgeEndedSeconds() {
	ended := g.aggregator.TakeSeconds()
	for n := range ended {
		g.judge(&g.judging, &ended[n], func(second *diagnosis.Second, judged *diagnosis.Judged) {
			if g.history.Add(second, judged) {
				g.options.tellChanged()
			}
		})
	}
}

// draft returns the history up to now.
func (g *GPU) draft(now time.Duration) *history.Draft {
	draft := g.history.Draft()
	copied := new(g.judging)
	if g.hasSamples {
		g.judge(copied, new(g.aggregator.OpenSecond()), draft.Add)
	}
	now = max(now, copied.until)
	g.judge(copied, &aggregate.Second{Start: now, End: now}, draft.Add)
	return draft
}

// judge judges a second, and passes it to keep. If a time without samples
// lies before the second, that time is judged first, so no time is left out.
func (g *GPU) judge(j *judging, sums *aggregate.Second, keep func(*diagnosis.Second, *diagnosis.Judged)) {
	j.begin(sums.Start)
	for j.until < sums.Start {
		gap := aggregate.Second{Start: j.until, End: j.nextOutageEdge(sums.Start)}
		g.judgeOne(j, &gap)
		keep(&j.second, &j.judged)
	}
	g.judgeOne(j, sums)
	keep(&j.second, &j.judged)
}

func (g *GPU) judgeOne(j *judging, sums *aggregate.Second) {
	second := &j.second
	*second = diagnosis.Second{
		Start:    j.until,
		End:      max(sums.End, j.until),
		Totals:   sums.Totals,
		Extremes: sums.Extremes,
		Card:     &g.card,
		Interval: g.loop.Interval,
		Gains:    j.gains,
		Activity: j.activity,
	}
	second.Downtime = j.takeDowntime(second.Start, second.End)
	g.readGauges(second, j.observed)
	if second.Downtime.Cause != nil || g.fault != nil {
		// Reads that fail during an outage are a part of that outage.
		j.failures = pendingFailures{}
	} else if sums.Totals.Observed > 0 {
		g.findFailures(&sums.Totals, &j.failures, &second.Failed)
	}

	j.judge.Next(second, &j.judged)

	j.until = second.End
	j.observed += sums.Totals.Observed
	j.gains = j.gains[:0]
	j.activity = diagnosis.Activity{}
}

// readGauges gives a second the slow readings that are fresh when that much time has been observed.
func (g *GPU) readGauges(second *diagnosis.Second, observed time.Duration) {
	second.Gauges.Clear()
	// The driver's own count falls when it clears the errors.
	for _, key := range [...]gpu.Key{{Reading: gpu.ECCErrors, Label: gpu.Uncorrectable}, {Reading: gpu.RetiredPages}} {
		second.Gauges.Set(key, g.driverCounts[key])
	}
	for group := range gpu.NumGroups {
		reading := &g.groups[group]
		second.Periods[group] = g.loop.Period(group)
		second.LoadAt[group] = math.NaN()
		if reading.load.Valid {
			second.LoadAt[group] = reading.load.Max
		}
		if !g.freshAt(group, observed) {
			continue
		}
		for n := range reading.gauges.Measures {
			measure := &reading.gauges.Measures[n]
			second.Gauges.Set(measure.Key, measure.Value)
		}
	}
}

// timeByState returns all of the GPU's time up to a second before now. That delay lets
// the totals grow evenly, although time is judged in steps of a second.
func (g *GPU) timeByState(now time.Duration) [diagnosis.NumStates]float64 {
	at := now - time.Second
	seconds := g.history.TimeByState(at)
	// A GPU that is down may have no second that ends.
	if at > g.judging.until {
		seconds[diagnosis.StateDown] += g.judging.downtime(g.judging.until, at).Length.Seconds()
	}
	return seconds
}
