// Package diagnosis decides what is wrong with a GPU. It takes a snapshot and
// gives conditions. It has no I/O and no clock.
package diagnosis

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// Options says what to judge, and how strictly.
type Options struct {
	// Live judges the last five minutes and the last 30 seconds, and the worse
	// result stands. Otherwise the whole run is judged.
	Live bool
	// Since, unless it is zero, is the time from which Xids and outages count.
	Since time.Time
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
	// Action is that of the worst condition.
	Action Action
	// Conditions are in order, worst first.
	Conditions []Condition
	// Remarks help to read the result, and never change it.
	Remarks []Finding
	// Figures are those of the whole run, or of the last five minutes if live.
	Figures Figures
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
// window of the snapshot does not matter.
func Judge(node *store.Node, options Options) []Result {
	rows := Table()
	results := make([]Result, len(node.GPUs))
	for i := range node.GPUs {
		state := &node.GPUs[i]
		e := &evidence{Figures: Figures{state, &state.WholeRun}, Criteria: criteria.Get(), node: node, options: &options}
		if options.Live {
			e.Span = &state.LastMinutes
		}
		results[i] = e.judge(rows)
	}
	return results
}

// evidence is one span of one GPU, with all else that a test may look at.
type evidence struct {
	Figures
	*criteria.Criteria
	node    *store.Node
	options *Options
}

// outcome is what a row's test finds. A test that finds nothing returns nil.
type outcome struct {
	Finding
	// notice lowers the row's severity, and action replaces the row's action.
	notice bool
	action Action
	since  *time.Duration
}

func (e *evidence) judge(rows []Row) Result {
	result := Result{Action: None, Figures: e.Figures}
	recent := e.lastSeconds()
	var untold []gpu.Reading
	for i := range rows {
		row := &rows[i]
		if slices.ContainsFunc(row.explainedBy, result.Has) {
			continue
		}
		found := e.test(row, recent)
		if row.Name == Unreadable {
			found = e.unreadable(untold)
		}
		if found != nil {
			result.Conditions = append(result.Conditions, e.condition(row, found))
		}
		// A failing read can hide a problem, or make it look like a notice.
		if (found == nil || found.notice) && e.options.severity(row.Name, row.Severity) == Problem {
			untold = append(untold, e.failing(row)...)
			if recent != nil {
				untold = append(untold, recent.failing(row)...)
			}
		}
	}

	slices.SortStableFunc(result.Conditions, func(a, b Condition) int {
		return cmp.Or(a.Severity.rank()-b.Severity.rank(), a.verdict.rank()-b.verdict.rank(), a.Action.rank()-b.Action.rank())
	})
	if len(result.Conditions) > 0 {
		result.Action = result.Conditions[0].Action
	}
	result.Verdict = e.verdict(result.Conditions)
	result.Remarks = e.remarks(&result)
	return result
}

// lastSeconds returns the short window of a live GPU, unless it is all there is.
func (e *evidence) lastSeconds() *evidence {
	if !e.options.Live || e.State.LastSeconds.Start <= e.Span.Start {
		return nil
	}
	recent := *e
	recent.Span = &e.State.LastSeconds
	return &recent
}

// test runs a row's test on both windows, and keeps the worse outcome.
func (e *evidence) test(row *Row, recent *evidence) *outcome {
	if row.test == nil {
		return nil
	}
	found := row.test(e)
	if recent == nil || !row.overTime {
		return found
	}
	problem := func(o *outcome) bool { return o != nil && !o.notice && row.Severity == Problem }
	switch now := row.test(recent); {
	case problem(found) && problem(now):
		found.Text += " It is still going on."
	case problem(found):
		found.Text += " It is over: it did not hold in the last 30 s."
	case problem(now) || found == nil && now != nil:
		now.Text += " It is going on now, and these figures are for the last 30 s."
		return now
	}
	return found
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
	case e.Span.Totals.Observed == 0 || !e.State.Up:
		return Unknown
	case e.State.KnowsBusy && !e.Loaded():
		return Idle
	case !e.KnowsCauses():
		return Unknown
	default:
		return Healthy
	}
}

// eventsFrom returns the time from which events count. A live GPU remembers
// them for that long, unless the options say otherwise.
func (e *evidence) eventsFrom(memory time.Duration) time.Duration {
	switch {
	case !e.options.Since.IsZero() && !e.node.Origin.IsZero():
		return e.options.Since.Sub(e.node.Origin)
	case e.options.Live:
		return e.node.Now - memory
	default:
		return 0
	}
}

// held tells an episode of a second from a single sample of a slow log.
func (e *evidence) held(longest time.Duration) bool {
	return longest >= max(e.HardwareHoldSeconds.Duration(), e.State.Loop.Interval*3/2)
}

// lasted tells whether a situation was more than a passing state. It must have
// held without a break for longer than one slow reading is valid, or for all of
// a shorter span, or for nearly all of a load that comes and goes.
func (e *evidence) lasted(p *store.Period) bool {
	sustained := max(e.SustainedSeconds.Duration(), e.State.Interval(gpu.PowerLimit)*3/2)
	return p.Longest >= sustained || p.Time > 0 && share(p.Time, e.Span.In(store.Always).Time) >= throughout ||
		p.Time >= sustained && p.Longest >= 2*time.Second && share(p.Time, e.Span.In(store.Loaded).Time) >= throughout
}

// began returns when a situation began, if it occurred.
func began(p *store.Period) *time.Duration {
	if p.Time == 0 {
		return nil
	}
	return &p.Since
}

// hottest returns the highest temperature in a period, or else in the span.
func (e *evidence) hottest(p *store.Period) aggregate.Range {
	if r := p.Ranges[store.Celsius]; r.Valid {
		return r
	}
	return e.Span.Extremes.Temperature
}
