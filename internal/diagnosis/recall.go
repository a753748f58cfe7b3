package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// Incident is one condition on one GPU, from its start to its end.
type Incident struct {
	// ID tells it from the GPU's other incidents, and never changes.
	ID        uint64
	Condition Name
	Severity  Severity
	// Text says what happened, when, and at what cost.
	Text string
	// Cause is the part of that which stays true, with the advice.
	Cause  Finding
	Action Action
	// These are on the store's clock.
	Start, End time.Duration
	Running    bool
	// Held tells that it lasts until a repair or a reboot, and Cleared that one has come since.
	Held, Cleared bool
	// Remembered tells that it is from an earlier process.
	Remembered bool
	// Open tells that it can still go on after a pause. Forming tells that it is also not yet clear what it will be.
	Open, Forming bool
	Extremes      aggregate.Extremes
	// Lost is the seconds of work that it cost, if CountsLoss. AtMost tells that it may well be less.
	Lost               float64
	CountsLoss, AtMost bool

	verdict Verdict
}

// WorstFirst orders incidents as conditions are ordered, and then by cost, by length and the latest first.
func WorstFirst(a, b Incident) int {
	return cmp.Or(a.Severity.rank()-b.Severity.rank(), a.verdict.rank()-b.verdict.rank(), a.Action.rank()-b.Action.rank(),
		cmp.Compare(b.Lost, a.Lost), cmp.Compare(b.End-b.Start, a.End-a.Start), cmp.Compare(b.End, a.End))
}

// recalled is an incident as it is judged for one span.
type recalled struct {
	Incident
	outcome *outcome
	of      *incident
	// inSpan tells that it counts towards the verdict.
	inSpan bool
}

// recall returns the incidents of the span and of Options.Recall, worst first.
func (e *evidence) recall() (all []recalled) {
	for _, i := range e.watch.incidents() {
		from, plainLive := e.from, e.options.Live && !e.node.Chosen
		switch alert := e.EventAlertSeconds.Duration(); {
		case i.rule.lingers && plainLive:
			from = e.node.Now - alert
		case i.rule.lingers && !e.options.Live && from <= 0:
			from = -alert // it was found in the kernel log
		}
		at := min(e.until, e.watch.now)
		severity := i.severityAt(at, e.watch, &e.State.Loop)
		// An old notice says nothing about a time that was chosen.
		oldNotice, repaired := i.rule.lingers && severity == Notice && e.node.Chosen, i.cleared && plainLive
		inSpan := i.Start <= e.until && !repaired && (i.holding && !oldNotice || i.End > from || i.End == from && i.rule.kind == event)
		if severity == "" || !inSpan && (e.options.Recall == 0 || e.node.Now-i.End > e.options.Recall) {
			continue
		}
		if r, ok := e.describe(i, severity, i.runningAt(at)); ok {
			// A flag that the driver has cleared is no condition.
			r.inSpan = inSpan && (i.rule.kind != flag || r.Running)
			all = append(all, r)
		}
	}
	slices.SortStableFunc(all, func(a, b recalled) int { return WorstFirst(a.Incident, b.Incident) })
	return all
}

func (e *evidence) describe(i *incident, severity Severity, running bool) (recalled, bool) {
	own := *e
	own.Span, own.incident, own.brief = &i.Summary, i, severity != Problem
	var found *outcome
	if i.told != nil {
		found = &outcome{Finding: i.told.Cause, name: i.told.Condition, action: i.told.Action}
	} else if found = i.rule.describe(&own); found == nil {
		return recalled{}, false
	}
	found.name, found.notice, found.since = cmp.Or(found.name, i.rule.name), found.notice || severity != Problem, &i.Start
	r := recalled{outcome: found, of: i, Incident: Incident{
		ID: i.id, Condition: found.name, Severity: Problem, Start: i.Start, End: i.End, Running: running, Open: !slices.Contains(e.watch.ended, i),
		Extremes: i.Extremes, Lost: i.cost.fault + i.down.Seconds(), AtMost: mostlyBounded(i.cost.bounded, i.cost.fault),
		CountsLoss: i.rule.cost != nil && own.CountsLoss() || i.cost.fault > 0 || i.down > 0,
		Cause:      found.Finding, Held: i.holding && i.rule.lingers, Cleared: i.cleared, Remembered: i.told != nil,
	}}
	r.verdict, r.Action = e.row(r.Condition).Verdict, cmp.Or(found.action, e.row(r.Condition).Action)
	if found.notice {
		r.Severity = Notice
	}
	r.Severity = e.options.severity(r.Condition, r.Severity)
	r.Forming = r.Open && (!i.notable || !i.rule.mild && !i.established && !i.wasUrgent)
	found.Text += own.timeSentence(&r.Incident) + e.extraTimeSentence(i)
	if r.Held && !found.notice {
		found.Advice += " This holds until the node reboots, or gpupulse_exporter repaired is run."
	}
	r.Text = found.Text
	return r, true
}

// timeSentence says when an incident was, and what it cost.
func (e *evidence) timeSentence(i *Incident) string {
	kind := e.incident.rule.kind
	if kind == event || e.State.Loop.Samples == 1 || kind == flag && i.Running {
		return ""
	}
	times := words.Duration(i.End-i.Start) + ", from " + e.time(i.Start)
	text := " It is over: it lasted " + times + " to " + e.time(i.End)
	switch {
	case i.Remembered:
		text = " That was before the exporter restarted: it lasted " + times + " to " + e.time(i.End)
	case i.Running && e.options.Live && e.present():
		text = " It is still going on: it has lasted " + times
	case i.Running && min(e.until, e.watch.now)-i.End <= time.Second:
		text = " It lasted " + times + " to the end"
	case i.Running:
		text = " It may not be over: it lasted " + times + " to " + e.time(i.End)
	}
	if i.CountsLoss && i.Lost > 0 && i.Condition != Stalled {
		text += ", and cost " + upTo(i.AtMost, "") + words.Seconds(i.Lost) + " of work"
	}
	text += "."
	if !e.brief && kind == slowdown && e.incident.harm > 2*e.incident.lost+notableCost && e.incident.lost > 0 {
		text += " It keeps coming back."
	}
	return text
}

// worst returns the outcome of the span's worst incident that matches, if there is one.
func (e *evidence) worst(matches func(*recalled) bool) *outcome {
	var found *outcome
	count, again, running := 0, false, false
	for n := range e.recalled {
		r := &e.recalled[n]
		switch {
		case !r.inSpan || !matches(r):
			continue
		case found == nil:
			found, running = new(*r.outcome), r.Running
		case r.outcome.notice == found.notice && r.Start < *found.since:
			found.since = &r.Start
		}
		count, again = count+1, again || r.Running && !running
	}
	if count > 1 {
		found.Text += fmt.Sprintf(" That is the worst of %d incidents.", count)
	}
	if again {
		found.Text += " Another is going on."
	}
	return found
}
