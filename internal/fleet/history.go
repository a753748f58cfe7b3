package fleet

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// History lists the GPUs that had a problem in the range, the one that had the most first.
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
	// Present is false if the card is no longer scraped, as after it was replaced.
	Present bool `json:"present"`
	// Times is how often the card had a problem. Problems that came together count once.
	Times int `json:"times"`
	// Seconds is how long the card had any problem.
	Seconds float64 `json:"seconds"`
	// Lost is the work that faults took, and the time for which the card was down.
	Lost     float64        `json:"lost_seconds"`
	Cost     *float64       `json:"cost,omitempty"`
	Problems []*PastProblem `json:"problems"`
}

// History lists the GPUs that had a problem. The survey must have asked for it.
func (r *Report) History() *History {
	history := &History{Header: r.Header, Price: r.Price, Offenders: []*Offender{}, report: r}
	for _, gpu := range r.allGPUs() {
		if len(gpu.usage.PastProblems) > 0 {
			history.Offenders = append(history.Offenders, newOffender(gpu, r.Price))
		}
	}
	slices.SortFunc(history.Offenders, func(a, b *Offender) int {
		return cmp.Or(
			cmp.Compare(b.Times, a.Times),
			cmp.Compare(b.Lost, a.Lost),
			cmp.Compare(a.Serial, b.Serial),
			cmp.Compare(a.UUID, b.UUID),
			cmp.Compare(a.Instance, b.Instance),
		)
	})
	return history
}

func newOffender(gpu *GPU, price float64) *Offender {
	usage := gpu.usage
	var intervals []interval
	for _, problem := range usage.PastProblems {
		intervals = append(intervals, problem.intervals...)
	}
	lost := usage.secondsIn(diagnosis.StateSlowedByFault) + usage.secondsIn(diagnosis.StateDown)
	offender := &Offender{
		Place:    gpu.Place,
		Model:    usage.label("model"),
		Present:  usage.Scraped,
		Times:    countOccasions(usage.PastProblems),
		Seconds:  secondsOf(joined(intervals, 0)),
		Lost:     round(lost, unitPlaces),
		Problems: usage.PastProblems,
	}
	if price > 0 {
		offender.Cost = new(atPrice(lost, price))
	}
	slices.SortStableFunc(offender.Problems, func(a, b *PastProblem) int { return cmp.Compare(b.Times, a.Times) })
	return offender
}

// countOccasions counts how often a GPU had problems. Different problems that began close together count once.
func countOccasions(problems []*PastProblem) int {
	mostOfOneProblem := 0
	var starts []interval
	for _, problem := range problems {
		mostOfOneProblem = max(mostOfOneProblem, problem.Times)
		// A problem has more intervals than times if it went on while its node was off.
		for _, each := range problem.intervals[:min(problem.Times, len(problem.intervals))] {
			starts = append(starts, instant(each.from))
		}
	}
	return max(mostOfOneProblem, len(joined(starts, maxConditionGap)))
}

// Warnings are what a reader must not miss, whatever the format.
func (h *History) Warnings() []string { return h.report.dataWarnings() }

// xidCodes gives the codes as in "48+95", or nothing.
func (p *PastProblem) xidCodes() string {
	var codes []string
	for _, code := range p.Xids {
		codes = append(codes, strconv.Itoa(code))
	}
	return strings.Join(codes, "+")
}

// WriteTable writes the list for a terminal.
func (h *History) WriteTable(w io.Writer) error {
	var out bytes.Buffer
	repeated := count(h.Offenders, func(o *Offender) bool { return o.Times > 1 })
	fmt.Fprintf(&out, "GPUs that had a problem in %s: %d of %d. More than once: %d.\n",
		h.period(h.Scraped), len(h.Offenders), len(h.report.allGPUs()), repeated)
	if len(h.Offenders) > 0 {
		rows := [][]string{{"SERIAL", "TIMES", "PROBLEMS", "FOR", "LOST", "COST", "FIRST", "LAST", "MODEL", "INSTANCE", "GPU", "UUID"}}
		for _, offender := range h.Offenders {
			rows = append(rows, offender.row())
		}
		writeRows(&out, rows)
	}
	_, err := out.WriteTo(w)
	return err
}

func (o *Offender) row() []string {
	var problems []string
	for _, problem := range o.Problems {
		name := strings.TrimSpace(problem.Condition + " " + problem.xidCodes())
		problems = append(problems, fmt.Sprintf("%s ×%d", name, problem.Times))
	}
	first := slices.MinFunc(o.Problems, func(a, b *PastProblem) int { return a.First.Compare(b.First) }).First
	last := slices.MaxFunc(o.Problems, func(a, b *PastProblem) int { return a.Last.Compare(b.Last) }).Last
	node := o.nodeName()
	if !o.Present {
		node += " (not scraped)"
	}
	cost := ""
	if o.Cost != nil {
		cost = words.Money(*o.Cost)
	}
	return []string{
		o.Serial, strconv.Itoa(o.Times), strings.Join(problems, ", "), words.Seconds(o.Seconds), words.Seconds(o.Lost), cost,
		timeOrEmpty(first), timeOrEmpty(last), o.Model, node, o.Index, o.UUID,
	}
}
