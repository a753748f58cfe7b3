package report

import (
	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// assessment is one GPU with its diagnosis.
type assessment struct {
	*store.State
	diagnosis.Result
	span   *aggregate.Summary
	totals *aggregate.Totals
	// findings has the sentences of the conditions, and then the remarks.
	findings []diagnosis.Finding
}

func newAssessment(state *store.State, result diagnosis.Result, window bool) *assessment {
	a := &assessment{State: state, Result: result, span: &state.Run}
	if window {
		a.span = &state.Window
	}
	a.totals = &a.span.Totals
	for _, c := range result.Conditions {
		a.findings = append(a.findings, c.Finding)
	}
	a.findings = append(a.findings, result.Remarks...)
	return a
}

// phrase is the one name that the GPU's state has in headlines and on the page.
func (a *assessment) phrase() string {
	switch {
	case a.Problem() || a.Unreadable():
		return a.Conditions[0].Name.Title()
	case a.Verdict == diagnosis.Starved && a.Has(diagnosis.Stalled):
		return diagnosis.Stalled.Title()
	case a.Verdict == diagnosis.Starved:
		return diagnosis.Starving.Title()
	case a.Verdict == diagnosis.PowerLimited:
		return diagnosis.PowerCapped.Title()
	case a.Verdict == diagnosis.Unknown && (!a.Up || a.Has(diagnosis.Unreadable)):
		return diagnosis.Unreadable.Title() // and the user chose to ignore that
	case a.Verdict == diagnosis.Unknown:
		return "causes not recorded"
	default:
		return string(a.Verdict)
	}
}

func causeName(cause aggregate.Cause) string {
	return [aggregate.NumThrottleCauses]string{"thermal", "power brake", "hardware slowdown", "power cap", "sync boost"}[cause]
}
