package report

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

// pace is a time with one step time, and what the GPUs that worked did in it.
type pace struct {
	aggregate.Rhythm
	means
}

// paces returns the rhythms of the node's power that reach into the report's time.
func (r *Report) paces() (paces []pace) {
	var previousEnd time.Duration
	for _, rhythm := range r.node.Power.Rhythms {
		// A rhythm is found in a window that can reach back into the one before.
		rhythm.Start = max(rhythm.Start, previousEnd)
		previousEnd = rhythm.End
		if rhythm.End <= r.start || rhythm.Start >= r.end {
			continue
		}
		found := pace{Rhythm: rhythm}
		for _, a := range r.where(func(a *assessment) bool { return a.Figures.Loaded() }) {
			found.add(meansBetween(a.Timeline, rhythm.Start, rhythm.End))
		}
		paces = append(paces, found)
	}
	return paces
}

// rhythmSentence gives a step time that did not change. Changes are findings.
func (r *Report) rhythmSentence() string {
	paces := r.paces()
	if len(paces) != 1 {
		return ""
	}
	return fmt.Sprintf("The node's power repeats every %.2f s, which is usually the job's step time.", paces[0].Period.Seconds())
}

// slowerSteps is for the first line. It tells of steps that were much slower than the first, for much of the time.
func (r *Report) slowerSteps() string {
	const muchSlower = 1.25
	paces := r.paces()
	for n, pace := range slices.Backward(paces) {
		first := paces[0].Period.Seconds()
		lasted := min(pace.End, r.end) - max(pace.Start, r.start)
		if pace.Period.Seconds() >= muchSlower*first && lasted.Seconds() >= muchTime*(r.end-r.start).Seconds() {
			return fmt.Sprintf("the step time rose from %.2f to %.2f s", first, pace.Period.Seconds()) + textIf(n < len(paces)-1, " for a while")
		}
	}
	return ""
}

// stepChanges has an entry for each change of the step time, or for the last few.
func (r *Report) stepChanges(verbose bool) (entries []entry) {
	const shown = 3
	paces := r.paces()
	for n := 1; n < len(paces); n++ {
		if !verbose && n < len(paces)-shown {
			continue
		}
		before := &paces[n-1]
		after := &paces[n]
		f := explainStepChange(before, after)
		f.When = "at about " + r.moment(after.Start, time.TimeOnly)
		heading := fmt.Sprintf("The step time went from %.2f to %.2f s", before.Period.Seconds(), after.Period.Seconds())
		entries = append(entries, entry{Heading: heading, Tone: toneNeutral, Finding: f})
	}
	return entries
}

// explainStepChange says what differed before and after, and for slower steps where to look.
func explainStepChange(before, after *pace) Finding {
	clock := changeOf(before.clock, after.clock)
	utilization := changeOf(before.utilization, after.utilization)
	f := Finding{
		Seen:   sentences(clock.sentence("The clock", " MHz"), utilization.sentence("Utilisation", "%")),
		Detail: "The step time is taken from the period of the node's power.",
	}
	switch {
	case after.Period < before.Period || !clock.known || !utilization.known:
	case clock.fell():
		f.Advice = "The GPUs got slower. Look at what lowered their clock."
	case utilization.fell():
		f.Advice = "The GPUs wait longer between kernels. Look at the input: data loading, CPUs and storage."
	default:
		f.Advice = "The GPUs are as fast and as busy as before. Look at the work of a step, and at the network."
	}
	return f
}

// change is a mean before and after some moment.
type change struct {
	before, after float64
	known         bool
}

func changeOf(before, after aggregate.Integral) change {
	meanBefore, knowsBefore := before.Mean()
	meanAfter, knowsAfter := after.Mean()
	return change{before: meanBefore, after: meanAfter, known: knowsBefore && knowsAfter}
}

func (c change) stayed() bool {
	const noise = 0.05
	return math.Abs(c.after-c.before) <= noise*c.before
}

func (c change) fell() bool { return !c.stayed() && c.after < c.before }

func (c change) sentence(subject, unit string) string {
	switch {
	case !c.known:
		return ""
	case c.stayed():
		return fmt.Sprintf("%s stayed near %.0f%s.", subject, c.after, unit)
	case c.fell():
		return fmt.Sprintf("%s fell from %.0f to %.0f%s.", subject, c.before, c.after, unit)
	default:
		return fmt.Sprintf("%s rose from %.0f to %.0f%s.", subject, c.before, c.after, unit)
	}
}

type jsonPeriod struct {
	Start time.Time `json:"start,omitzero"`
	// Offset counts from the first sample. It is for a log without dates.
	Offset      *float64 `json:"offset_seconds,omitempty"`
	Period      float64  `json:"period_seconds"`
	MeanMHz     *float64 `json:"busy_mean_mhz,omitempty"`
	Utilization *float64 `json:"utilization_ratio,omitempty"`
}

func (r *Report) jsonPeriods() (periods []jsonPeriod) {
	for _, pace := range r.paces() {
		percent, knowsUtilization := pace.utilization.Mean()
		periods = append(periods, jsonPeriod{
			Start:       r.instant(pace.Start),
			Offset:      optional(pace.Start.Seconds(), r.node.Origin.IsZero()),
			Period:      rounded(pace.Period.Seconds()),
			MeanMHz:     optional(pace.clock.Mean()),
			Utilization: optional(percent/100, knowsUtilization),
		})
	}
	return periods
}
