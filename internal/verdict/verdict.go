// Package verdict says which conditions hold for each GPU of a snapshot. It adds
// what one GPU's seconds cannot tell: the time that was asked for, the comparison
// with other GPUs, and what the user chose to ignore. It has no sentences.
package verdict

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/burn"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// Options says how strictly to judge.
type Options struct {
	// Recall also lists the incidents of this much of the past. They do not change the verdict.
	Recall time.Duration
	// Peers, if set, tells which GPUs may be compared with each other.
	Peers func(*store.GPUSnapshot) bool
	// Ignore turns these conditions into notices, and FailOn into problems.
	Ignore, FailOn []diagnosis.Name
	// Grace keeps each of these conditions a notice until it has lasted that long.
	Grace map[diagnosis.Name]time.Duration
	// Burn is nil unless the GPUs were loaded for this verdict.
	Burn burn.Results
}

// MayCompare tells whether the GPU takes part in comparisons of speed.
func (o *Options) MayCompare(state *store.GPUSnapshot) bool { return o.Peers == nil || o.Peers(state) }

func (o *Options) severity(name diagnosis.Name, usual diagnosis.Severity) diagnosis.Severity {
	switch {
	case slices.Contains(o.FailOn, name):
		return diagnosis.Problem
	case slices.Contains(o.Ignore, name):
		return diagnosis.Notice
	default:
		return usual
	}
}

// Condition is a row of diagnosis.Table or diagnosis.BurnTable that holds for a GPU.
type Condition struct {
	Name     diagnosis.Name
	Severity diagnosis.Severity
	// Action is None for a notice.
	Action diagnosis.Action
	// Since is when the condition began. It is nil where that is not known.
	Since *time.Duration
	// FromIncidents is false for a condition of the span as a whole, or of the present.
	FromIncidents bool
	// Incidents are in order, worst first.
	Incidents []Incident

	verdict diagnosis.Verdict
}

// Result is the verdict on one GPU.
type Result struct {
	Verdict diagnosis.Verdict
	// Action is the most drastic one of its problems, or else that of the worst condition.
	Action diagnosis.Action
	// Conditions and Incidents are in order, worst first.
	Conditions []Condition
	Incidents  []Incident
	// Unread is the evidence for the condition unreadable.
	Unread Unread
	// Lag is the evidence for the condition slower_than_peers.
	Lag Lag
	// Burn is nil unless there was one. Speeds compares the GPU with the others in it.
	Burn   *burn.Result
	Speeds Speeds
	// NotSeen names the readings of its health that are kept from this process, for a reason that is no fault.
	NotSeen []string
	Figures Figures
}

// Problem reports whether any condition is a problem.
func (r *Result) Problem() bool { return r.Severity() == diagnosis.Problem }

// Unreadable reports that no problem was found, but that one could be hidden by a read that fails.
func (r *Result) Unreadable() bool { return r.Severity() == diagnosis.Undetermined }

// Severity is that of the worst condition. It is empty if there is none.
func (r *Result) Severity() diagnosis.Severity {
	if len(r.Conditions) == 0 {
		return ""
	}
	return r.Conditions[0].Severity
}

// Has reports whether the condition holds.
func (r *Result) Has(name diagnosis.Name) bool {
	return slices.ContainsFunc(r.Conditions, func(c Condition) bool { return c.Name == name })
}

// Of returns a result for each of the node's GPUs, in the same order.
func Of(node *store.Node, options Options) []Result {
	results := make([]Result, len(node.GPUs))
	for n := range node.GPUs {
		state := &node.GPUs[n]
		h := hearing{node: node, gpu: state, figures: FiguresOf(state), options: &options}
		results[n] = h.decide()
	}
	return results
}

// hearing is the work on one GPU.
type hearing struct {
	node    *store.Node
	gpu     *store.GPUSnapshot
	figures Figures
	options *Options
}

func (h *hearing) decide() Result {
	result := Result{Action: diagnosis.None, Figures: h.figures, NotSeen: h.notSeen(), Lag: h.lag()}
	result.Burn = h.options.Burn.Of(h.gpu.UUID)
	result.Speeds = h.burnSpeeds()
	incidents := h.incidents()
	for _, row := range diagnosis.Table() {
		if slices.ContainsFunc(row.ExplainedBy, result.Has) {
			continue
		}
		found, holds := h.condition(&row, incidents, &result.Unread)
		// A failing read can hide a problem, or make it look like a notice.
		if found.Severity != diagnosis.Problem && h.options.severity(row.Name, row.Severity) == diagnosis.Problem {
			h.addFailingReads(&row, &result.Unread)
		}
		if holds {
			result.Conditions = append(result.Conditions, h.applyOptions(found))
		}
	}
	result.Conditions = h.withBurn(result.Conditions)
	slices.SortStableFunc(result.Conditions, func(a, b Condition) int {
		return cmp.Or(a.Severity.Rank()-b.Severity.Rank(), a.verdict.Rank()-b.verdict.Rank(), a.Action.Rank()-b.Action.Rank())
	})
	for _, c := range result.Conditions {
		if c.Severity == result.Severity() && c.Action.Rank() < result.Action.Rank() {
			result.Action = c.Action
		}
	}
	result.Verdict = h.verdict(result.Conditions)
	result.Incidents = slices.DeleteFunc(incidents, func(i Incident) bool { return i.Rule().Kind == diagnosis.Passing })
	return result
}

// condition returns the row's condition, as it is without the user's options.
func (h *hearing) condition(row *diagnosis.Row, all []Incident, unread *Unread) (Condition, bool) {
	found := Condition{Name: row.Name, verdict: row.Verdict}
	counts := false
	for _, incident := range all {
		if incident.Condition == row.Name && (incident.counts || incident.Unlisted != nil) {
			found.Incidents = append(found.Incidents, incident)
			counts = counts || incident.counts
		}
	}
	if since, holds := h.holdsWithoutIncident(row.Name, unread); holds {
		found.Severity = row.Severity
		found.Action = row.Action
		found.Since = since
		return found, true
	}
	if !counts || row.Name == diagnosis.Starving && !h.hasJob(all) {
		return Condition{}, false
	}

	worst := &found.Incidents[0]
	found.FromIncidents = true
	found.Severity = worst.ownSeverity
	found.Action = worst.Action
	since := worst.since()
	for _, incident := range found.Incidents {
		if incident.ownSeverity == worst.ownSeverity {
			since = min(since, incident.since())
		}
	}
	found.Since = &since
	return found, true
}

func (h *hearing) applyOptions(c Condition) Condition {
	c.Severity = h.options.severity(c.Name, c.Severity)
	if h.isWithinGrace(c) {
		c.Severity = diagnosis.Notice
	}
	if c.Severity == diagnosis.Notice {
		c.Action = diagnosis.None
		if c.verdict.Problem() {
			c.verdict = ""
		}
	}
	return c
}

func (h *hearing) verdict(worstFirst []Condition) diagnosis.Verdict {
	for _, c := range worstFirst {
		if c.verdict != "" {
			return c.verdict
		}
	}
	switch {
	case h.gpu.Span.Totals.Observed == 0 || !h.gpu.Up && h.node.ReachesPresent():
		return diagnosis.Unknown
	case h.gpu.KnowsBusy && !h.figures.Loaded():
		return diagnosis.Idle
	case !h.figures.KnowsCauses():
		return diagnosis.Unknown
	default:
		return diagnosis.Healthy
	}
}
