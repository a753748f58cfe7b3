package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

const heatLabel = "Heat"

// setting is one line of a GPU's set-up. Its text is empty if nothing is known.
type setting struct {
	line
	unusual bool
	// oddity names the setting in the headline, if it is unusual. why explains the mark.
	oddity, why string
}

// showsSetup tells that the set-up is all that there is to say of the GPU's speed.
func (a *assessment) showsSetup() bool {
	isIdle := a.KnowsBusy && !a.Figures.Loaded() && a.Verdict != diagnosis.Starved
	// The readings are of now, so they say nothing of a time that ended earlier.
	return isIdle && a.Up && a.teller.node.ReachesPresent()
}

func (a *assessment) settings() []setting {
	unusual := verdict.UnusualOf(a.teller.node, a.GPUSnapshot)
	return []setting{
		{
			line: line{"Link", a.linkText()}, unusual: unusual.NarrowLink, oddity: "a narrow PCIe link",
			why: "It slows copies from the host, unless it widens under load.",
		},
		{
			line: line{"Limit", a.againstDefault(gpu.PowerLimit, gpu.PowerDefaultLimit, "W")}, unusual: unusual.LoweredLimit, oddity: "a lowered power limit",
			why: "Heavy work will be slower.",
		},
		{
			line: line{"Clock", a.applicationClockText()}, unusual: unusual.LoweredClock, oddity: "a lowered application clock",
			why: "It will not run faster than that.",
		},
		{
			line: line{"ECC", a.eccText()}, unusual: unusual.ECCOff, oddity: "ECC off",
			why: "Memory errors will go unnoticed.",
		},
		{
			line: line{heatLabel, idleHeatText(a)}, unusual: unusual.Warm, oddity: "a high idle temperature",
			why: "Its cooling may be poor, unless a job has just ended.",
		},
	}
}

func (a *assessment) linkText() string {
	lanes, known := a.Value(gpu.PCIeWidth)
	most, knowsMost := a.Value(gpu.PCIeMaxWidth)
	return textIf(known, words.Whole(lanes)+textIf(knowsMost, " of "+words.Whole(most))+" PCIe "+byNumber(int(max(lanes, most)), "lane", "lanes"))
}

func (a *assessment) againstDefault(reading, byDefault gpu.Reading, unit string) string {
	inUnit := func(value float64) string { return words.Whole(value/gpu.BaseUnits(unit)) + " " + unit }
	value, known := a.Value(reading)
	usual, knowsUsual := a.Value(byDefault)
	switch {
	case !known:
		return ""
	case !knowsUsual:
		return inUnit(value)
	case value == usual:
		return inUnit(value) + ", the default"
	default:
		return inUnit(value) + ", against a default of " + inUnit(usual)
	}
}

func (a *assessment) applicationClockText() string {
	clock := a.againstDefault(gpu.ApplicationsClock, gpu.DefaultApplicationsClock, "MHz")
	return textIf(clock != "", "application clock "+clock)
}

func (a *assessment) eccText() string {
	switch enabled, known := a.Value(gpu.ECCEnabled); {
	case !known:
		return ""
	case enabled > 0:
		return "on"
	default:
		return "off"
	}
}

func idleHeatText(gpus ...*assessment) string {
	var lowest []float64
	for _, a := range gpus {
		if celsius := a.span.Extremes.Temperature; celsius.Valid {
			lowest = append(lowest, celsius.Min)
		}
	}
	return textIf(len(lowest) > 0, spread(lowest, words.Whole)+" °C at idle")
}

// haveTheSameSetup lets temperatures differ, if both are usual or both are not.
func haveTheSameSetup(a, b *assessment) bool {
	return slices.EqualFunc(a.settings(), b.settings(), func(x, y setting) bool {
		return x.unusual == y.unusual && (x.Text == y.Text || x.Label == heatLabel)
	})
}

// setupEntries gives the set-up of the GPUs without load. Those that have the same share an entry.
func (r *Report) setupEntries() (entries []entry) {
	someWork := slices.ContainsFunc(r.gpus, func(a *assessment) bool { return a.Figures.Loaded() })
	for _, group := range groupBy(r.where((*assessment).showsSetup), haveTheSameSetup) {
		e := entry{Heading: names(group) + ": set-up", Tone: toneNeutral, Section: r.pageID(group[0])}
		for _, s := range group[0].settings() {
			if s.Label == heatLabel {
				s.Text = idleHeatText(group...)
			}
			if s.unusual {
				s.Text += ". UNUSUAL: " + s.why
				e.Tone = toneDoubt
			}
			if s.Text != "" {
				e.facts = append(e.facts, s.line)
			}
		}
		// Beside GPUs that work, a usual set-up is not what the reader looks for.
		if e.Tone == toneDoubt || len(e.facts) > 0 && !someWork {
			entries = append(entries, e)
		}
	}
	return entries
}

// oddities continues the headline of a check without load. It is empty if nothing is unusual.
func (r *Report) oddities() string {
	var order []string
	affected := map[string][]*assessment{}
	for _, a := range r.where((*assessment).showsSetup) {
		for _, oddity := range a.oddities() {
			if affected[oddity] == nil {
				order = append(order, oddity)
			}
			affected[oddity] = append(affected[oddity], a)
		}
	}
	var parts []string
	for _, oddity := range order {
		gpus := affected[oddity]
		parts = append(parts, names(gpus)+byNumber(len(gpus), " has ", " have ")+oddity)
	}
	return strings.Join(parts, "; ")
}

func (a *assessment) oddities() (oddities []string) {
	for _, s := range a.settings() {
		if s.unusual {
			oddities = append(oddities, s.oddity)
		}
	}
	if a.teller.earlierThrottling().Seen != "" {
		oddities = append(oddities, "been throttled before")
	}
	return oddities
}

// earlierThrottling tells what the driver's counters know of the time before the span.
func (t *Teller) earlierThrottling() Finding {
	heat, wasHot := verdict.EarlierThrottling(t.gpu, aggregate.Thermal)
	brake, wasBraked := verdict.EarlierThrottling(t.gpu, aggregate.PowerBrake)
	causes := nonEmpty(
		textIf(wasHot, "by heat for "+words.Duration(heat)),
		textIf(wasBraked, "by the power brake for "+words.Duration(brake)),
	)
	// The counters are of now, so they say nothing of a time that ended earlier.
	if len(causes) == 0 || !t.node.ReachesPresent() {
		return Finding{}
	}
	return Finding{Seen: fmt.Sprintf("Throttled %s since the driver loaded, by the driver's own count.", words.List(causes))}
}

// jsonSetup leaves out what is not known.
type jsonSetup struct {
	PCIeWidth        *float64 `json:"pcie_width,omitempty"`
	PCIeMaxWidth     *float64 `json:"pcie_max_width,omitempty"`
	Limit            *float64 `json:"power_limit_watts,omitempty"`
	DefaultLimit     *float64 `json:"power_default_limit_watts,omitempty"`
	Clock            *float64 `json:"application_clock_mhz,omitempty"`
	DefaultClock     *float64 `json:"default_application_clock_mhz,omitempty"`
	ECC              *bool    `json:"ecc_enabled,omitempty"`
	ThrottledSeconds figures  `json:"driver_throttled_seconds,omitempty"`
}

func (a *assessment) jsonSetup() jsonSetup {
	inUnit := func(reading gpu.Reading, unit string) *float64 {
		value, known := a.Value(reading)
		return optional(value/gpu.BaseUnits(unit), known)
	}
	out := jsonSetup{
		PCIeWidth:        optional(a.Value(gpu.PCIeWidth)),
		PCIeMaxWidth:     optional(a.Value(gpu.PCIeMaxWidth)),
		Limit:            optional(a.Value(gpu.PowerLimit)),
		DefaultLimit:     optional(a.Value(gpu.PowerDefaultLimit)),
		Clock:            inUnit(gpu.ApplicationsClock, "MHz"),
		DefaultClock:     inUnit(gpu.DefaultApplicationsClock, "MHz"),
		ThrottledSeconds: figures{},
	}
	if enabled, known := a.Value(gpu.ECCEnabled); known {
		out.ECC = new(enabled > 0)
	}
	for _, reason := range gpu.ClockEventTime.Info().Values {
		seconds, known := a.Values[gpu.Key{Reading: gpu.ClockEventTime, Label: reason}]
		out.ThrottledSeconds.put(reason, seconds, known)
	}
	return out
}
