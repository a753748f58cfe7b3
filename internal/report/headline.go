package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// The first line begins with one of these, unless it gives no verdict.
const (
	problemOpening   = "Problem: "
	uncheckedOpening = "Could not check: "
	wasteOpening     = "No fault found, but "
	allClear         = "No problem found"
	noLoadHeadline   = allClear + ", but there was no load to judge by"
)

// headline is the report's answer. It has no full stop at its end.
func (r *Report) headline() string {
	switch {
	case r.Problem():
		return problemOpening + r.complaints() + r.consequence()
	case r.Unreadable():
		return uncheckedOpening + r.complaints()
	case len(r.gpus) == 0:
		return "No GPU was found"
	}

	waste := r.waste()
	loss := r.unexplainedLoss()
	switch {
	case waste != "" && r.conclusive():
		return wasteOpening + waste
	case waste != "":
		return "No verdict on throttling, but " + waste
	case loss != "":
		return loss
	case r.conclusive():
		return allClear
	case r.allIdle() && r.oddities() != "":
		return "No fault found without load, but " + r.oddities()
	case r.allIdle():
		return noLoadHeadline
	case r.all(func(a *assessment) bool { return a.totals.Observed == 0 }):
		return cmp.Or(r.kernelLogHeadline(), "No verdict: there are no readings of this time")
	default:
		return "No verdict on throttling: its causes were not recorded"
	}
}

func (r *Report) allIdle() bool {
	return len(r.gpus) > 0 && r.all(func(a *assessment) bool { return a.Verdict == diagnosis.Idle })
}

// opening has the sentences that follow the headline, before any table.
func (r *Report) opening() []string {
	return nonEmpty(
		r.hangBesideTrouble(),
		r.bill(),
		r.earlierProblems(),
		textIf(r.allIdle() && !r.Problem(), noLoadAdvice),
	)
}

// hangBesideTrouble tells of a hang for which the first line has no room. A hang can cost more than the problem does.
func (r *Report) hangBesideTrouble() string {
	isInFirstLine := func(group []*assessment) bool { return group[0].Conditions[0].Name == diagnosis.Stalled }
	if !r.Problem() && !r.Unreadable() || slices.ContainsFunc(troubled(r.gpus), isInFirstLine) {
		return ""
	}
	hang := r.hang()
	return textIf(hang != "", "Also, "+hang+".")
}

// complaints names each GPU that has a problem or could not be checked, the worst first.
func (r *Report) complaints() string {
	parts := r.missing()
	for _, group := range troubled(r.worstFirst()) {
		parts = append(parts, names(group)+" "+complaint(group))
	}
	return strings.Join(parts, "; ")
}

// consequence says how much longer faults made the work of the GPU that they slowed most.
func (r *Report) consequence() string {
	faulty := r.where((*assessment).Problem)
	if len(faulty) == 0 {
		return ""
	}
	worst := slices.MaxFunc(faulty, func(a, b *assessment) int { return cmp.Compare(a.account.Slowdown(), b.account.Slowdown()) })
	extra := worst.account.Slowdown()
	if extra < leastExtra || extra > mostExtra || worst.singleReading() {
		return ""
	}
	whose := "Its work"
	if len(r.where(func(a *assessment) bool { return a.Problem() || a.Unreadable() })) > 1 {
		whose = "The work of GPU " + worst.name()
	}
	return ". " + whose + " took " + longer(extra, worst.account.AtMost(diagnosis.StateSlowedByFault)) + worst.causesOfLoss()
}

// causesOfLoss continues the consequence, unless the condition that the first line names caused nearly all of the loss.
func (a *assessment) causesOfLoss() string {
	const leastShare = 0.05
	least := leastShare * a.account.Seconds[diagnosis.StateSlowedByFault]
	var causes []string
	for _, c := range a.Conditions {
		if lostWorkOf(c.Incidents) >= least {
			causes = append(causes, title(c.Name))
		}
	}
	if len(causes) == 0 || slices.Equal(causes, []string{title(a.Conditions[0].Name)}) {
		return ""
	}
	return " (" + byNumber(len(causes), "cause", "causes") + ": " + words.List(causes) + ")"
}

// lostWorkOf returns the seconds of work that the slowdowns among the incidents took.
func lostWorkOf(incidents []verdict.Incident) (seconds float64) {
	for _, incident := range incidents {
		if incident.Symptom.SlowsWork() {
			seconds += incident.Lost
		}
	}
	return seconds
}

func (r *Report) unexplainedLoss() string {
	unexplained := r.where(func(a *assessment) bool { return a.Figures.UnexplainedLoss() })
	if len(unexplained) == 0 {
		return ""
	}
	worst := slices.MaxFunc(unexplained, func(a, b *assessment) int { return cmp.Compare(a.Figures.WorkLostShare(), b.Figures.WorkLostShare()) })
	return fmt.Sprintf("GPU %s lost %s of its clock, and the cause was not recorded", worst.name(), words.Percent(worst.Figures.WorkLostShare()))
}

// earlierProblems names the problems that the report lists, but that no longer count towards its verdict.
func (r *Report) earlierProblems() string {
	var order []diagnosis.Name
	affected := map[diagnosis.Name][]*assessment{}
	for _, i := range r.incidents() {
		if !r.wasProblem(&i.Incident) || i.gpu.Has(i.Condition) || slices.Contains(affected[i.Condition], i.gpu) {
			continue
		}
		if affected[i.Condition] == nil {
			order = append(order, i.Condition)
		}
		affected[i.Condition] = append(affected[i.Condition], i.gpu)
	}
	var parts []string
	for _, name := range order {
		parts = append(parts, title(name)+" on "+names(affected[name]))
	}
	return textIf(len(parts) > 0, "Earlier problems, which are over: "+strings.Join(parts, "; ")+".")
}

// wasProblem also holds for a flag that the driver has cleared, which is only a notice by now.
func (r *Report) wasProblem(i *verdict.Incident) bool {
	if i.Rule().Kind != diagnosis.Flag || i.Running {
		return i.Severity == diagnosis.Problem
	}
	return i.Condition.Row().Severity == diagnosis.Problem && !slices.Contains(r.options.Verdict.Ignore, i.Condition)
}

// missing says in a few words what absence says.
func (r *Report) missing() []string {
	switch found := len(r.gpus); {
	case r.isDriverAProblem():
		return []string{"the driver is down"}
	case found < r.options.ExpectGPUs:
		return []string{words.Count(r.options.ExpectGPUs-found, "GPU") + " missing"}
	default:
		return nil
	}
}

// troubled groups the GPUs that have a problem or are unreadable by their worst
// condition, and keeps their order.
func troubled(gpus []*assessment) [][]*assessment {
	gpus = slices.DeleteFunc(slices.Clone(gpus), func(a *assessment) bool { return !a.Problem() && !a.Unreadable() })
	return groupBy(gpus, func(a, b *assessment) bool {
		return a.Conditions[0].Name == b.Conditions[0].Name && a.Action == b.Action
	})
}
