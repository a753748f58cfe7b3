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

// missing says in a few words what absence says.
func (r *Report) missing() []string {
	switch found := len(r.gpus); {
	case r.node.DriverErr != nil:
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
	var groups [][]*assessment
	for _, a := range gpus {
		if !a.Problem() && !a.Unreadable() {
			continue
		}
		alike := func(group []*assessment) bool {
			return group[0].Conditions[0].Name == a.Conditions[0].Name && group[0].Action == a.Action
		}
		if i := slices.IndexFunc(groups, alike); i >= 0 {
			groups[i] = append(groups[i], a)
		} else {
			groups = append(groups, []*assessment{a})
		}
	}
	for _, group := range groups {
		slices.SortStableFunc(group, func(a, b *assessment) int { return a.Index - b.Index })
	}
	return groups
}

// headline is the whole report in a line.
func (r *Report) headline() string {
	parts := r.missing()
	for _, group := range troubled(r.worstFirst()) {
		if group[0].Problem() {
			parts = append(parts, group[0].phrase()+" on "+names(group))
		} else {
			parts = append(parts, names(group)+" "+group[0].phrase())
		}
	}

	unexplained := r.where(func(a *assessment) bool { return a.Figures.UnexplainedLoss() })
	switch {
	case r.Problem():
		return "Problem: " + strings.Join(parts, "; ")
	case r.Unreadable():
		return "Could not check: " + strings.Join(parts, "; ")
	case len(r.gpus) == 0:
		return "No GPU was found"
	case len(unexplained) > 0:
		a := slices.MaxFunc(unexplained, func(a, b *assessment) int { return cmp.Compare(a.Figures.WorkLostShare(), b.Figures.WorkLostShare()) })
		return fmt.Sprintf("GPU %d lost %s of its clock, and the cause was not recorded", a.Index, words.Percent(a.Figures.WorkLostShare()))
	case r.conclusive():
		return "No problem found"
	case !slices.ContainsFunc(r.gpus, func(a *assessment) bool { return a.Verdict != diagnosis.Idle }):
		return "No problem found, but there was no load to judge by"
	default:
		return "No verdict on throttling: its causes were not recorded"
	}
}

// Brief is one line for a scheduler, with the worst problem first. It names all
// GPUs and conditions before any sentence, so it makes sense when it is cut short.
func (r *Report) Brief() string {
	line := r.headline()
	if r.Problem() || r.Unreadable() {
		line = r.briefTrouble()
	} else if len(r.gpus) > 0 {
		line += " (" + words.Count(len(r.gpus), "GPU") + ")"
	}
	if blind := r.briefBlindSpots(); blind != "" {
		line = strings.TrimSuffix(line, ".") + "." + blind
	}
	if r.node.Source.Simulated {
		return "demo: " + line
	}
	return line
}

// briefIndexes is how many GPUs can be listed with room left for the condition.
const briefIndexes = 8

func (r *Report) briefTrouble() string {
	// What a scheduler must act on matters more here than the clock lost.
	rank := func(a *assessment) int {
		if !a.Problem() {
			return len(diagnosis.Verdicts())
		}
		return slices.Index(diagnosis.Verdicts(), a.Verdict)
	}
	groups := troubled(slices.SortedStableFunc(slices.Values(r.worstFirst()), func(a, b *assessment) int { return rank(a) - rank(b) }))
	parts := r.missing()
	for _, group := range groups {
		part := names(group)
		if len(group) > briefIndexes {
			part = words.Count(len(group), "GPU")
		}
		part += " " + string(group[0].Conditions[0].Name)
		if action := group[0].Action; action != diagnosis.None {
			part += " (" + string(action) + ")"
		}
		parts = append(parts, part)
	}
	line := strings.Join(parts, "; ")
	switch absence := r.absence(); {
	case absence != nil:
		return line + ". " + absence.Seen
	case len(groups) == 1 && len(groups[0]) == 1:
		return line + ": " + groups[0][0].briefText()
	default:
		return fmt.Sprintf("%s. GPU %d: %s", line, groups[0][0].Index, groups[0][0].briefText())
	}
}

// briefText is that of the worst condition. An Xid, or another problem that decides the action, comes before it.
func (a *assessment) briefText() (text string) {
	worst := a.Conditions[0]
	if n := slices.IndexFunc(a.Conditions[1:], func(c verdict.Condition) bool {
		return c.Severity == diagnosis.Problem && (c.Name == diagnosis.SeriousXid || c.Action == a.Action && worst.Action != a.Action)
	}); n >= 0 {
		text = a.findings[1+n].Text() + " "
	}
	return text + a.findings[0].Text()
}
