package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// withoutIncident tells of a condition of the span as a whole, or of the present. For any other it returns nothing.
func (t *Teller) withoutIncident(c *verdict.Condition) Finding {
	if c.FromIncidents {
		return Finding{}
	}
	switch c.Name {
	case diagnosis.NoAnswer:
		return t.silentNow()
	case diagnosis.PowerCapped:
		return t.powerCapped()
	case diagnosis.SlowerThanPeers:
		return t.slowerThanPeers()
	case diagnosis.WrongResults:
		return t.wrongResults()
	case diagnosis.LoadFailed:
		return t.loadFailed()
	case diagnosis.BurnIncomplete:
		return t.burnIncomplete()
	case diagnosis.PowerSpike:
		return t.powerSpike()
	case diagnosis.FewSMsActive:
		active, _ := t.figures.Span.Totals.SMActivity.Mean()
		utilization, _ := t.figures.Span.Totals.Utilization.Mean()
		return Finding{
			Seen:   fmt.Sprintf("Utilisation is %.0f%%, but only %.0f%% of the SMs were at work.", utilization, active),
			Advice: "Small kernels, waiting for other GPUs or an MPS limit can cause that.",
		}
	case diagnosis.SamplingSlowed:
		return Finding{
			Seen: fmt.Sprintf("Sampling has slowed from every %s to every %s, because driver calls are slow.",
				words.Duration(t.gpu.FastestInterval), words.Duration(t.figures.SamplingInterval())),
			Advice: "Short episodes may be missed. The doctor command shows which calls are slow.",
		}
	default:
		return t.unreadable()
	}
}

func (t *Teller) silentNow() Finding {
	f := Finding{Seen: "There are no readings from it", Advice: xidAdvice}
	last, ever := t.lastAnswer()
	switch {
	case ever:
		// A log's message of a failure has no time, so the log ends a moment after the last answer.
		silent := t.node.Now - last
		f.Seen = "It last answered " + t.at(last) + textIf(silent >= time.Second, ", and has been silent for "+words.Duration(silent))
	case t.gpu.Remembered:
		f.Seen = "It was here before the exporter last started, and is missing now"
	}
	if t.gpu.Fault != nil {
		f.Seen += ": " + gpu.Printable(t.gpu.Fault.Error())
		f.Advice = remedy(t.gpu.Fault)
	}
	f.Seen += "."
	return f
}

// lastAnswer leaves out the readings that some GPUs still give in an outage, as one does that awaits a reset.
func (t *Teller) lastAnswer() (at time.Duration, ever bool) {
	at, ever = t.gpu.LastReading()
	for _, incident := range t.result.Incidents {
		isUnbroken := incident.Holding && incident.Times == 1 && !incident.Earlier
		if incident.Symptom == diagnosis.Outage && isUnbroken {
			at = min(at, incident.Began)
		}
	}
	return at, ever
}

func (t *Teller) powerCapped() Finding {
	extent := t.extent(aggregate.PowerCap)
	if t.figures.Span.Shown.Has(diagnosis.LimitHoldsBack) && t.result.Has(diagnosis.PowerLimitLowered) {
		return Finding{Seen: "At its power limit " + extent + ".", minor: true} // that condition tells the rest
	}
	limit := "its power limit"
	watts := t.figures.Span.Extremes.PowerLimit
	if watts.Valid {
		limit = "its " + spread([]float64{watts.Min, watts.Max}, words.Whole) + " W power limit"
	}
	f := Finding{Seen: sentences("At "+limit+" "+extent+".", t.cappedClock(), t.normalCapping())}
	if t.isCappedDeeply() && !t.result.Has(diagnosis.SlowerThanPeers) {
		f.Advice = "Few loads lose that much. Run the same work on another GPU of this model, and compare the clocks."
	}
	if most, _ := t.gpu.Value(gpu.PowerMaxLimit); watts.Valid && watts.Max < criteria.Get().NearLimitRatio*most {
		f.Seen += fmt.Sprintf(" The limit is %.0f W of a possible %.0f W.", watts.Max, most)
		f.Advice = cmp.Or(textIf(t.gpu.Card.Model.Laptop, "For more, look at the laptop's charger, its power mode and nvidia-powerd."), f.Advice)
	}
	return f
}

func (t *Teller) normalCapping() string {
	return textIf(t.isCappedNormally(), "That is normal under heavy load.")
}

// clockUnder says what the clock was while the driver gave that cause. It has no full stop, and can be empty.
func (t *Teller) clockUnder(when string, causes ...aggregate.Cause) string {
	var seconds, lost float64
	for _, cause := range causes {
		seconds += t.figures.Span.Totals.ClockKnown[cause].Seconds()
		lost += t.figures.Span.Totals.ClockLost[cause]
	}
	if seconds == 0 || t.gpu.ReferenceMHz == 0 {
		return ""
	}
	mhz := t.gpu.ReferenceMHz * (1 - lost/seconds)
	return t.clockSentence(when+", the clock", mhz, mhz)
}

func fullStop(text string) string { return textIf(text != "", text+".") }

// cappedClock says what the power limit did to the clock, and what the account makes of that.
func (t *Teller) cappedClock() string {
	text := t.clockUnder("While capped", aggregate.PowerCap)
	account := &t.figures.Span.Account
	return textIf(text != "", text+t.effect(account.Seconds[diagnosis.StateSlowedByDesign], account.AtMost(diagnosis.StateSlowedByDesign))+".")
}

// effect continues a sentence about a low clock that cost the span's work so many seconds.
func (t *Teller) effect(lost float64, atMost bool) string {
	const leastToTell = 0.01
	account := &t.figures.Span.Account
	extra := lost / account.Seconds[diagnosis.StateWorking]
	switch {
	case extra >= leastToTell && extra < mostExtra:
		return ", so the work takes " + longer(extra, atMost)
	case account.Slowdown() < leastToTell && t.figures.WorkLostShare() >= criteria.Get().NotableLoss:
		return ", but this work waits for memory, and is hardly slower"
	default:
		return ""
	}
}

func (t *Teller) powerSpike() Finding {
	span := t.figures.Span
	f := Finding{Advice: "It is probably a wrong reading, so do not plan for that peak."}
	if limit := span.Extremes.PowerLimit; limit.Valid {
		f.Seen = fmt.Sprintf("Power briefly read %.0f W, against a limit of %.0f W.", span.Extremes.Power.Max, limit.Max)
	} else {
		f.Seen = fmt.Sprintf("Power briefly read %.0f W while the GPU was idle, and at most %.0f W under load.", span.IdlePower.Max, span.LoadPower.Max)
	}
	return f
}

func (t *Teller) unreadable() Finding {
	unread := &t.result.Unread
	if unread.Stale {
		last, _ := t.gpu.LastReading()
		return Finding{
			Seen:   "The latest reading is " + words.Duration(t.node.Now-last) + " old.",
			Advice: "See whether this process is being paused, or gets no CPU time.",
		}
	}

	span := t.figures.Span
	var longest time.Duration
	for _, reading := range unread.Readings {
		longest = max(longest, span.Failed[reading])
	}
	failsNow := t.node.ReachesPresent() && slices.ContainsFunc(unread.Readings, func(r gpu.Reading) bool { return t.gpu.Failing[r] })
	f := Finding{
		Seen: "The " + words.List(gpu.Titles(unread.Readings)) + " could not be read" +
			textIf(longest > 0, " for "+words.Duration(longest)+" of "+words.Duration(span.Totals.Observed)) +
			textIf(failsNow, ", and the latest read failed too") + ".",
		Advice: "A fault could be hidden. Look for Xid errors in dmesg, and see whether nvidia-smi -q shows errors too.",
	}
	if t.gpu.Denied {
		f.Advice = "The driver denies that to this process, so a fault could be hidden. Let this user read and write /dev/nvidiactl and /dev/nvidia[0-9]*."
	}
	return f
}
