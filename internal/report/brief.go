package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// Brief is one line for a scheduler, with the worst problem first. It names all
// GPUs and conditions before any sentence, so it makes sense when it is cut short.
func (r *Report) Brief() string {
	line := r.headline()
	if r.Problem() || r.Unreadable() {
		line = r.briefTrouble()
	} else if len(r.gpus) > 0 {
		line += " (" + words.Count(len(r.gpus), noun(r.gpus)) + ")"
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
	groups := troubled(r.worstFirst())
	parts := r.missing()
	for _, group := range groups {
		part := noun(group) + byNumber(len(group), " ", "s ") + everyName(group)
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
		return fmt.Sprintf("%s. GPU %s: %s", line, groups[0][0].name(), groups[0][0].briefText())
	}
}

// everyName has no ranges, so that a script can search for a GPU.
func everyName(gpus []*assessment) string {
	var list []string
	for _, a := range byIndex(gpus) {
		list = append(list, a.name())
	}
	return strings.Join(list, ", ")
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
