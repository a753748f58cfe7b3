package diagnosis

import (
	"cmp"
	"fmt"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// limit is the power limit in watts, or else the default one, or else zero.
func (g *gauges) limit() float64 { return cmp.Or(g[limitWatts].Min, g[defaultLimitWatts].Min) }

func (s *stretch) limitLowered() bool {
	return s.gauges.below(limitWatts, defaultLimitWatts, s.LoweredPowerLimitRatio)
}

// farOverLimit allows for a limit that has been restored since it was read.
func (s *stretch) farOverLimit() bool {
	watts, _ := s.Totals.Power.Mean()
	return s.gauges[limitWatts].Valid && watts > s.PowerFaultRatio*max(s.gauges[limitWatts].Max, s.gauges[defaultLimitWatts].Max)
}

// farUnderLimit goes by the peak: a bursty load keeps the cap's bit set at a low mean, but its peaks reach the limit.
func (s *stretch) farUnderLimit() bool {
	return s.Extremes.Power.Valid && s.Extremes.Power.Max < s.NearLimitRatio*s.gauges.limit()
}

// capLoss returns the seconds of clock that the power cap took. It goes by the
// bit, which was read with the clock, so a counter that is slow cannot hide it.
func (s *stretch) capLoss() float64 {
	capped := max(s.Totals.ClockKnown[aggregate.PowerCap], s.Totals.BusyByCause[aggregate.PowerCap]).Seconds()
	if s.ReferenceMHz == 0 || s.clocked == 0 || s.showsNoLoss(aggregate.PowerCap) {
		return max(s.lost(aggregate.PowerCap), assumedDepth*capped)
	}
	return s.lost(aggregate.PowerCap)
}

func powerSensorRules() []rule {
	// A change of the limit cannot explain this, so it need not last as long as other states.
	const longEnough = 5 * time.Second
	r := stateRule(gpu.Power, longEnough, func(s *stretch) (holds, known bool) {
		return s.farOverLimit(), s.Totals.Power.Over > 0
	}, (*evidence).powerSensorFault)
	r.cost = costOf(aggregate.PowerCap)
	observe := r.observe
	r.observe = func(s *stretch) sign {
		found := observe(s)
		// One reading is only a spike, unless the driver has cut the clock because of it.
		found.doubtful = s.lost(aggregate.PowerCap) <= s.SlowClockLoss*s.busy || s.Extremes.Power.Max <= s.PowerSpikeRatio*s.gauges[limitWatts].Max
		return found
	}
	return []rule{r}
}

func (e *evidence) powerSensorFault() *outcome {
	watts, _ := e.Span.Totals.Power.Mean()
	text := fmt.Sprintf("Power read %.0f W, against a limit of %.0f W. The GPU cannot draw that, so its power sensor is wrong.", watts, e.incident.gauges[limitWatts].Max)
	if e.capped() {
		text += " The driver believes the sensor, and cuts the clock." + e.clockSentence()
	}
	return says(text, "Power the machine off and on. If that does not help, update the firmware or have the GPU replaced.")
}

func (e *evidence) powerSpike() *outcome {
	const advice = "It is probably a wrong reading, so do not plan for that peak."
	peak, h := e.Span.Extremes.Power.Max, &e.watch.habits
	if limit := e.Span.Extremes.PowerLimit; limit.Valid {
		return holds(peak > e.PowerSpikeRatio*max(limit.Max, h.ever[defaultLimitWatts].Max),
			fmt.Sprintf("Power briefly read %.0f W, against a limit of %.0f W.", peak, limit.Max), advice)
	}
	return holds(h.loadPeak > 0 && h.idlePeakWatts > e.PowerSpikeRatio*h.loadPeak && h.idlePeakAt >= e.from && h.idlePeakAt <= e.until,
		fmt.Sprintf("Power briefly read %.0f W while the GPU was idle, and at most %.0f W under load.", h.idlePeakWatts, h.loadPeak), advice)
}

// loweredLimitRules has one rule for a limit that holds the GPU back, and one for a limit that does not.
func loweredLimitRules() []rule {
	least := criteria.Get().LoweredPowerLimitLoss
	costly := func(s *stretch) sign {
		found := s.costing(s.capLoss(), least)
		found.holds = found.holds && s.limitLowered() && !s.farOverLimit() && (!s.utilization.Valid || s.utilization.Max >= 100*s.MinBusyShare)
		return found
	}
	harmless := stateRule(gpu.PowerLimit, 0, func(s *stretch) (holds, known bool) {
		return s.limitLowered() && !s.farOverLimit() && !costly(s).holds, true
	}, (*evidence).powerLimitLowered)
	harmless.mild = true
	return []rule{{observe: costly, cost: costOf(aggregate.PowerCap), describe: (*evidence).powerLimitLowered, tolerated: least / 2, urgent: least}, harmless}
}

func (e *evidence) powerLimitLowered() *outcome {
	lowest, byDefault := e.incident.gauges[limitWatts].Min, e.incident.gauges[defaultLimitWatts].Max
	tense, advice := "is", fmt.Sprintf("The host can restore it with nvidia-smi -pl %.0f.", byDefault)
	var action Action
	if requested := e.incident.gauges[requestedWatts].Min; requested >= e.LoweredPowerLimitRatio*byDefault {
		action = CheckFirmware
		advice = fmt.Sprintf("The host already asks for %.0f W, so nvidia-smi -pl will not help. Look at the BMC's power cap and the firmware.", requested)
	}
	if limit, known := e.State.Value(gpu.PowerLimit); known && limit >= e.LoweredPowerLimitRatio*byDefault {
		tense, advice = "was", "It has been restored since. Find out what changed it."
	}
	text := fmt.Sprintf("The power limit %s lowered to %.0f of %.0f W", tense, lowest, byDefault)
	switch {
	case !e.incident.rule.mild:
		text += ", and held the GPU back for " + words.Percent(e.busyShareOf(aggregate.PowerCap)) + " of its busy time." + e.clockSentence()
	case e.Has(aggregate.Reasons):
		text += ". It cost little here, but it would under a heavier load."
	default:
		text += "."
	}
	return &outcome{Finding: Finding{text, advice}, action: action}
}

// steadilyCapped tells that the GPU was fully loaded and power-capped all the time.
func (s *stretch) steadilyCapped() bool {
	t := &s.Totals
	return s.utilization.Max >= 100*s.FullUtilization && t.ByReason[aggregate.ReasonSWPowerCap].Seconds() >= s.FullUtilization*s.observed
}

// cappedBelowLimitRules has no mild rule: a healthy H800 was logged to lose 12% to the cap at 441 of 700 W.
func cappedBelowLimitRules() []rule {
	least := criteria.Get().CappedBelowLimitLoss
	return []rule{{
		tolerated: least / 2, urgent: least * 3 / 4, settle: sustained(), settledBy: gpu.PowerLimit,
		cost: costOf(aggregate.PowerCap), describe: (*evidence).cappedBelowLimit,
		observe: func(s *stretch) sign {
			found := s.costing(s.capLoss(), least)
			found.holds = found.holds && s.steadilyCapped() && s.farUnderLimit()
			// The cap's bit stays set for half a second after a burst, so one reading shows nothing.
			found.doubtful, found.refutes = true, s.Extremes.Power.Valid && s.gauges.limit() > 0 && !s.farUnderLimit()
			return found
		},
	}}
}

func (e *evidence) cappedBelowLimit() *outcome {
	watts, known := e.Span.Totals.Power.Mean()
	if !known {
		watts = e.Span.Extremes.Power.Max
	}
	return says(fmt.Sprintf("Power-capped under steady load, while it drew only %.0f of %.0f W.", watts, e.incident.gauges.limit())+e.clockSentence(),
		"Something other than its own limit caps it. Look at the BMC's power cap, the firmware and the power cables.")
}

// deepCapRule finds a GPU that its own limit holds far under the clock of its like.
// No other GPU need be, because some cards lose as much to a matrix product.
func deepCapRule() rule {
	const least = 0.4
	// Its like loses some of that too.
	cost := func(s *stretch) loss {
		all := s.losses[aggregate.PowerCap]
		return loss{fault: all.fault + all.design, bounded: all.fault + all.design}
	}
	return rule{tolerated: least / 2, urgent: least, settle: sustained(), cost: cost, describe: (*evidence).slowerThanItsLike, observe: func(s *stretch) sign {
		found := s.costing(s.lost(aggregate.PowerCap), least)
		found.holds, found.doubtful = found.holds && s.steadilyCapped() && !s.limitLowered() && !s.farUnderLimit() && !s.farOverLimit(), true
		return found
	}}
}

func (e *evidence) slowerThanItsLike() *outcome {
	// A GPU that is not capped may have easier work, so it must be further ahead.
	const ofCapped, ofFree, samePower = 0.6, 0.45, 0.75
	watts, _ := e.Span.Totals.Power.Mean()
	for i := range e.node.GPUs {
		other := &e.node.GPUs[i]
		if other == e.State || other.Model != e.State.Model || e.options.Peers != nil && (!e.options.Peers(other) || !e.options.Peers(e.State)) {
			continue
		}
		// An incident of the other GPU tells more exactly what it did at that time.
		peer := e.options.figures(e.node, other)
		for _, its := range watchOf(other).incidents() {
			if f := (Figures{State: other, Span: &its.Summary}); its.rule.kind == slowdown && its.Start < e.Span.End && its.End > e.Span.Start && f.MeanClock() < peer.MeanClock() {
				peer = f
			}
		}
		ratio := ofFree
		if peer.capped() {
			ratio = ofCapped
		}
		if peerWatts, _ := peer.Span.Totals.Power.Mean(); peer.Loaded() && peer.worksAtLeast(e.FullUtilization) && peerWatts >= samePower*watts && e.MeanClock() <= ratio*peer.MeanClock() {
			found := says(fmt.Sprintf("The power cap held it far under GPU %d, which is of the same model and ran at %.0f MHz under as much load.", other.Index, peer.MeanClock())+e.clockSentence(),
				"It needs too much power for its clock. Have its power supply, its cables and its power sensor checked.")
			found.action = CheckPower
			return found
		}
	}
	return nil
}

func (f Figures) capped() bool {
	return f.Loaded() && f.busyShareOf(aggregate.PowerCap) >= criteria.Get().CappedShare
}

// reachesLimit tells that power came near the limit. Where that is not known, a heavy load is taken to.
func (e *evidence) reachesLimit() bool {
	peak, limit := e.Span.Extremes.Power, cmp.Or(e.Span.Extremes.PowerLimit.Min, e.watch.habits.ever.limit())
	if peak.Valid && limit > 0 {
		return peak.Max >= e.NearLimitRatio*limit
	}
	return e.worksAtLeast(e.MinLoadUtilization)
}

func (e *evidence) powerCapped() *outcome {
	if !e.capped() || !e.reachesLimit() {
		return nil
	}
	if e.worst(func(r *recalled) bool { return r.Condition == PowerLimitLowered && !r.of.rule.mild }) != nil {
		// power_limit_lowered tells the rest.
		return says("At its power limit "+e.extent(aggregate.PowerCap)+".", "")
	}
	limit, watts := "its power limit", e.Span.Extremes.PowerLimit
	if watts.Valid {
		limit = fmt.Sprintf("its %.0f W power limit", watts.Max)
	}
	found := says("At "+limit+" "+e.extent(aggregate.PowerCap)+"."+e.clockSentence()+" That is normal under heavy load.", "")
	if most, _ := e.State.Value(gpu.PowerMaxLimit); watts.Valid && watts.Max < e.NearLimitRatio*most {
		found.Text += fmt.Sprintf(" The limit is %.0f W of a possible %.0f W.", watts.Max, most)
		if isLaptop(e.State.Model) {
			found.Advice = "For more, look at the laptop's charger, its power mode and nvidia-powerd."
		}
	}
	return found
}
