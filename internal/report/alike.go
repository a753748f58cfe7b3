package report

import (
	"math"
	"slices"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
)

// groupBy puts each item into the first group whose first item is like it. It keeps the order.
func groupBy[Item *assessment | ownFinding](items []Item, alike func(a, b Item) bool) (groups [][]Item) {
	for _, item := range items {
		if n := slices.IndexFunc(groups, func(group []Item) bool { return alike(group[0], item) }); n >= 0 {
			groups[n] = append(groups[n], item)
		} else {
			groups = append(groups, []Item{item})
		}
	}
	return groups
}

// areAlike tells that two GPUs can share a row: they have the same conditions, which cost them about the same.
func areAlike(a, b *assessment) bool {
	sameCondition := func(x, y verdict.Condition) bool { return x.Name == y.Name && x.Severity == y.Severity }
	if a.Model != b.Model || a.Verdict != b.Verdict || !slices.EqualFunc(a.Conditions, b.Conditions, sameCondition) {
		return false
	}
	const slack = 0.05
	states := []diagnosis.State{diagnosis.StateSlowedByFault, diagnosis.StateStalled, diagnosis.StateDown}
	if a.Has(diagnosis.Starving) {
		states = append(states, diagnosis.StateWaiting)
	}
	return !slices.ContainsFunc(states, func(state diagnosis.State) bool {
		return math.Abs(a.account.Share(state)-b.account.Share(state)) > slack
	})
}

// ownFinding is a finding with its GPU. For a remark, condition is nil.
type ownFinding struct {
	Finding
	gpu       *assessment
	condition *verdict.Condition
}

func (a *assessment) ownFindings() []ownFinding {
	own := make([]ownFinding, len(a.findings))
	for n, f := range a.findings {
		own[n] = ownFinding{Finding: f, gpu: a}
		if n < len(a.Conditions) {
			own[n].condition = &a.Conditions[n]
		}
	}
	return own
}

func sayTheSame(a, b ownFinding) bool {
	return a.Seen == b.Seen && a.When == b.When && a.Cost == b.Cost && a.Advice == b.Advice
}

// differOnlyInFigures tells that one finding can stand for the other. A code or a count of errors is no such figure.
func differOnlyInFigures(a, b ownFinding) bool {
	if a.condition == nil || b.condition == nil || a.condition.Name != b.condition.Name {
		return false
	}
	if a.condition.Name == diagnosis.PowerCapped && a.gpu.teller.isCappedNormally() != b.gpu.teller.isCappedNormally() {
		return false
	}
	isMeasured := !slices.ContainsFunc(a.condition.Incidents, func(i verdict.Incident) bool {
		kind := i.Rule().Kind
		return kind == diagnosis.Event || kind == diagnosis.Flag || kind == diagnosis.Silence
	})
	isAboutLoad := a.condition.FromIncidents || a.condition.Name == diagnosis.PowerCapped || a.condition.Name == diagnosis.FewSMsActive
	return isMeasured && isAboutLoad && a.Advice == b.Advice && areAlike(a.gpu, b.gpu)
}
