package diagnosis

// These are the tests of the symptoms that lower the clock, or soon will.

import (
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

// deepCapLoss is the share of the clock from which a GPU at its own power limit is compared with its peers.
const deepCapLoss = 0.4

// slowdownSign shows a symptom that took at least that share of the busy time's clock.
func (j *Judge) slowdownSign(symptom Symptom, least float64) sign {
	harm := j.clock.harm[symptom]
	return sign{shown: harm > 0 && harm >= least*j.busy, harm: harm, judged: j.busy}
}

// hardwareSign also shows a symptom that costs nothing, if the hardware itself holds it.
func (j *Judge) hardwareSign(symptom Symptom, least float64) sign {
	found := j.slowdownSign(symptom, least)
	on, longest := j.hardwareHold(symptom)
	if on == 0 {
		return found
	}
	found.certain = longest >= max(j.limits.HardwareHoldSeconds.Duration(), overOne(j.second.Interval))
	// A log that is too short to show a hold may show nothing else.
	allThatWasSeen := on >= j.watched && symptom != HardwareSlowdown
	if found.certain || allThatWasSeen {
		found.harm = max(found.harm, on.Seconds())
	}
	found.shown = found.shown || found.certain || on >= j.second.Totals.Observed/2
	return found
}

// hardwareHold returns for how long the hardware slowed the GPU in this second, and its longest episode.
func (j *Judge) hardwareHold(symptom Symptom) (on, longest time.Duration) {
	totals := &j.second.Totals
	switch symptom {
	case BrakeOn:
		return totals.Throttled[aggregate.PowerBrake], totals.LongestEpisode[aggregate.PowerBrake]
	case HardwareSlowdown:
		return totals.Throttled[aggregate.HWSlowdown], totals.LongestEpisode[aggregate.HWSlowdown]
	default:
		return totals.ByReason[aggregate.ReasonHWThermal], totals.LongestHWThermal
	}
}

func (j *Judge) sensorSign() sign {
	if j.second.Totals.Power.Over == 0 {
		return sign{}
	}
	found := j.steadySign(j.farOverLimit())
	// One reading is only a spike, unless the driver has cut the clock because of it.
	cutsClock := j.second.Totals.ClockLost[aggregate.PowerCap] > j.limits.SlowClockLoss*j.busy
	if !cutsClock || j.load.power.Max <= j.limits.PowerSpikeRatio*j.second.Gauges[LimitWatts] {
		found.soonest = j.severalRows()
	}
	return found
}

func (j *Judge) foreignCapSign() sign {
	found := j.slowdownSign(ForeignCap, j.limits.NotableLoss)
	// The cap's bit stays set for half a second after a burst, so one reading shows nothing.
	found.soonest = j.severalRows()
	found.refutes = j.observed > 0 && j.load.power.Max >= j.limits.NearLimitRatio*j.second.Gauges.limit()
	return found
}

// deepCapSign finds a GPU that its own limit holds far down. Only a comparison
// can make that a fault, because some cards lose as much to a matrix product.
func (j *Judge) deepCapSign() sign {
	found := sign{judged: j.busy, soonest: j.severalRows()}
	if j.clock.parts[aggregate.PowerCap].blame == onDesign && j.steadilyCapped() && !j.farUnderLimit() {
		found.harm = j.second.Totals.ClockLost[aggregate.PowerCap]
		found.shown = found.harm > 0 && found.harm >= deepCapLoss*j.busy
	}
	return found
}

// limitHoldsBackSign does not take a limit for restored because heat or a light load keeps the GPU under it.
func (j *Judge) limitHoldsBackSign() sign {
	found := j.slowdownSign(LimitHoldsBack, j.limits.LoweredPowerLimitLoss)
	found.causeRemains = j.limitLowered()
	return found
}

func (j *Judge) limitNotReachedSign() sign {
	if !j.limitLowered() || j.farOverLimit() {
		return j.steadySign(false)
	}
	return j.steadySign(!j.limitHoldsBackSign().shown)
}

func (j *Judge) runningHotSign() sign {
	celsius := j.second.Extremes.Temperature
	if !celsius.Valid || !j.mayWorkAtLeast(j.limits.MinLoadUtilization) {
		return sign{}
	}
	isHot := celsius.Max >= j.limits.RunningHotCelsius
	if j.second.Gauges.Known(MarginCelsius) {
		isHot = j.second.Gauges[MarginCelsius] <= j.limits.RunningHotMarginCelsius
	}
	// Where heat takes clock, Heat tells more.
	return j.steadySign(isHot && j.clock.harm[Heat] < j.limits.ThermalCostWarning*j.busy)
}

func (j *Judge) idleHeatSign() sign {
	found := j.unbrokenSign(j.load.idle && j.second.Extremes.Temperature.Min >= j.limits.HotIdleCelsius)
	found.soonest = j.limits.SustainedSeconds.Duration()
	return found
}
