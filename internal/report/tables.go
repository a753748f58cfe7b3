package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

func cell(text string, known bool) string {
	if !known {
		return "-"
	}
	return text
}

// figureTable has what the overview leaves out, with a row for each GPU.
func (r *Report) figureTable() [][]string {
	rows := [][]string{{noun(r.gpus), "Busy", "Lowest MHz", "Clock lost", "Throttled", "Mean W", "Limit W"}}
	mixedModels := r.commonModel() == "" && slices.ContainsFunc(r.gpus, func(a *assessment) bool { return a.Model != "" })
	if mixedModels {
		rows[0] = append(rows[0], "Model")
	}
	for _, a := range r.gpus {
		row := a.cells()
		if mixedModels {
			row = append(row, cell(a.Model, a.Model != ""))
		}
		rows = append(rows, row)
	}
	return rows
}

func (a *assessment) cells() []string {
	f, extremes := a.Figures, &a.span.Extremes
	// Figures from before a GPU stopped giving them would read as if it were well.
	up := a.Up || !a.Problem()
	clock := up && !a.Failing[gpu.SMClock]
	watts, knowsPower := a.totals.Power.Mean()
	return []string{
		a.name(),
		cell(words.Percent(f.BusyShare()), up && a.KnowsBusy),
		cell(words.Whole(extremes.BusySMClock.Min), clock && extremes.BusySMClock.Valid && a.totals.Busy > 0),
		cell(words.Percent(f.WorkLostShare()), clock && f.CountsLoss() && a.totals.Busy > 0),
		cell(words.Percent(f.ThrottledShare()), up && f.Has(aggregate.Reasons) && !a.Failing[gpu.Reasons]),
		cell(words.Whole(watts), knowsPower),
		cell(words.Whole(extremes.PowerLimit.Max), extremes.PowerLimit.Valid),
	}
}

// shownEpisodes is how many of the worst episodes the text lists.
const shownEpisodes = 3

// episodeTable lists the worst episodes of each GPU that has a problem. If none
// of those has any, it lists the worst of the node.
func (r *Report) episodeTable() [][]string {
	type entry struct {
		*assessment
		aggregate.Episode
	}
	var faulty, all []entry
	for _, a := range r.worstFirst() {
		if a.Loop.Samples == 1 {
			continue // one reading says nothing about an episode's length
		}
		for _, e := range a.Detail.WorstEpisodes[:min(len(a.Detail.WorstEpisodes), shownEpisodes)] {
			all = append(all, entry{a, e})
			if a.Problem() {
				faulty = append(faulty, entry{a, e})
			}
		}
	}
	shown := faulty
	if len(shown) == 0 {
		slices.SortStableFunc(all, func(a, b entry) int { return cmp.Compare(b.ClockLost, a.ClockLost) })
		shown = all[:min(len(all), shownEpisodes)]
	}

	rows := [][]string{{"GPU", "Worst episodes", "Start", "Length", "Min MHz", "Peak W", "°C", "Clock lost"}}
	for _, e := range shown {
		lost := cell(words.Seconds(e.ClockLost), e.Figures.CountsLoss())
		if e.Unseen {
			lost = "unknown"
		}
		rows = append(rows, []string{
			e.name(), causeName(e.Cause), r.moment(e.Start, toTheMillisecond), words.Duration(e.Length),
			cell(words.Whole(e.SMClock.Min), e.SMClock.Valid), cell(words.Whole(e.Power.Max), e.Power.Valid),
			cell(words.Whole(e.Temperature.Max), e.Temperature.Valid), lost,
		})
	}
	return rows
}

const toTheMillisecond = "15:04:05.000"

// moment gives a time of day, with its date unless that and the whole report are of one day.
func (r *Report) moment(at time.Duration, layout string) string {
	if r.node.Origin.IsZero() {
		return fmt.Sprintf("%.3f s", (at - r.start).Seconds())
	}
	date := func(at time.Duration) string { return r.node.Origin.Add(at).Format(time.DateOnly) }
	if date(min(at, r.start)) != date(r.end) {
		layout = "Jan 2 " + layout
	}
	return r.node.Origin.Add(at).Format(layout)
}
