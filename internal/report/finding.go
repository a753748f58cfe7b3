package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/history"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// Finding tells of a condition, an incident or a remark. Each part can be empty.
type Finding struct {
	// Seen and Advice are whole sentences. So is Detail, which few readers need.
	Seen, Detail, Advice string
	// When and Cost are phrases, such as "from 12:00 to 12:30, for 30 min" and "14 min of work".
	When, Cost string

	// minor tells that a remark cannot change the answer.
	minor bool
}

// Text is all but the advice, as sentences.
func (f Finding) Text() string {
	return sentences(f.Seen, f.Detail, textIf(f.When != "", "It held "+f.When+"."), textIf(f.Cost != "", "That cost "+f.Cost+"."))
}

func (f Finding) String() string { return sentences(f.Text(), f.Advice) }

// sentences joins those that are not empty.
func sentences(parts ...string) string { return strings.Join(nonEmpty(parts...), " ") }

func nonEmpty(texts ...string) []string {
	return slices.DeleteFunc(texts, func(text string) bool { return text == "" })
}

// Teller puts the verdict on one GPU into words.
type Teller struct {
	node    *store.Node
	gpu     *store.GPUSnapshot
	result  *verdict.Result
	figures verdict.Figures
	// price is that of a GPU-hour, or zero.
	price float64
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
		}
		f.Cost = t.cost(c.Incidents)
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
	if isRepaired(c) {
		f.Advice = "Nothing is left to do: the GPU has been repaired since, or the node has rebooted."
	}
	return f
}

// isRepaired tells that a condition of the past lasted until a repair or a reboot, and that one has come.
func isRepaired(c *verdict.Condition) bool {
	return c.FromIncidents && !slices.ContainsFunc(c.Incidents, func(i verdict.Incident) bool { return !i.Cleared || !i.Rule().Lingers })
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

// clockTime gives a time of day, with its date unless all that is told happened on one day.
func (t *Teller) clockTime(moment, earliest time.Duration, layout string) string {
	origin := t.node.Origin
	if origin.IsZero() {
		return words.Duration(moment) + " into the log"
	}
	day := func(at time.Duration) string { return origin.Add(at).Format(time.DateOnly) }
	if day(min(earliest, t.figures.Span.Start)) != day(t.node.Now) {
		layout = "Jan 2 " + layout
	}
	return origin.Add(moment).Format(layout)
}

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

	times, length := timesAndLength(timed)
	layout := time.TimeOnly
	if last.End-first.Start >= time.Hour {
		layout = "15:04"
	}
	from := textIf(times > 1, fmt.Sprintf("%d times ", times)) + "from " + t.clockTime(first.Start, first.Start, layout)
	end := t.clockTime(last.End, first.Start, layout)
	lasted := ", for " + words.Duration(length) + textIf(times > 1, " in all")
	// An incident of waiting also spans short times without a job, in which nothing waited.
	if account := &t.figures.Span.Account; last.Symptom == diagnosis.Starvation && spansIdleTime(account, length) {
		lasted = ", on and off"
	}

	switch {
	case last.Earlier && last.End <= 0:
		return from + " to " + end + lasted + ", before the exporter restarted"
	case last.Running && t.node.Scope != store.WholeRun && t.node.ReachesPresent():
		return from + " until now" + lasted
	case last.Running && t.node.End()-last.End <= 2*time.Second:
		return from + " to the end" + lasted
	case last.Symptom.SlowsWork() && t.workEndedWith(&last):
		return from + " until the work ended at " + end + lasted
	case last.Running:
		return from + " to " + end + lasted + ", and it may not be over"
	default:
		return from + " to " + end + lasted
	}
}

// timesAndLength counts incidents that touch or overlap as one time. Two symptoms of one condition can take turns.
func timesAndLength(incidents []verdict.Incident) (times int, length time.Duration) {
	byStart := func(a, b verdict.Incident) int { return cmp.Compare(a.Start, b.Start) }
	reached := time.Duration(math.MinInt64)
	for _, incident := range slices.SortedFunc(slices.Values(incidents), byStart) {
		if incident.Start > reached {
			times++
			reached = incident.Start
		}
		length += max(incident.End-reached, 0)
		reached = max(reached, incident.End)
	}
	return times, length
}

// spansIdleTime tells that the GPU was idle for a part of a time of that length, because its jobs were shorter.
func spansIdleTime(account *diagnosis.Account, length time.Duration) bool {
	const slack = 1.05
	return account.Share(diagnosis.StateIdle) >= leastShown && length.Seconds() > slack*secondsWithJob(account)
}

// workEndedWith tells that the GPU has not worked since a slowdown, so nothing shows that its cause has gone.
func (t *Teller) workEndedWith(slowdown *verdict.Incident) bool {
	const mostUtilization = 2
	// The last readings of the work can come a moment after the last that were throttled.
	after := meansBetween(t.gpu.Timeline, slowdown.End+time.Second, math.MaxInt64)
	percent, known := after.utilization.Mean()
	kernels := percent / 100 * after.utilization.Over.Seconds()
	return known && percent < mostUtilization && kernels < diagnosis.RunningPause.Seconds()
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
		return t.lostTime(incidents)
	}
	atMost := diagnosis.MostlyBounded(bounded, lost)
	extra := lost / span.Account.Needed()
	isTold := inSpan && extra >= leastExtra && extra <= mostExtra
	if t.gpu.Loop.Samples == 1 {
		return textIf(isTold, "some speed, so this work takes "+longer(extra, atMost))
	}
	return t.lostWork(lost, atMost) + textIf(isTold, ", so the work took "+longer(extra, atMost))
}

// lostTime gives the price of stalls and outages. Without a price, their length says it all.
func (t *Teller) lostTime(incidents []verdict.Incident) string {
	if t.gpu.Loop.Samples <= 1 && t.figures.Span.Length() <= time.Second {
		return "" // nobody saw the time of a snapshot
	}
	var lost float64
	for _, incident := range incidents {
		if incident.Symptom == diagnosis.Stall || incident.Symptom == diagnosis.Outage {
			lost += incident.Lost
		}
	}
	return textIf(lost > 0 && t.price > 0, words.Seconds(lost)+" of the GPU's time ("+words.Money(priceOf(lost, t.price))+")")
}

// lostWork words a loss, with its price if there is one.
func (t *Teller) lostWork(seconds float64, atMost bool) string {
	return textIf(atMost, "up to ") + words.Seconds(seconds) + " of work" + textIf(t.price > 0, " ("+words.Money(priceOf(seconds, t.price))+")")
}

// These bound the shares of extra time that are told. At more than mostExtra, the clock reads zero.
const (
	leastExtra = 0.001
	mostExtra  = 100
)

// longer words a share of extra time.
func longer(extra float64, atMost bool) string {
	upTo := textIf(atMost, "up to ")
	if extra >= 1 {
		return fmt.Sprintf("%s%.1f times as long", upTo, 1+extra)
	}
	return upTo + words.Percent(extra) + " longer"
}
