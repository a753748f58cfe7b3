package fleet

import (
	"cmp"
	"context"
	"math"
	"slices"

	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
)

// column is one of the series that are read step by step.
type column int

const (
	observedColumn column = iota
	busyColumn
	cyclesColumn
	clockKnownColumn
	reasonsKnownColumn
	utilizationKnownColumn
	cappedColumn
	wattsSumColumn
	wattsCountColumn
	celsiusColumn
	maxCelsiusColumn
	limitColumn
	defaultLimitColumn
	lostColumn
	numColumns
)

// columnQueries leave out counters that are still 0, as most causes are. One
// cause is kept, to tell a GPU that lost nothing from one that reports no loss.
func (r Request) columnQueries() [numColumns]string {
	return [numColumns]string{
		observedColumn:         r.series("observed_seconds_total"),
		busyColumn:             r.series("busy_seconds_total"),
		cyclesColumn:           r.series("sm_busy_cycles_total"),
		clockKnownColumn:       r.series("sm_clock_observed_busy_seconds_total"),
		reasonsKnownColumn:     r.series("signal_observed_seconds_total", "signal", "reasons"),
		utilizationKnownColumn: r.series("signal_observed_seconds_total", "signal", "utilization"),
		cappedColumn:           r.series("throttled_busy_seconds_total", "cause", "power_cap") + " > 0",
		wattsSumColumn:         r.series("power_window_watts_sum"),
		wattsCountColumn:       r.series("power_window_watts_count"),
		celsiusColumn:          r.series("temperature_celsius"),
		maxCelsiusColumn:       r.series("temperature_window_max_celsius"),
		limitColumn:            r.series("power_limit_watts"),
		defaultLimitColumn:     r.series("power_default_limit_watts"),
		lostColumn:             r.series("clock_lost_seconds_total") + " > 0 or " + r.series("clock_lost_seconds_total", "cause", "unknown"),
	}
}

// points is a series' value at each point of a range, and NaN where it has none.
// Step i is the time from point i-1 to point i.
type points []float64

func newPoints(values []model.SamplePair, over v1.Range) points {
	p := slices.Repeat(points{math.NaN()}, int(over.End.Sub(over.Start)/over.Step)+1)
	for _, value := range values {
		if i := int(value.Timestamp.Time().Sub(over.Start).Round(over.Step) / over.Step); i >= 0 && i < len(p) {
			p[i] = float64(value.Value)
		}
	}
	return p
}

func (p points) has(i int) bool { return p != nil && finite(p[i]) }

func (p points) spans(step int) bool { return p.has(step-1) && p.has(step) }

// increase is a counter's growth in a step. A counter that was left out counts as 0.
func (p points) increase(step int) float64 {
	switch {
	case p.spans(step):
		return max(0, p[step]-p[step-1])
	case p.has(step):
		return p[step]
	}
	return 0
}

// track is one GPU's series from one target.
type track struct {
	target  model.Fingerprint
	columns [lostColumn]points
	lost    map[string]points
}

// tracks reads the GPUs' series over a range. The tracks of a GPU are always in the same order.
func (c *Client) tracks(ctx context.Context, request Request, over v1.Range) (map[identity][]*track, error) {
	queries := request.columnQueries()
	answers, err := inParallel(ctx, len(queries), func(ctx context.Context, i int) (model.Matrix, error) {
		return c.matrix(ctx, queries[i], over)
	})
	if err != nil {
		return nil, err
	}
	all := map[identity][]*track{}
	for i, answer := range answers {
		for _, series := range answer {
			id, target := request.identify(series.Metric), targetOf(series.Metric)
			at, found := slices.BinarySearchFunc(all[id], target, func(t *track, target model.Fingerprint) int { return cmp.Compare(t.target, target) })
			if !found {
				all[id] = slices.Insert(all[id], at, &track{target: target, lost: map[string]points{}})
			}
			if t, values := all[id][at], newPoints(series.Values, over); column(i) == lostColumn {
				t.lost[string(series.Metric["cause"])] = values
			} else {
				t.columns[i] = values
			}
		}
	}
	return all, nil
}

// covering returns the first track that covers a step without a restart, or nil.
// Using one target at a time keeps duplicate scrapes from counting twice.
func covering(tracks []*track, step int) *track {
	for _, t := range tracks {
		if observed := t.columns[observedColumn]; observed.spans(step) && observed[step] >= observed[step-1] {
			return t
		}
	}
	return nil
}

// lostShare is the share of a step's observed time that was lost. Busy time in
// which the clock was not known is taken to be like the rest.
func (t *track) lostShare(step int) float64 {
	seconds := 0.0
	for _, lost := range t.lost {
		seconds += lost.increase(step)
	}
	if known := t.columns[clockKnownColumn]; known.spans(step) && known.increase(step) > 0 {
		seconds *= t.columns[busyColumn].increase(step) / known.increase(step)
	}
	return seconds / t.columns[observedColumn].increase(step)
}

// addStep adds one step of the track to a GPU's usage.
func (t *track) addStep(step int, to *Usage) {
	observed := t.columns[observedColumn].increase(step)
	counter := func(into **float64, c column) {
		if t.columns[c].spans(step) {
			combine(into, t.columns[c].increase(step), sum)
		}
	}
	gauge := func(into **float64, c column, with func(a, b float64) float64) {
		if t.columns[c].has(step) {
			combine(into, t.columns[c][step], with)
		}
	}

	to.ObservedSeconds += observed
	counter(&to.BusySeconds, busyColumn)
	counter(&to.BusyCycles, cyclesColumn)
	to.ClockSeconds += t.columns[clockKnownColumn].increase(step)
	counter(&to.ReasonsSeconds, reasonsKnownColumn)
	counter(&to.UtilizationSeconds, utilizationKnownColumn)
	to.CappedSeconds += t.columns[cappedColumn].increase(step)
	for cause, lost := range t.lost {
		to.LostSeconds[cause] += lost.increase(step)
	}
	if t.columns[wattsSumColumn].spans(step) && t.columns[wattsCountColumn].spans(step) {
		to.WattMilliseconds += t.columns[wattsSumColumn].increase(step)
		to.PowerMilliseconds += t.columns[wattsCountColumn].increase(step)
	}
	gauge(&to.MaxCelsius, maxCelsiusColumn, math.Max)
	gauge(&to.LimitWatts, limitColumn, math.Min)
	gauge(&to.DefaultLimitWatts, defaultLimitColumn, math.Max)
	if observed > 0 {
		gauge(&to.MeanCelsius, celsiusColumn, func(mean, now float64) float64 { return mean + (now-mean)*observed/to.ObservedSeconds })
	}
}
