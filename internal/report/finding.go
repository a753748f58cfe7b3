package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/history"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// Finding tells of a condition, an incident or a remark. Each part is whole sentences, or empty.
type Finding struct{ Seen, When, Cost, Advice string }

// Text is all but the advice.
func (f Finding) Text() string { return sentences(f.Seen, f.When, f.Cost) }

func (f Finding) String() string { return sentences(f.Text(), f.Advice) }

// sentences joins those that are not empty.
func sentences(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " ")
}

// Teller puts the verdict on one GPU into words.
type Teller struct {
	node    *store.Node
	gpu     *store.State
	result  *verdict.Result
	figures verdict.Figures
}

// NewTeller takes a result of verdict.Of for that node.
func NewTeller(node *store.Node, result *verdict.Result) *Teller {
	return &Teller{node: node, gpu: result.Figures.State, result: result, figures: result.Figures}
}

// Condition tells of a condition. Its times and its cost cover all its incidents.
func (t *Teller) Condition(c *verdict.Condition) Finding {
	f := t.withoutIncident(c)
	if f.Seen != "" {
		if len(c.Incidents) > 1 {
			f.When = t.when(c.Incidents)
			f.Cost = t.cost(c.Incidents)
		}
		return f
	}

	worst := c.Incidents[0]
	var alike []*history.Incident
	for _, other := range c.Incidents {
		isMeasured := other.Told == nil && other.Unlisted == nil
		if other.Incident == worst.Incident || isMeasured && other.Symptom == worst.Symptom {
			alike = append(alike, other.Incident)
		}
	}
	total := worst
	total.Incident = history.Total(alike)
	f = t.describe(&total, true)
	f.When = t.when(c.Incidents)
	f.Cost = t.cost(c.Incidents)
	if worst.Held() && c.Severity == diagnosis.Problem {
		f.Advice += " This holds until the node reboots, or gpupulse_exporter repaired is run."
	}
	return f
}

// Incident tells of one incident.
func (t *Teller) Incident(incident *verdict.Incident) Finding {
	f := t.describe(incident, false)
	only := []verdict.Incident{*incident}
	f.When = t.when(only)
	f.Cost = t.cost(only)
	return f
}

// at gives a time after "at", or for a log without dates as "5.0 s into the log".
func (t *Teller) at(moment time.Duration) string {
	if text := t.node.TimeText(moment); text != "" {
		return "at " + text
	}
	return words.Duration(moment) + " into the log"
}

// time is at for use after "from" or "to".
func (t *Teller) time(moment time.Duration) string { return strings.TrimPrefix(t.at(moment), "at ") }

// when says when the incidents were, and whether they are over.
func (t *Teller) when(incidents []verdict.Incident) string {
	timed := slices.DeleteFunc(slices.Clone(incidents), func(i verdict.Incident) bool { return i.Unlisted != nil })
	if len(timed) == 0 || t.gpu.Loop.Samples == 1 {
		return ""
	}
	first := slices.MinFunc(timed, func(a, b verdict.Incident) int { return cmp.Compare(a.Start, b.Start) })
	last := slices.MaxFunc(timed, func(a, b verdict.Incident) int { return cmp.Compare(a.End, b.End) })
	switch kind := last.Rule().Kind; {
	case kind == diagnosis.Event, kind == diagnosis.Passing, kind == diagnosis.Flag && last.Running:
		return ""
	case len(timed) == 1 && kind == diagnosis.Silence:
		return "" // what was seen of an outage is its time
	}

	var length time.Duration
	for _, incident := range timed {
		length += incident.End - incident.Start
	}
	goesOn := last.Running && t.node.Scope != store.WholeRun && t.node.ReachesPresent()
	lasted := "it lasted " + words.Duration(length) + ","
	switch {
	case len(timed) > 1:
		lasted = fmt.Sprintf("it came %d times, for %s in all,", len(timed), words.Duration(length))
	case goesOn:
		lasted = "it has lasted " + words.Duration(length) + ","
	}
	lasted += " from " + t.time(first.Start)

	switch {
	case last.Earlier && last.End <= 0:
		return "That was before the exporter restarted: " + lasted + " to " + t.time(last.End) + "."
	case goesOn:
		return "It is still going on: " + lasted + "."
	case last.Running && t.node.End()-last.End <= time.Second:
		return "I" + lasted[1:] + " to the end."
	case last.Running:
		return "It may not be over: " + lasted + " to " + t.time(last.End) + "."
	default:
		return "It is over: " + lasted + " to " + t.time(last.End) + "."
	}
}

// cost says what the incidents of a slowdown cost together, and sets that against all the work of the span.
func (t *Teller) cost(incidents []verdict.Incident) string {
	span := t.figures.Span
	var lost, bounded float64
	inSpan := true
	for _, incident := range incidents {
		if incident.Symptom.SlowsWork() && incident.CountsLoss {
			lost += incident.Lost
			bounded += incident.Bounded
			inSpan = inSpan && !incident.Earlier && incident.Start >= span.Start && incident.End <= span.End
		}
	}
	if lost == 0 {
		return ""
	}
	atMost := diagnosis.MostlyBounded(bounded, lost)
	text := "That cost " + textIf(atMost, "up to ") + words.Seconds(lost) + " of work"
	if t.gpu.Loop.Samples == 1 {
		text = ""
	}

	const leastToTell = 0.001
	extra := lost / span.Account.Needed()
	switch {
	case !inSpan || extra < leastToTell || extra > mostExtra:
		return textIf(text != "", text+".")
	case text == "":
		return "So this work takes " + longer(extra, atMost) + "."
	default:
		return text + ", so the work of these " + words.Duration(span.Length()) + " took " + longer(extra, atMost) + "."
	}
}

// mostExtra is the largest share of extra time that is told. At more, the clock reads zero.
const mostExtra = 100

// longer words a share of extra time.
func longer(extra float64, atMost bool) string {
	about := "about "
	if atMost {
		about = "up to "
	}
	if extra >= 1 {
		return fmt.Sprintf("%s%.1f times as long", about, 1+extra)
	}
	return about + words.Percent(extra) + " longer"
}
