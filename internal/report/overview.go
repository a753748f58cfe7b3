package report

import (
	"math"
	"slices"
	"strings"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// A bar is as wide as the terminal allows, between these numbers of characters.
const (
	narrowestBar = 8
	widestBar    = 20
)

// column is one of the text's table. Its cells are empty where nothing is known.
type column struct {
	title string
	cell  func(gpus []*assessment) string
}

// overview is the text's one table, with the key to its bars. Unless it is verbose, GPUs that are alike share a row.
func (r *Report) overview(options TextOptions) string {
	rows := groupBy(r.gpus, func(a, b *assessment) bool { return !options.Verbose && areAlike(a, b) })
	barWidth := narrowestBar
	columns := []column{
		{noun(r.gpus), nameList},
		{"Verdict", func(gpus []*assessment) string { return string(gpus[0].Verdict) }},
		{"Time", func(gpus []*assessment) string { return textIf(gpus[0].showsAccount(), bar(accountOf(gpus), barWidth)) }},
		{"Working", workingCell},
		{"Busy clock", clockCell},
		{"Peak", highest(func(e *aggregate.Extremes) aggregate.Range { return e.Power }, " W")},
		{"Hottest", highest(func(e *aggregate.Extremes) aggregate.Range { return e.Temperature }, " °C")},
	}
	// The GPU, its verdict and its bar stay, however narrow the terminal is.
	const essential = 3
	for len(columns) > essential && widthOf(tableOf(columns, rows)) > options.Width {
		columns = columns[:len(columns)-1]
	}
	barWidth = min(narrowestBar+max(options.Width-widthOf(tableOf(columns, rows)), 0), widestBar)
	table := tableOf(columns, rows)
	return table + r.barKey(table, options.Width)
}

// tableOf leaves out the columns of which nothing is known.
func tableOf(columns []column, rows [][]*assessment) string {
	cells := make([][]string, 1+len(rows))
	for _, column := range columns {
		if !slices.ContainsFunc(rows, func(gpus []*assessment) bool { return column.cell(gpus) != "" }) {
			continue
		}
		cells[0] = append(cells[0], column.title)
		for n, gpus := range rows {
			text := column.cell(gpus)
			cells[1+n] = append(cells[1+n], cell(text, text != ""))
		}
	}
	return table(cells)
}

// barKey stands under the bars, if it fits there.
func (r *Report) barKey(table string, width int) string {
	var keys []string
	for _, state := range r.legendStates() {
		keys = append(keys, glued(lookOf(state).mark+" "+lookOf(state).name))
	}
	key := strings.Join(keys, glue+" ")
	indent := max(strings.Index(table, "Time"), 0)
	if indent+widthOf(key) > width {
		indent = 0
	}
	margin := strings.Repeat(" ", indent)
	return wrap(margin, margin, key, width)
}

// bar gives a fault at least one character, so that it is not rounded away.
func bar(account *diagnosis.Account, width int) string {
	var lengths [diagnosis.NumStates]int
	var passed float64
	drawn := 0
	for state := range diagnosis.NumStates {
		passed += account.Share(state)
		lengths[state] = int(math.Round(passed*float64(width))) - drawn
		drawn += lengths[state]
	}
	for _, state := range shownStates(account) {
		if lengths[state] == 0 && isFault(state) {
			lengths[slices.Index(lengths[:], slices.Max(lengths[:]))]--
			lengths[state]++
		}
	}
	var text strings.Builder
	for state := range diagnosis.NumStates {
		text.WriteString(strings.Repeat(lookOf(state).mark, lengths[state]))
	}
	return text.String()
}

// spread writes the lowest and the highest of some figures, or one figure if they read the same.
func spread(values []float64, format func(float64) string) string {
	if len(values) == 0 {
		return ""
	}
	low := format(slices.Min(values))
	high := format(slices.Max(values))
	if low == high {
		return low
	}
	return strings.TrimSuffix(low, "%") + "-" + high
}

func workingCell(gpus []*assessment) string {
	var shares []float64
	for _, a := range gpus {
		if share, known := a.workingShare(); known {
			shares = append(shares, share)
		}
	}
	return spread(shares, words.Percent)
}

func clockCell(gpus []*assessment) string {
	var clocks []float64
	for _, a := range gpus {
		// A clock from before a GPU stopped giving it would read as if it were well.
		isCurrent := (a.Up || !a.Problem()) && !a.Failing[gpu.SMClock]
		if isCurrent && a.Figures.MeanClock() > 0 {
			clocks = append(clocks, a.Figures.MeanClock())
		}
	}
	reference := gpus[0].ReferenceMHz
	return textIf(len(clocks) > 0, spread(clocks, words.Whole)+textIf(reference > 0, " of "+words.Whole(reference))+" MHz")
}

// highest makes the cell for the highest reading of any of the GPUs.
func highest(of func(*aggregate.Extremes) aggregate.Range, unit string) func([]*assessment) string {
	return func(gpus []*assessment) string {
		var all aggregate.Range
		for _, a := range gpus {
			all.Merge(of(&a.extremes))
		}
		return textIf(all.Valid, words.Whole(all.Max)+unit)
	}
}
