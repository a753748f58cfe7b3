// Package diagnosis decides what is wrong with a GPU. Its rules judge each
// stretch of time as it passes, and keep incidents. Judge turns those and a
// snapshot into conditions. It has no I/O and no clock.
package diagnosis

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// Options says what to judge, and how strictly.
type Options struct {
	// Live judges the span that the snapshot has chosen, or else the last five minutes
	// and what still holds from before. Otherwise the whole run is judged.
	Live bool
	// Recall also lists the incidents of this much of the past. They do not change the verdict.
	Recall time.Duration
	// Peers, if set, tells which GPUs may be compared with each other.
	Peers func(*store.State) bool
	// Ignore turns these conditions into notices, and FailOn into problems.
	Ignore, FailOn []Name
}

// Finding is something that was seen, with its evidence, and what to try.
type Finding struct{ Text, Advice string }

func (f Finding) String() string { return strings.TrimSpace(f.Text + " " + f.Advice) }

// Condition is a row of the table that holds for a GPU.
type Condition struct {
	Name     Name
	Severity Severity
	// Action is None for a notice.
	Action Action
	Finding
	// Since is when the condition began. It is zero where that is not known.
	Since time.Time

	verdict Verdict
}

// Result is the diagnosis of one GPU.
type Result struct {
	Verdict Verdict
	// Action is the most drastic one of its problems, or else that of the worst condition.
	Action Action
	// Conditions are in order, worst first.
	Conditions []Condition
	// Incidents are in order, worst first.
	Incidents []Incident
	// Remarks help to read the result, and never change it.
	Remarks []Finding
	// NotSeen names the readings of its health that are kept from this process, for a reason that is no fault.
	NotSeen []string
	// Figures are those of the time that was judged.
	Figures Figures
	Account Account
}

// Problem reports whether any condition is a problem.
func (r *Result) Problem() bool { return r.Severity() == Problem }

// Unreadable reports that no problem was found, but that one could be hidden by
// a read that fails.
func (r *Result) Unreadable() bool { return r.Severity() == Undetermined }

// Severity is that of the worst condition. It is empty if there is none.
func (r *Result) Severity() Severity {
	if len(r.Conditions) == 0 {
		return ""
	}
	return r.Conditions[0].Severity
}

// Has reports whether the condition holds.
func (r *Result) Has(name Name) bool {
	return slices.ContainsFunc(r.Conditions, func(c Condition) bool { return c.Name == name })
}

// Judge returns a result for each of the node's GPUs, in the same order. The
// store must have Watchers.
func Judge(node *store.Node, options Options) []Result {
	rows := Table()
	results := make([]Result, len(node.GPUs))
	for i := range node.GPUs {
		state := &node.GPUs[i]
		e := &evidence{
			Figures: options.figures(node, state), Criteria: criteria.Get(), node: node, options: &options, rows: rows, watch: watchOf(state),
			from: node.Span.From, until: cmp.Or(node.Span.Until, math.MaxInt64),
		}
		if options.Live && !node.Chosen {
			e.from = node.Now.Truncate(time.Second) - store.LongWindow // which can be before a restart
		}
		results[i] = e.judge()
	}
	return results
}

func (o *Options) figures(node *store.Node, state *store.State) Figures {
	switch {
	case node.Chosen:
		return Figures{State: state, Span: &state.Window}
	case o.Live:
		return Figures{State: state, Span: &state.LastMinutes}
	default:
		return Figures{State: state, Span: &state.Run}
	}
}

// evidence is one span or one incident of one GPU, with all else that a test may look at.
type evidence struct {
	Figures
	*criteria.Criteria
	node    *store.Node
	options *Options
	rows    []Row
	watch   *watch
	// from and until limit the incidents that count.
	from, until time.Duration
	recalled    []recalled
	result      *Result

	// incident is set while one is described, and brief if it is only a notice.
	incident *incident
	brief    bool
}

// present tells that the span reaches to the snapshot's time, so that the GPU's state counts.
func (e *evidence) present() bool { return e.until >= e.node.Now }

// row returns an empty row for a rule that gives only a remark.
func (e *evidence) row(name Name) *Row {
	if i := slices.IndexFunc(e.rows, func(r Row) bool { return r.Name == name }); i >= 0 {
		return &e.rows[i]
	}
	return &Row{}
}

// outcome is what a row's test finds. A test that finds nothing returns nil.
type outcome struct {
	Finding
	// notice lowers the row's severity. name and action replace the row's.
	name   Name
	notice bool
	action Action
	since  *time.Duration
}

func (e *evidence) judge() Result {
	result := Result{Action: None}
	e.result, e.recalled = &result, e.recall()
	e.lowUnderLoad = e.worst(isRemark(unrecordedCause)) != nil
	var untold []gpu.Reading
	for i := range e.rows {
		row := &e.rows[i]
		if slices.ContainsFunc(row.explainedBy, result.Has) {
			continue
		}
		found := e.worst(func(r *recalled) bool { return r.Condition == row.Name })
		if row.test != nil {
			found = cmp.Or(row.test(e), found)
		}
		if row.Name == Unreadable {
			found = e.unreadable(untold)
		}
		if found != nil {
			result.Conditions = append(result.Conditions, e.condition(row, found))
		}
		// A failing read can hide a problem, or make it look like a notice.
		if (found == nil || found.notice) && e.options.severity(row.Name, row.Severity) == Problem {
			untold = append(untold, e.failing(row)...)
		}
	}
	if c := result.Conditions; len(c) > 0 && c[0].Name == NoAnswer && e.watch.fault == nil && !e.State.Up && e.present() {
		// In a log, nothing but the end of its rows may tell of the outage.
		last, _ := e.State.LastReading()
		result.Incidents = []Incident{{Condition: NoAnswer, Severity: c[0].Severity, Text: c[0].Text, Start: last, End: e.node.Now, Running: true, Open: true, verdict: Lost,
			Lost: (e.node.Now - last).Seconds(), CountsLoss: true}}
	}
	for _, r := range e.recalled {
		if r.of.rule.name != "" {
			result.Incidents = append(result.Incidents, r.Incident)
		}
	}

	slices.SortStableFunc(result.Conditions, func(a, b Condition) int {
		return cmp.Or(a.Severity.rank()-b.Severity.rank(), a.verdict.rank()-b.verdict.rank(), a.Action.rank()-b.Action.rank())
	})
	for _, c := range result.Conditions {
		if c.Severity == result.Severity() && c.Action.rank() < result.Action.rank() {
			result.Action = c.Action
		}
	}
	result.Verdict = e.verdict(result.Conditions)
	result.NotSeen, result.Account = e.notSeen(), e.account(&result)
	result.Remarks, result.Figures = e.remarks(&result), e.Figures
	return result
}

func (e *evidence) condition(row *Row, found *outcome) Condition {
	c := Condition{Name: row.Name, Severity: row.Severity, Action: cmp.Or(found.action, row.Action), Finding: found.Finding, verdict: row.Verdict}
	if found.notice {
		c.Severity = Notice
	}
	c.Severity = e.options.severity(c.Name, c.Severity)
	if c.Severity == Notice {
		c.Action = None
		if c.verdict.Problem() {
			c.verdict = ""
		}
	}
	if found.since != nil && !e.node.Origin.IsZero() {
		c.Since = e.node.Origin.Add(*found.since)
	}
	return c
}

func (o *Options) severity(name Name, usual Severity) Severity {
	switch {
	case slices.Contains(o.FailOn, name):
		return Problem
	case slices.Contains(o.Ignore, name):
		return Notice
	default:
		return usual
	}
}

func (e *evidence) verdict(worstFirst []Condition) Verdict {
	for _, c := range worstFirst {
		if c.verdict != "" {
			return c.verdict
		}
	}
	switch {
	case e.Span.Totals.Observed == 0 || !e.State.Up && e.present():
		return Unknown
	case e.State.KnowsBusy && !e.Loaded():
		return Idle
	case !e.KnowsCauses():
		return Unknown
	default:
		return Healthy
	}
}
