package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/report/chart"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// incident is one of a GPU's.
type incident struct {
	verdict.Incident
	gpu *assessment
}

// incidents returns those of all GPUs, with the faults first and then by cost.
func (r *Report) incidents() (all []incident) {
	for _, a := range r.worstFirst() {
		for _, i := range a.Incidents {
			if !a.singleReading() {
				all = append(all, incident{i, a})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b incident) int { return verdict.WorstFirst(a.Incident, b.Incident) })
	return all
}

// cells gives the start, length, lowest clock, highest temperature and cost.
func (i *incident) cells(r *Report) []string {
	length, clock, celsius := words.Duration(i.End-i.Start), i.Extremes.BusySMClock, i.Extremes.Temperature
	if i.Running && r.isServed() && r.node.Span.Until == 0 {
		length += " so far"
	}
	cost := textIf(i.AtMost(), "up to ") + words.Seconds(i.Lost) + textIf(r.options.Price > 0, " ("+words.Money(r.money(i.Lost))+")")
	return []string{
		r.moment(i.Start, time.TimeOnly), cell(length, i.End > i.Start), cell(words.Whole(clock.Min), clock.Valid), cell(words.Whole(celsius.Max), celsius.Valid),
		cell(cost, i.CountsLoss),
	}
}

// shownIncidents is how many incidents the text lists, and the page until the reader asks for all.
const shownIncidents = 10

// incidentTable is for the text. It has a header, and the worst incidents.
func (r *Report) incidentTable() [][]string {
	all := r.incidents()
	rows := [][]string{{noun(r.gpus), "Incidents", "Start", "Length", "Min MHz", "°C", "Cost"}}
	for _, i := range all[:min(len(all), shownIncidents)] {
		rows = append(rows, append([]string{i.gpu.name(), fmt.Sprintf("%s (%s)", i.Condition, i.Severity)}, i.cells(r)...))
	}
	if more := len(all) - shownIncidents; more > 0 {
		rows = append(rows, []string{"", fmt.Sprintf("and %d more, in --json and --html", more)})
	}
	return rows
}

type jsonIncident struct {
	Condition diagnosis.Name     `json:"condition"`
	Severity  diagnosis.Severity `json:"severity"`
	Start     time.Time          `json:"start,omitzero"`
	// Offset counts from the first sample. It is for a log without dates.
	Offset     *float64 `json:"offset_seconds,omitempty"`
	Seconds    float64  `json:"seconds"`
	Running    bool     `json:"running"`
	MinMHz     *float64 `json:"min_mhz,omitempty"`
	MaxCelsius *float64 `json:"max_celsius,omitempty"`
	Lost       *float64 `json:"lost_seconds,omitempty"`
	Cost       *float64 `json:"cost,omitempty"`
	Text       string   `json:"text"`
}

func (r *Report) jsonIncidents(a *assessment) []jsonIncident {
	out := []jsonIncident{}
	for _, i := range a.Incidents {
		clock, celsius := cmp.Or(i.Extremes.BusySMClock, i.Extremes.SMClock), i.Extremes.Temperature
		out = append(out, jsonIncident{
			i.Condition, i.Severity, r.instant(i.Start), optional(i.Start.Seconds(), r.node.Origin.IsZero()), rounded((i.End - i.Start).Seconds()), i.Running,
			optional(clock.Min, clock.Valid), optional(celsius.Max, celsius.Valid), optional(i.Lost, i.CountsLoss), r.jsonMoney(i.Lost, i.CountsLoss),
			a.teller.Incident(&i).Text(),
		})
	}
	return out
}

type pageIncidents struct {
	Title  string
	Rows   []pageIncident
	Folded bool
}

type pageIncident struct {
	ID, Title, Text, Link, Section string
	GPU                            string
	Severity                       diagnosis.Severity
	Tone                           pageTone
	Cells                          []string
	// Stretch has its start and end on the store's clock in ms, if the page's charts show it.
	Stretch string
}

func (r *Report) pageIncidents() *pageIncidents {
	list := &pageIncidents{Title: "Incidents"}
	if r.options.Verdict.Recall > 0 {
		list.Title = "Incidents of the last day"
	}
	for _, i := range r.incidents() {
		section := r.pageID(i.gpu)
		row := pageIncident{
			ID: fmt.Sprintf("%s-incident-%d-%d", section, i.Symptom, i.Began.Milliseconds()), Title: title(i.Condition), Text: i.gpu.teller.Incident(&i.Incident).Text(), Section: section,
			GPU: i.gpu.name(), Severity: i.Severity, Tone: severityTone(i.Severity), Cells: i.cells(r),
		}
		row.Link = r.linkToIncident(&i.Incident)
		if row.Link == "" && i.End >= r.start && i.Unlisted == nil {
			row.Stretch = fmt.Sprintf("%d,%d", i.Start.Milliseconds(), i.End.Milliseconds())
		}
		list.Rows = append(list.Rows, row)
	}
	if len(list.Rows) == 0 {
		return nil
	}
	list.Folded = len(list.Rows) > shownIncidents
	return list
}

// pageMarks returns the GPU's incidents for its charts, the worst last so that it is drawn on top.
func (a *assessment) pageMarks() (marks []chart.Mark) {
	for _, i := range slices.Backward(a.Incidents) {
		if i.Unlisted != nil {
			continue
		}
		marks = append(marks, chart.Mark{Start: i.Start, End: i.End, Class: string(severityTone(i.Severity))})
	}
	return marks
}
