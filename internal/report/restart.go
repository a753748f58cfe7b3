package report

import (
	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
)

// reachBeforeRestart extends the report to the time that was asked for, and that an earlier
// process watched. Only its incidents are left, so its account is unknown.
func (r *Report) reachBeforeRestart() {
	span := r.node.Span
	switch knownFrom := r.node.KnownFrom(); {
	case span.Until < 0:
		r.start = span.From
		r.end = span.Until
	case knownFrom < 0:
		r.start = max(span.From, knownFrom)
	default:
		return
	}
	for _, a := range r.gpus {
		if r.end < 0 {
			// The store widens a span to whole seconds, so these would have its first.
			a.Timeline = nil
			a.Detail = aggregate.Detail{}
		}
		a.account.Seconds[diagnosis.StateUnknown] += (min(a.span.Start, r.end) - r.start).Seconds()
		for _, incident := range a.Incidents {
			if r.isBeforeRestart(&incident) {
				a.extremes.Temperature.Merge(incident.Extremes.Temperature)
			}
		}
	}
}

// isBeforeRestart tells that the incident is in the part of the report's time that an earlier process watched.
func (r *Report) isBeforeRestart(i *verdict.Incident) bool {
	return r.start < 0 && i.Start < min(r.end, 0) && i.End > r.start
}

// lostBeforeRestart is the time that problems took in the part of the report's time that has no account.
func (r *Report) lostBeforeRestart() (seconds float64) {
	for _, i := range r.incidents() {
		if !r.isBeforeRestart(&i.Incident) || !i.CountsLoss || i.Severity != diagnosis.Problem {
			continue
		}
		// The account has the part of an incident that went on after the restart.
		share := 1.0
		if i.End > 0 {
			share = float64(-i.Start) / float64(i.End-i.Start)
		}
		seconds += share * i.Lost
	}
	return seconds
}
