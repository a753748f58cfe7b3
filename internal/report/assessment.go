package report

import (
	"slices"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/history"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
)

// assessment is one GPU with its verdict.
type assessment struct {
	*store.GPUSnapshot
	verdict.Result
	span   *history.Sum
	totals *aggregate.Totals
	// account and extremes are those of span, with what is known of the report's time before a restart.
	account  diagnosis.Account
	extremes aggregate.Extremes
	teller   *Teller
	// findings has one for each condition, in their order, and then the remarks.
	findings []Finding
}

func newAssessment(node *store.Node, result verdict.Result, price float64) *assessment {
	state := result.Figures.State
	a := &assessment{GPUSnapshot: state, Result: result, span: &state.Span, totals: &state.Span.Totals}
	a.account = state.Span.Account
	a.extremes = state.Span.Extremes
	a.teller = NewTeller(node, &a.Result)
	a.teller.price = price
	for n := range result.Conditions {
		a.findings = append(a.findings, a.teller.Condition(&result.Conditions[n]))
	}
	a.findings = append(a.findings, a.teller.Remarks()...)
	return a
}

// isRepaired tells that every problem of the GPU is of the past, and has been repaired since.
func (a *assessment) isRepaired() bool {
	awaitsRepair := func(c verdict.Condition) bool {
		return c.Severity == diagnosis.Problem && !isRepaired(&c)
	}
	return a.Problem() && !slices.ContainsFunc(a.Conditions, awaitsRepair)
}

// phrase is the one name that the GPU's state has on the page.
func (a *assessment) phrase() string {
	switch {
	case a.Problem() || a.Unreadable():
		return title(a.Conditions[0].Name)
	case a.Verdict == diagnosis.Starved && a.Has(diagnosis.Stalled):
		return title(diagnosis.Stalled)
	case a.Verdict == diagnosis.Starved:
		return title(diagnosis.Starving)
	case a.Has(diagnosis.SlowerThanPeers):
		return title(diagnosis.SlowerThanPeers)
	case a.Verdict == diagnosis.PowerLimited:
		return title(diagnosis.PowerCapped)
	case a.Verdict == diagnosis.Unknown && (!a.Up || a.Has(diagnosis.Unreadable)):
		return title(diagnosis.Unreadable) // and the user chose to ignore that
	case a.totals.Observed == 0:
		return "no readings"
	case a.Verdict == diagnosis.Unknown:
		return "causes not recorded"
	default:
		return string(a.Verdict)
	}
}

func causeName(cause aggregate.Cause) string {
	return [aggregate.NumThrottleCauses]string{"thermal", "power brake", "hardware slowdown", "power cap", "sync boost"}[cause]
}
