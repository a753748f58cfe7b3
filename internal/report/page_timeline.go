package report

import (
	"html/template"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/report/chart"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// pageTimeline is a stack of charts that share a time axis.
type pageTimeline struct {
	Lanes  []lane
	Times  template.HTML
	Values string
	Legend []pageKey
}

// lane is the chart of one signal.
type lane struct {
	Title, Class, Resolution string
	Levels                   []chart.Level
	SVG                      template.HTML
}

type pageKey struct{ Class, Name string }

// pagePower is the section on the sum of power over the node's GPUs.
type pagePower struct {
	Summary  string
	Measures []pageMeasure
	Timeline *pageTimeline
}

func (r *Report) pageSpan() chart.Span {
	return chart.Span{Origin: r.node.Origin, Start: r.start, End: r.end}
}

// singleReading is true of a snapshot. A chart or an episode of it would show time that nobody saw.
func (a *assessment) singleReading() bool { return a.Loop.Samples == 1 }

func (r *Report) pageChart(a *assessment) *chart.Timeline {
	if a.singleReading() {
		return nil
	}
	return chart.NewTimeline(r.pageID(a), r.pageSpan(), a.Timeline, a.KnowsBusy)
}

func (r *Report) pageTimeline(a *assessment) *pageTimeline {
	c := r.pageChart(a)
	if c == nil {
		return nil
	}
	t := &pageTimeline{Times: c.Times(), Values: c.Values()}
	add := func(signal aggregate.Signal, title, class string, levels []chart.Level, svg template.HTML) {
		t.Lanes = append(t.Lanes, lane{title, class, pageResolution(a.Signals[signal].Resolution), levels, svg})
	}
	seen := &a.span.Extremes
	if seen.SMClock.Valid {
		levels := pageLevel("reference", "", a.ReferenceMHz, "MHz")
		marked := a.Detail.WorstEpisodes[:min(len(a.Detail.WorstEpisodes), pageUnfoldedEpisodes)]
		add(aggregate.SMClock, "SM clock, MHz", "clock", levels, c.Clock(seen.SMClock, levels, marked, a.pageMarks()))
	}
	if a.span.Totals.Known[aggregate.Reasons] > 0 {
		add(aggregate.Reasons, "Time throttled", "throttled", nil, c.Throttled())
	}
	if a.span.Totals.Utilization.Over > 0 {
		add(aggregate.Utilization, "Utilisation", "load", nil, c.Utilization())
	} else if a.span.Totals.Known[aggregate.Reasons] > 0 {
		add(aggregate.Reasons, "Time busy", "load", nil, c.Busy())
	}
	if seen.Power.Valid {
		levels := a.pagePowerLevels()
		add(aggregate.Power, "Power, W", "power", levels, c.Power(seen.Power, levels))
	}
	if seen.Temperature.Valid {
		add(aggregate.Temperature, "Temperature, °C", "temperature", nil, c.Temperature(seen.Temperature))
	}

	t.Legend = pageScaleKeys(a.Timeline, seen.SMClock.Valid || seen.Power.Valid || seen.Temperature.Valid)
	for cause := range aggregate.NumThrottleCauses {
		if throttled := a.span.Totals.Throttled[cause]; throttled > 0 {
			t.Legend = append(t.Legend, pageKey{cause.String(), causeName(cause) + ", " + words.Duration(throttled)})
		}
	}
	if slices.ContainsFunc(a.Incidents, func(i verdict.Incident) bool { return i.End >= r.start }) && seen.SMClock.Valid {
		t.Legend = append(t.Legend, pageKey{"incident " + string(severityTone(a.Severity())), "incident"})
	}
	if idle := c.Idle(); idle > 0 {
		t.Legend = append(t.Legend, pageKey{"idle", "idle, " + words.Duration(idle)})
		if seen.SMClock.Valid {
			t.Legend = append(t.Legend, pageKey{"resting", "clock while idle"})
		}
	}
	if c.HasGaps() {
		t.Legend = append(t.Legend, pageKey{"unseen", "no readings"})
	}
	return t
}

// pageResolution rounds, because a resolution is estimated from readings that come 10 ms apart.
func pageResolution(resolution time.Duration) string {
	switch {
	case resolution == 0:
		return "unknown"
	case resolution > 50*time.Millisecond:
		resolution = resolution.Round(10 * time.Millisecond)
	}
	return words.Duration(resolution)
}

// pageScaleKeys explain the line and the band, and say how long one point is.
func pageScaleKeys(points []aggregate.Point, hasBands bool) []pageKey {
	keys := []pageKey{{"mean", "mean of each " + words.Duration(points[0].Width)}}
	if hasBands {
		keys = append(keys, pageKey{"range", "lowest to highest reading"})
	}
	return keys
}

// pageLevel returns no level if the value is not known.
func pageLevel(name, class string, value float64, unit string) []chart.Level {
	if value == 0 {
		return nil
	}
	return []chart.Level{{Name: name + " " + words.Whole(value) + " " + unit, Class: class, Value: value}}
}

// pagePowerLevels gives the limits that were in force, which may not be the present one.
func (a *assessment) pagePowerLevels() []chart.Level {
	limit := a.span.Extremes.PowerLimit
	levels := pageLevel("limit", "", limit.Min, "W")
	if limit.Max != limit.Min {
		levels = append(pageLevel("lowest limit", "", limit.Min, "W"), pageLevel("highest limit", "", limit.Max, "W")...)
	}
	if byDefault, _ := a.Value(gpu.PowerDefaultLimit); byDefault != limit.Min && byDefault != limit.Max {
		levels = append(levels, pageLevel("default", "default", byDefault, "W")...)
	}
	return levels
}

// pagePower returns nil for a single GPU, whose own section says it all.
func (r *Report) pagePower(present bool) *pagePower {
	sum, sentence := r.power(), r.powerSentence()
	if sentence == "" {
		return nil
	}
	watts := func(value float64) string { return words.Whole(value) + " W" }
	mean, knowsMean := sum.Integral.Mean()
	now, knowsNow := r.pageSum(func(a *assessment) (float64, bool) {
		return a.Signals[aggregate.Power].Value, present && a.Up && a.Signals[aggregate.Power].Valid
	})
	p := &pagePower{
		Summary: sentence,
		Measures: []pageMeasure{
			{Name: "Peak", Value: watts(sum.Range.Max), Now: textIf(knowsNow, watts(now))},
			{Name: "Largest swing", Over: "within a second", Value: watts(sum.MaxSwing)},
			{Name: "99th percentile", Value: watts(sum.Quantiles.P99)},
			{Name: "Median", Value: watts(sum.Quantiles.P50)},
			{Name: "Mean", Value: textIf(knowsMean, watts(mean))},
			{Name: "Lowest", Value: watts(sum.Range.Min)},
		},
	}
	if c := chart.NewTimeline("power", r.pageSpan(), r.node.Power.Timeline, false); c != nil {
		limits, _ := r.pageSum(func(a *assessment) (float64, bool) { return a.Value(gpu.PowerLimit) })
		levels := pageLevel("sum of limits", "", limits, "W")
		p.Timeline = &pageTimeline{
			Lanes: []lane{{Title: "Power, W", Class: "power", Levels: levels, SVG: c.Power(sum.Range, levels)}},
			Times: c.Times(), Values: c.Values(), Legend: pageScaleKeys(r.node.Power.Timeline, true),
		}
		if c.HasGaps() {
			p.Timeline.Legend = append(p.Timeline.Legend, pageKey{"unseen", "not known"})
		}
	}
	return p
}

// pageSum adds a figure over the GPUs. It is zero and unknown if any GPU lacks it.
func (r *Report) pageSum(of func(*assessment) (float64, bool)) (sum float64, known bool) {
	for _, a := range r.gpus {
		value, known := of(a)
		if !known {
			return 0, false
		}
		sum += value
	}
	return sum, true
}
