package report

import (
	"slices"
	"strings"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
)

// entry is a finding as the text and the page list it, for all the GPUs that have it.
type entry struct {
	Heading string
	Tone    pageTone
	Finding
	// Cards identifies each of several faulty GPUs, for whoever must find them.
	Cards string
	// Section is the anchor of the GPU whose figures the entry has.
	Section string
	// facts are the lines of an entry that has no finding.
	facts []line
	// verbose shows the finding's detail too.
	verbose bool
}

// line is one of an entry's.
type line struct{ Label, Text string }

// Lines returns those that have a text, always in the same order.
func (e entry) Lines() []line {
	seen := e.Seen
	if e.verbose {
		seen = sentences(e.Seen, e.Detail)
	}
	lines := []line{{"GPUs", e.Cards}, {"When", e.When}, {"Seen", seen}, {"Cost", e.Cost}, {"Do", e.Advice}}
	return slices.DeleteFunc(append(lines, e.facts...), func(l line) bool { return l.Text == "" })
}

// grouped returns the GPUs' findings, the worst first. Unless it is verbose, it leaves
// out what cannot change the answer, and lets one finding stand for those that are like it.
func (r *Report) grouped(verbose bool) [][]ownFinding {
	var all []ownFinding
	for _, a := range r.worstFirst() {
		all = append(all, a.ownFindings()...)
	}
	all = slices.DeleteFunc(all, func(f ownFinding) bool { return f.minor && !verbose })
	slices.SortStableFunc(all, func(a, b ownFinding) int { return a.rank() - b.rank() })
	return groupBy(all, func(a, b ownFinding) bool {
		if verbose {
			return sayTheSame(a, b) && a.Detail == b.Detail
		}
		return sayTheSame(a, b) || differOnlyInFigures(a, b)
	})
}

// rank orders by severity. The power limit comes last, because it is seldom what the reader looks for.
func (f ownFinding) rank() int {
	if f.severity() == diagnosis.Notice && f.condition != nil && f.condition.Name == diagnosis.PowerCapped {
		return diagnosis.Notice.Rank() + 1
	}
	return f.severity().Rank()
}

func (f ownFinding) severity() diagnosis.Severity {
	if f.condition == nil {
		return diagnosis.Notice
	}
	return f.condition.Severity
}

// entries lists what is missing, the conditions, the changes of the step time, and the set-up of idle GPUs.
func (r *Report) entries(verbose bool) (entries []entry) {
	if absence := r.absence(); absence != nil {
		entries = append(entries, entry{Heading: "Node: " + r.missing()[0], Tone: toneBad, Finding: *absence})
	}
	for _, group := range r.grouped(verbose) {
		if group[0].condition != nil {
			entries = append(entries, r.entryOf(group, verbose))
		}
	}
	return slices.Concat(entries, r.stepChanges(verbose), r.setupEntries())
}

func (r *Report) entryOf(group []ownFinding, verbose bool) entry {
	first := group[0]
	gpus := gpusOf(group)
	e := entry{Tone: severityTone(first.severity()), Finding: first.Finding, Section: r.pageID(first.gpu), verbose: verbose}

	subject := names(gpus)
	switch isProblem := first.severity() == diagnosis.Problem; {
	case isProblem && len(gpus) == 1:
		subject = first.gpu.card()
	case isProblem:
		e.Cards = cards(gpus)
	}
	e.Heading = subject + ": " + string(first.condition.Name)
	if slices.ContainsFunc(group, func(other ownFinding) bool { return !sayTheSame(first, other) }) {
		e.Heading += ", with the figures of GPU " + first.gpu.name()
	}
	return e
}

// notes has the remarks on the GPUs, and then those on how they were read.
func (r *Report) notes(verbose bool) (notes []string) {
	for _, group := range r.grouped(verbose) {
		if remark := group[0]; remark.condition == nil {
			subject := textIf(len(group) < len(r.gpus), names(gpusOf(group))+": ")
			notes = append(notes, subject+sentences(remark.Seen, textIf(verbose, remark.Detail), remark.Advice))
		}
	}
	return append(notes, r.options.Notes...)
}

func gpusOf(group []ownFinding) (gpus []*assessment) {
	for _, f := range group {
		gpus = append(gpus, f.gpu)
	}
	return gpus
}

// card names a GPU so that a technician can find it.
func (a *assessment) card() string {
	marks := a.marks()
	return names([]*assessment{a}) + textIf(len(marks) > 0, " ("+strings.Join(marks, ", ")+")")
}

// marks has what identifies the GPU besides its name.
func (a *assessment) marks() []string {
	return nonEmpty(textIf(!a.hasOnlyAnAddress(), a.PCIBusID), textIf(a.Serial != "", "serial "+a.Serial))
}

// cards is empty if the GPUs have nothing but their names.
func cards(gpus []*assessment) string {
	var list []string
	for _, a := range byIndex(gpus) {
		if len(a.marks()) > 0 {
			list = append(list, strings.TrimPrefix(a.card(), "GPU "))
		}
	}
	return strings.Join(list, ", ")
}
