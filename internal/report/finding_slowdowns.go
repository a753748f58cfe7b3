package report

import (
	"fmt"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// slowdown describes a symptom that lowers the clock.
func (t *Teller) slowdown(i *verdict.Incident, ofSpan bool) Finding {
	var f Finding
	switch i.Symptom {
	case diagnosis.BrakeOn:
		f = t.throttledBy("The power brake was on", aggregate.PowerBrake, "", i, ofSpan)
		f.Advice = "The board was told to cut power. Have the power supplies, the cables and the BMC log checked."
	case diagnosis.HardwareSlowdown:
		f = t.throttledBy("A hardware slowdown was on", aggregate.HWSlowdown, "", i, ofSpan)
		f.Advice = "Have the power supply and the cooling checked."
	case diagnosis.Heat:
		f = t.heat(i, ofSpan)
	case diagnosis.SensorTooHigh:
		f = sensorTooHigh(i)
	case diagnosis.LimitHoldsBack:
		f = t.loweredLimit(i, ", and held the GPU back.")
	case diagnosis.LimitNotReached:
		return t.loweredLimit(i, "."+textIf(t.figures.Has(aggregate.Reasons), " It cost little here, but it would under a heavier load."))
	case diagnosis.ForeignCap:
		f = foreignCap(i)
	case diagnosis.DeepCap:
		f.Seen = fmt.Sprintf("The power cap held it far under GPU %d, which is of the same model and ran at %.0f MHz under as much load.",
			i.Comparison.Peer.Index, i.Comparison.PeerMHz)
		f.Advice = "It needs too much power for its clock. Have its power supply, its cables and its power sensor checked."
	default:
		f = heldClock(i)
	}
	if mhz, known := i.Clock.Mean(); known {
		f.Seen += " " + t.clockSentence("The clock", mhz, i.Extremes.BusySMClock.Min) + "."
	}
	return f
}

// clockSentence has no full stop.
func (t *Teller) clockSentence(subject string, mean, lowest float64) string {
	text := subject + " averaged " + ofReference(mean, t.gpu.ReferenceMHz) + " MHz"
	if lowest < 0.9*mean {
		text += fmt.Sprintf(" and fell to %.0f", lowest)
	}
	return text
}

// ofReference gives a clock as in "510 of 1755".
func ofReference(mhz, referenceMHz float64) string {
	if referenceMHz == 0 {
		return words.Whole(mhz)
	}
	return fmt.Sprintf("%.0f of %.0f", mhz, referenceMHz)
}

// throttledBy completes a sentence about a cause that the driver reports.
func (t *Teller) throttledBy(what string, cause aggregate.Cause, circumstance string, i *verdict.Incident, ofSpan bool) Finding {
	throttled := t.figures.Span.Totals.Throttled[cause]
	switch {
	// An incident of the recent past can have ended before the span's figures begin.
	case !ofSpan || throttled == 0:
		return Finding{Seen: what + circumstance + "."}
	// Of bursts, the times of the incident do not tell how much throttling there was.
	case throttled < i.Observed*9/10:
		return Finding{Seen: what + " " + t.extent(cause) + t.episodes(cause) + circumstance + ".", Detail: t.unseenSentence(cause)}
	default:
		return Finding{
			Seen:   what + circumstance + ".",
			Detail: sentences("The driver's flag was set "+t.extent(cause)+t.episodes(cause)+".", t.unseenSentence(cause)),
		}
	}
}

// extent says for how much of the span a cause held.
func (t *Teller) extent(cause aggregate.Cause) string {
	if t.gpu.Loop.Samples == 1 {
		return "in the only reading"
	}
	span := t.figures.Span
	throttled := span.Totals.Throttled[cause]
	text := "for " + words.Percent(t.figures.BusyShareOf(cause)) + " of busy time"
	mostlyObserved := span.Totals.Observed >= span.Length()*9/10
	if !t.figures.Loaded() || span.Totals.BusyByCause[cause] < throttled/2 || !mostlyObserved {
		text = "for " + words.Duration(throttled) + " of " + words.Duration(span.Length())
	}
	return text
}

// episodes continues extent, if the cause came more than once.
func (t *Teller) episodes(cause aggregate.Cause) string {
	totals := &t.figures.Span.Totals
	count := totals.Episodes[cause]
	if count < 2 {
		return ""
	}
	return fmt.Sprintf(", in %d episodes of %s on average", count, words.Duration(totals.Throttled[cause]/time.Duration(count)))
}

// unseenSentence tells about the episodes that were too short for a clock reading.
func (t *Teller) unseenSentence(cause aggregate.Cause) string {
	totals := &t.figures.Span.Totals
	if totals.UnseenEpisodes[cause] == 0 {
		return ""
	}
	return fmt.Sprintf("Only the driver's counter showed %d of %s, so their depth is unknown.",
		totals.UnseenEpisodes[cause], words.Count(totals.Episodes[cause], "episode"))
}

func (t *Teller) heat(i *verdict.Incident, ofSpan bool) Finding {
	chip := i.Extremes.Temperature
	detail := textIf(chip.Valid, fmt.Sprintf(", at up to %.0f °C", chip.Max))
	advice := "Have the airflow, fans and heat sink checked, or ask for another GPU."
	switch i.Condition {
	case diagnosis.MemoryThermal:
		detail = fmt.Sprintf(", with the memory at up to %.0f °C", i.Gauge(diagnosis.MemoryCelsius).Max)
		advice = "The memory is the hot part. Have its thermal pads and the airflow checked."
	case diagnosis.ThermalFlagWhenCool:
		detail = fmt.Sprintf(", although the GPU was at only %.0f °C", chip.Max)
		advice = "Nothing that is measured is hot. Look at the firmware, a low temperature target, and on a laptop the battery and charger."
	}
	f := t.throttledBy("Thermally throttled", aggregate.Thermal, detail, i, ofSpan)
	f.Advice = advice

	longest := t.figures.Span.Totals.LongestHWThermal
	if ofSpan && longest >= criteria.Get().HardwareHoldSeconds.Duration() && longest > t.gpu.Loop.Interval {
		f.Detail = sentences(f.Detail, "The hardware's own slowdown held for "+words.Duration(longest)+".")
	}
	return f
}

func sensorTooHigh(i *verdict.Incident) Finding {
	watts, _ := i.Power.Mean()
	seen := fmt.Sprintf("Power read %.0f W, against a limit of %.0f W. The GPU cannot draw that, so its power sensor is wrong.",
		watts, i.Gauge(diagnosis.LimitWatts).Max)
	return Finding{
		Seen:   sentences(seen, textIf(i.Lost > 0, "The driver believes the sensor, and cuts the clock.")),
		Advice: "Power the machine off and on. If that does not help, update the firmware or have the GPU replaced.",
	}
}

func (t *Teller) loweredLimit(i *verdict.Incident, ending string) Finding {
	byDefault := i.Gauge(diagnosis.DefaultLimitWatts).Max
	tense := "is"
	advice := fmt.Sprintf("The host can restore it with nvidia-smi -pl %.0f.", byDefault)
	limitNow, known := t.gpu.Value(gpu.PowerLimit)
	switch {
	case known && limitNow >= criteria.Get().LoweredPowerLimitRatio*byDefault:
		tense = "was"
		advice = "It has been restored since. Find out what changed it."
	case t.gpu.Card.Model.Laptop:
		advice = laptopPowerAdvice
	case verdict.HostAsksForDefault(i.Incident):
		advice = fmt.Sprintf("The host already asks for %.0f W, so nvidia-smi -pl will not help. Look at the BMC's power cap and the firmware.",
			i.Gauge(diagnosis.RequestedWatts).Min)
	}
	seen := fmt.Sprintf("The power limit %s lowered to %.0f of %.0f W", tense, i.Gauge(diagnosis.LimitWatts).Min, byDefault)
	return Finding{Seen: seen + ending, Advice: advice}
}

func foreignCap(i *verdict.Incident) Finding {
	watts, known := i.Power.Mean()
	if !known {
		watts = i.Extremes.Power.Max
	}
	limit := i.Gauge(diagnosis.LimitWatts)
	if !limit.Valid {
		limit = i.Gauge(diagnosis.DefaultLimitWatts)
	}
	return Finding{
		Seen:   fmt.Sprintf("Power-capped under steady load, while it drew only %.0f of %.0f W.", watts, limit.Min),
		Advice: "Something other than its own limit caps it. Look at the BMC's power cap, the firmware and the power cables.",
	}
}

func heldClock(i *verdict.Incident) Finding {
	var f Finding
	switch i.Symptom {
	case diagnosis.ClockSetting:
		f.Seen = "A clock setting holds the GPU back"
		f.Advice = "The host can undo it with nvidia-smi -rgc and -rac."
	case diagnosis.ClockOtherReason:
		f.Seen = "The board limit, or a reason that is newer than this program, holds the GPU back"
		f.Advice = "nvidia-smi -q -d PERFORMANCE names it."
	default:
		f.Seen = "The clock is low under load, with no stated cause: the driver gives no reason"
		f.Advice = "See whether the clock was locked: nvidia-smi -rgc unlocks it." + textIf(i.IsFault(), " If it was not, have the GPU reset.")
	}
	if state := i.Gauge(diagnosis.PerformanceState).Max; state > 0 {
		f.Seen += fmt.Sprintf(" (performance state P%.0f)", state)
	}
	f.Seen += "."
	return f
}
