package report

import (
	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/history"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
)

// assessment is one GPU with its verdict.
type assessment struct {
	*store.State
	verdict.Result
	span   *history.Sum
	totals *aggregate.Totals
	teller *Teller
	// findings has one for each condition, in their order, and then the remarks.
	findings []Finding
}

func newAssessment(node *store.Node, result verdict.Result) *assessment {
	state := result.Figures.State
	a := &assessment{State: state, Result: result, span: &state.Span, totals: &state.Span.Totals}
	a.teller = NewTeller(node, &a.Result)
	for n := range result.Conditions {
		a.findings = append(a.findings, a.teller.Condition(&result.Conditions[n]))
	}
	a.findings = append(a.findings, a.teller.Remarks()...)
	return a
}

// phrase is the one name that the GPU's state has in headlines and on the page.
func (a *assessment) phrase() string {
	switch {
	case a.Problem() || a.Unreadable():
		return title(a.Conditions[0].Name)
	case a.Verdict == diagnosis.Starved && a.Has(diagnosis.Stalled):
		return title(diagnosis.Stalled)
	case a.Verdict == diagnosis.Starved:
		return title(diagnosis.Starving)
	case a.Verdict == diagnosis.PowerLimited:
		return title(diagnosis.PowerCapped)
	case a.Verdict == diagnosis.Unknown && (!a.Up || a.Has(diagnosis.Unreadable)):
		return title(diagnosis.Unreadable) // and the user chose to ignore that
	case a.Verdict == diagnosis.Unknown:
		return "causes not recorded"
	default:
		return string(a.Verdict)
	}
}

func causeName(cause aggregate.Cause) string {
	return [aggregate.NumThrottleCauses]string{"thermal", "power brake", "hardware slowdown", "power cap", "sync boost"}[cause]
}
