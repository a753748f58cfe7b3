package report

import (
	"fmt"
	"html/template"
	"slices"
	"strconv"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/report/chart"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// pageHeading is how a GPU is named, both in the node's table and above its section.
type pageHeading struct {
	ID            string
	GPU           string
	State, Action string
	Tone          pageTone
}

// section is the part of the page that is about one GPU.
type section struct {
	pageHeading
	Findings     []pageFinding
	Measures     []pageMeasure
	Usage        string
	Timeline     *pageTimeline
	Episodes     *pageEpisodes
	Distribution template.HTML
	Facts        []fact
}

type pageFinding struct {
	Finding
	// These are empty for a remark, which is no condition.
	Name     diagnosis.Name
	Severity diagnosis.Severity
	Tone     pageTone
}

type fact struct{ Name, Value string }

func (r *Report) section(a *assessment, present bool) section {
	return section{
		pageHeading:  r.pageHeading(a),
		Findings:     a.pageFindings(),
		Measures:     a.pageMeasures(present),
		Usage:        r.usageSentence(a),
		Timeline:     r.pageTimeline(a),
		Episodes:     r.pageEpisodes(a),
		Distribution: chart.Distribution(a.Detail.BusyByClock, a.span.Extremes.BusySMClock, a.ReferenceMHz),
		Facts:        a.facts(),
	}
}

// pageID is the anchor of a GPU's section.
func (r *Report) pageID(a *assessment) string {
	id := "gpu" + strconv.Itoa(a.Index)
	// A GPU that has left the bus can share its index with the one that moved up.
	if position := slices.Index(r.gpus, a); position > 0 && r.gpus[position-1].Index == a.Index {
		id += "-" + strconv.Itoa(position)
	}
	return id
}

func (r *Report) pageHeading(a *assessment) pageHeading {
	h := pageHeading{ID: r.pageID(a), GPU: a.name(), State: a.phrase(), Tone: severityTone(a.Severity())}
	switch {
	case a.isRepaired():
		h.Action = "repaired since"
	case a.Action != diagnosis.None:
		h.Action = instruction(a.Action)
	}
	isWell := a.Verdict == diagnosis.Healthy || a.Verdict == diagnosis.PowerLimited
	if h.Tone == toneNeutral && isWell && !a.Has(diagnosis.SlowerThanPeers) {
		h.Tone = toneGood
	}
	return h
}

func severityTone(severity diagnosis.Severity) pageTone {
	switch severity {
	case diagnosis.Problem:
		return toneBad
	case diagnosis.Undetermined:
		return toneDoubt
	default:
		return toneNeutral
	}
}

func (a *assessment) pageFindings() []pageFinding {
	findings := make([]pageFinding, len(a.findings))
	for n, f := range a.findings {
		findings[n].Finding = f
	}
	for n, c := range a.Conditions {
		findings[n] = pageFinding{a.findings[n], c.Name, c.Severity, severityTone(c.Severity)}
	}
	return findings
}

func (a *assessment) facts() []fact {
	facts := []fact{{"Model", a.Model}, {"Serial", a.Serial}, {"Bus", a.PCIBusID}, {"UUID", a.UUID}, {"Driver", a.DriverVersion}}
	add := func(name, format string, reading gpu.Reading) {
		if value, known := a.Value(reading); known {
			facts = append(facts, fact{name, fmt.Sprintf(format, value)})
		}
	}
	add("Power limit", "%.0f W", gpu.PowerLimit)
	add("Default limit", "%.0f W", gpu.PowerDefaultLimit)
	add("PCIe generation", "%.0f", gpu.PCIeGeneration)
	add("PCIe width", "x%.0f", gpu.PCIeWidth)
	add("Performance state", "P%.0f", gpu.PerformanceState)
	if a.Loop.Interval > 0 {
		facts = append(facts, fact{"Sampled every", words.Duration(a.Loop.Interval)})
	}
	return slices.DeleteFunc(facts, func(f fact) bool { return f.Value == "" })
}
