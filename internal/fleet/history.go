package fleet

import (
	"bytes"
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// History lists the GPUs that had a problem in the range, those that had the most first.
type History struct {
	Header
	Price     float64     `json:"price,omitempty"`
	Offenders []*Offender `json:"history"`

	report *Report
}

// Offender is one card, at the place where it was last seen.
type Offender struct {
	Place
	Model string `json:"model"`
	// Present is false if it is no longer scraped, as after it was replaced.
	Present bool `json:"present"`
	// Times counts problems that came together once, and Seconds is how long it had any.
	Times   int     `json:"times"`
	Seconds float64 `json:"seconds"`
	// Lost is the work that faults took, and the time for which it was down.
	Lost     float64    `json:"lost_seconds"`
	Cost     *float64   `json:"cost,omitempty"`
	Problems []*Trouble `json:"problems"`
}

// History needs a survey that has asked for it.
func (r *Report) History() *History {
	h := &History{Header: r.Header, Price: r.Price, Offenders: []*Offender{}, report: r}
	for _, g := range r.gpus() {
		u := g.usage
		if len(u.Troubles) == 0 {
			continue
		}
		lost := u.StateSeconds[diagnosis.StateSlowedByFault.String()] + u.StateSeconds[diagnosis.StateDown.String()]
		o := &Offender{Place: g.Place, Model: u.label("model"), Present: u.Scraped, Lost: round(lost, unitPlaces), Problems: u.Troubles}
		var all, starts []run
		for _, t := range u.Troubles {
			all, o.Times = append(all, t.runs...), max(o.Times, t.Times)
			for _, r := range t.runs[:min(t.Times, len(t.runs))] {
				starts = append(starts, run{r.from, r.from})
			}
		}
		o.Times, o.Seconds = max(o.Times, len(joined(starts, maxConditionGap))), secondsOf(joined(all, 0))
		if r.Price > 0 {
			o.Cost = new(round(r.Price*lost/secondsPerHour, hourPlaces))
		}
		slices.SortStableFunc(o.Problems, func(a, b *Trouble) int { return b.Times - a.Times })
		h.Offenders = append(h.Offenders, o)
	}
	slices.SortFunc(h.Offenders, func(a, b *Offender) int {
		return cmp.Or(b.Times-a.Times, cmp.Compare(b.Lost, a.Lost), cmp.Compare(a.Serial, b.Serial), cmp.Compare(a.UUID, b.UUID), cmp.Compare(a.Instance, b.Instance))
	})
	return h
}

// Warnings are what a reader must not miss, whatever the format.
func (h *History) Warnings() []string { return h.report.dataWarnings() }

func (t *Trouble) name() string {
	var codes []string
	for _, code := range t.Xids {
		codes = append(codes, strconv.Itoa(code))
	}
	return strings.TrimSpace(t.Condition + " " + strings.Join(codes, "+"))
}

// WriteTable writes the list for a terminal.
func (h *History) WriteTable(w io.Writer) error {
	var out bytes.Buffer
	rows, repeated := [][]string{{"SERIAL", "TIMES", "PROBLEMS", "FOR", "LOST", "COST", "FIRST", "LAST", "MODEL", "INSTANCE", "GPU", "UUID"}}, 0
	for _, o := range h.Offenders {
		var problems []string
		for _, t := range o.Problems {
			problems = append(problems, fmt.Sprintf("%s ×%d", t.name(), t.Times))
		}
		first := slices.MinFunc(o.Problems, func(a, b *Trouble) int { return a.First.Compare(b.First) }).First
		last := slices.MaxFunc(o.Problems, func(a, b *Trouble) int { return a.Last.Compare(b.Last) }).Last
		place, cost := o.nodeName(), ""
		if !o.Present {
			place += " (not scraped)"
		}
		if o.Cost != nil {
			cost = words.Money(*o.Cost)
		}
		repeated += min(o.Times-1, 1)
		rows = append(rows, []string{
			o.Serial, strconv.Itoa(o.Times), strings.Join(problems, ", "), words.Seconds(o.Seconds), words.Seconds(o.Lost), cost,
			timeOrEmpty(first), timeOrEmpty(last), o.Model, place, o.Index, o.UUID,
		})
	}
	fmt.Fprintf(&out, "GPUs that had a problem in %s: %d of %d. More than once: %d.\n", h.period(h.Scraped), len(h.Offenders), len(h.report.gpus()), repeated)
	if len(h.Offenders) > 0 {
		writeRows(&out, rows)
	}
	_, err := out.WriteTo(w)
	return err
}

// WriteCSV writes a row for each problem of each GPU. The last three columns are of the GPU as a whole.
func (h *History) WriteCSV(w io.Writer) error {
	rows, text := [][]string{{
		"serial", "uuid", "model", "cluster", "instance", "gpu", "pci_bus_id", "present", "condition", "xids", "times", "seconds", "first", "last",
		"gpu_times", "gpu_lost_seconds", "gpu_cost",
	}}, spreadsheetText()
	for _, o := range h.Offenders {
		for _, t := range o.Problems {
			rows = append(rows, []string{
				text(o.Serial), text(o.UUID), text(o.Model), text(o.Cluster), text(o.Instance), text(o.Index), text(o.BusID), strconv.FormatBool(o.Present),
				text(t.Condition), strings.TrimSpace(strings.TrimPrefix(t.name(), t.Condition)), strconv.Itoa(t.Times), number(&t.Seconds), timeOrEmpty(t.First), timeOrEmpty(t.Last),
				strconv.Itoa(o.Times), number(&o.Lost), number(o.Cost),
			})
		}
	}
	return csv.NewWriter(w).WriteAll(rows)
}

// WriteJSON writes the list as one JSON document.
func (h *History) WriteJSON(w io.Writer) error { return writeJSON(w, h) }
