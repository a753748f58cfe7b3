package report

import (
	"slices"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// pageMeasure is a figure over the report's time, with the present value beside it.
type pageMeasure struct {
	// Over says what kind of figure Value is, such as "peak".
	Name, Over, Class string
	// Value and Now are empty if they are not measured.
	Value, Now string
	unit       string
}

// pageUnknownNow stands for a present value that cannot be read.
const pageUnknownNow = "?"

// NowInWords is Now where there is room for its unit.
func (m pageMeasure) NowInWords() string {
	if m.Now == pageUnknownNow {
		return "unknown"
	}
	return m.Now + m.unit
}

// pageTable has a row for each GPU.
type pageTable struct {
	Columns []pageMeasure
	Rows    []pageRow
	Keys    []pageKey
}

type pageRow struct {
	pageHeading
	Bar      []pagePart
	Working  string
	Measures []pageMeasure
}

func textIf(known bool, text string) string {
	if !known {
		return ""
	}
	return text
}

// pageMeasures returns the same measures, in the same order, for every GPU.
func (a *assessment) pageMeasures(present bool) []pageMeasure {
	now := func(signal aggregate.Signal, text string) string {
		if !present || !a.Figures.Has(signal) {
			return ""
		}
		if !a.Up || !a.Signals[signal].Valid {
			return pageUnknownNow
		}
		return text
	}
	signal := func(signal aggregate.Signal, name, over, class string, value float64, known bool, unit string) pageMeasure {
		return pageMeasure{name, over, class, textIf(known, words.Whole(value)+unit), now(signal, words.Whole(a.Signals[signal].Value)), unit}
	}
	throttledNow := "no"
	if aggregate.CauseOf(a.Signals[aggregate.Reasons].Mask) < aggregate.NumThrottleCauses {
		throttledNow = "yes"
	}
	totals, extremes, lost := &a.span.Totals, &a.extremes, a.Figures.WorkLostShare()
	utilization, knowsUtilization := totals.Utilization.Mean()
	return []pageMeasure{
		{
			Name: "Clock lost", Over: "in work", Class: textIf(lost >= 0.01, "lost"),
			Value: textIf(a.Up && !a.Unreadable() && a.Figures.CountsLoss() && totals.BusySMClock.Over > 0, words.Percent(lost)),
		},
		{
			Name: "Throttled", Over: "of time", Class: "detail", Now: now(aggregate.Reasons, throttledNow),
			Value: textIf(totals.Known[aggregate.Reasons] > 0, words.Percent(a.Figures.ThrottledShare())),
		},
		signal(aggregate.SMClock, "SM clock", "busy mean", "wide", a.Figures.MeanClock(), a.Figures.MeanClock() > 0, " MHz"),
		signal(aggregate.Utilization, "Utilisation", "mean", "detail", utilization, knowsUtilization, "%"),
		signal(aggregate.Power, "Power", "peak", "wide", extremes.Power.Max, extremes.Power.Valid, " W"),
		signal(aggregate.Temperature, "Temperature", "peak", "wide", extremes.Temperature.Max, extremes.Temperature.Valid, " °C"),
	}
}

func (r *Report) pageTable(present bool) pageTable {
	t := pageTable{Keys: r.pageBarKeys()}
	for _, a := range r.gpus {
		row := pageRow{pageHeading: r.pageHeading(a), Bar: a.pageBar(), Working: workingCell([]*assessment{a}), Measures: a.pageMeasures(present)}
		t.Rows = append(t.Rows, row)
	}
	if len(t.Rows) == 0 {
		return t
	}
	// A column that is empty for every GPU is left out.
	for i := len(t.Rows[0].Measures) - 1; i >= 0; i-- {
		column := t.Rows[0].Measures[i]
		for _, row := range t.Rows {
			column.Value += row.Measures[i].Value
			column.Now += row.Measures[i].Now
		}
		if column.Value+column.Now != "" {
			t.Columns = slices.Insert(t.Columns, 0, column)
			continue
		}
		for j := range t.Rows {
			t.Rows[j].Measures = slices.Delete(t.Rows[j].Measures, i, i+1)
		}
	}
	return t
}
