package diagnosis

import (
	"fmt"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// severalReadings tells that a period is more than one power reading or its average.
func (e *evidence) severalReadings(p *store.Period) bool {
	return p.Longest >= max(time.Second, e.State.Loop.Interval)*3/2
}

func (e *evidence) powerSensorFault() *outcome {
	p := e.Span.In(store.FarOverLimit)
	// A change of the limit cannot explain this, so it need not last as long as other situations.
	const longEnough = 5 * time.Second
	// One reading is only a spike, unless the driver has cut the clock because of it.
	certain := e.severalReadings(p) || p.Loss(aggregate.PowerCap) >= e.SlowClockLoss && p.Power.Sum > e.PowerSpikeRatio*p.Ranges[store.LimitWatts].Max*p.Time.Seconds()
	if !certain || !e.lasted(p) && p.Longest < max(longEnough, e.State.Loop.Interval*3/2) {
		return nil
	}
	watts, _ := p.Power.Mean()
	text := fmt.Sprintf("Power read %.0f W for %s, against a limit of %.0f W. The GPU cannot draw that, so its power sensor is wrong.",
		watts, words.Duration(p.Time), p.Ranges[store.LimitWatts].Max)
	if e.capped() {
		text += " The driver believes the sensor, and cuts the clock." + e.clockSentence()
	}
	return &outcome{Finding: Finding{text, "Power the machine off and on. If that does not help, update the firmware or have the GPU replaced."}, since: began(p)}
}

func (e *evidence) powerSpike() *outcome {
	const advice = "It is probably a wrong reading, so do not plan for that peak."
	peak, all := e.Span.Extremes.Power.Max, e.Span.In(store.Always)
	if limit := all.Ranges[store.LimitWatts]; limit.Valid {
		return holds(peak > e.PowerSpikeRatio*max(limit.Max, all.Ranges[store.DefaultLimitWatts].Max),
			fmt.Sprintf("Power briefly read %.0f W, against a limit of %.0f W.", peak, limit.Max), advice)
	}
	atIdle, underLoad := e.Span.In(store.Idle).Ranges[store.Watts], e.Span.In(store.Loaded).Ranges[store.Watts]
	return holds(underLoad.Valid && atIdle.Max > e.PowerSpikeRatio*underLoad.Max,
		fmt.Sprintf("Power briefly read %.0f W while the GPU was idle, and at most %.0f W under load.", atIdle.Max, underLoad.Max), advice)
}

// clockSentenceIn is clockSentence for a period that may be a small part of the span.
func (e *evidence) clockSentenceIn(p *store.Period) string {
	mean, known := p.BusySMClock.Mean()
	if !known || e.State.ReferenceMHz == 0 || share(p.Busy, e.Span.Totals.Busy) >= throughout {
		return e.clockSentence()
	}
	return fmt.Sprintf(" In that time the busy clock averaged %.0f of %.0f MHz.", mean, e.State.ReferenceMHz)
}

func (e *evidence) powerLimitLowered() *outcome {
	p := e.Span.In(store.LimitLowered)
	if p.Time == 0 {
		return nil
	}
	lowest, byDefault := p.Ranges[store.LimitWatts].Min, p.Ranges[store.DefaultLimitWatts].Max
	found := &outcome{since: began(p), Finding: Finding{
		Text:   fmt.Sprintf("The power limit is lowered to %.0f of %.0f W", lowest, byDefault),
		Advice: fmt.Sprintf("The host can restore it with nvidia-smi -pl %.0f.", byDefault),
	}}
	if limit, known := e.State.Value(gpu.PowerLimit); known && limit >= e.LoweredPowerLimitRatio*byDefault {
		found.Text = fmt.Sprintf("The power limit was lowered to %.0f of %.0f W for %s", lowest, byDefault, words.Duration(p.Time))
		found.Advice = "It has been restored since. Find out what changed it."
	}

	cappedShare := share(p.Capped, p.Busy)
	capped := (e.Loaded() || p.Busy >= time.Second && e.worksAtLeast(e.MinBusyShare)) && cappedShare >= e.CappedShare
	found.notice = !capped || p.Loss(aggregate.PowerCap) < e.LoweredPowerLimitLoss && e.CountsLoss() && !e.neverFreeOf(aggregate.PowerCap)
	switch {
	case capped:
		found.Text += ", and held the GPU back for " + words.Percent(cappedShare) + " of its busy time." + e.clockSentenceIn(p)
	case e.Has(aggregate.Reasons):
		found.Text += ". It cost little here, but it would under a heavier load."
	default:
		found.Text += "."
	}
	return found
}

func (e *evidence) cappedBelowLimit() *outcome {
	p := e.Span.In(store.CappedFarUnderLimit)
	// The cap's bit stays set for half a second after a burst, so one reading shows nothing.
	if !e.lasted(p) || !e.severalReadings(p) || p.Loss(aggregate.PowerCap) < e.unexplainedLossLimit(e.CappedBelowLimitLoss) && !e.neverFreeOf(aggregate.PowerCap) {
		return nil
	}
	watts, _ := p.Power.Mean()
	text := fmt.Sprintf("Power-capped for %s under steady load, while it drew only %.0f of %.0f W.",
		words.Duration(p.Time), watts, p.Ranges[store.LimitWatts].Min) + e.clockSentenceIn(p)
	return &outcome{
		Finding: Finding{text, "Something other than its own limit caps it. Look at the BMC's power cap, the firmware and the power cables."},
		since:   began(p),
	}
}

func (e *evidence) capped() bool {
	return e.Loaded() && e.busyShareOf(aggregate.PowerCap) >= e.CappedShare
}

func (e *evidence) powerCapped() *outcome {
	if !e.capped() {
		return nil
	}
	if lowered := e.Span.In(store.LimitLowered); lowered.Capped > e.Span.Totals.BusyByCause[aggregate.PowerCap]/2 {
		// power_limit_lowered tells the rest.
		return &outcome{Finding: Finding{Text: "At its power limit " + e.extent(aggregate.PowerCap) + "."}}
	}
	limit := "its power limit"
	if watts := e.Span.In(store.Always).Ranges[store.LimitWatts]; watts.Valid {
		limit = fmt.Sprintf("its %.0f W power limit", watts.Max)
	}
	return &outcome{Finding: Finding{Text: "At " + limit + " " + e.extent(aggregate.PowerCap) + "." + e.clockSentence() + " That is normal under heavy load."}}
}
