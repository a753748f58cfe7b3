package diagnosis

import (
	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

func (j *Judge) limitLowered() bool {
	gauges := &j.second.Gauges
	return gauges[LimitWatts] < j.limits.LoweredPowerLimitRatio*gauges[DefaultLimitWatts]
}

// farOverLimit allows for a limit that has been restored since it was read.
func (j *Judge) farOverLimit() bool {
	gauges := &j.second.Gauges
	watts, _ := j.second.Totals.Power.Mean()
	restoredLimitExplains := watts <= j.limits.PowerFaultRatio*gauges[DefaultLimitWatts]
	return watts > j.limits.PowerFaultRatio*gauges[LimitWatts] && !restoredLimitExplains
}

// farUnderLimit goes by the peak: a bursty load keeps the cap's bit set at a low mean, but its peaks reach the limit.
func (j *Judge) farUnderLimit() bool {
	power := j.second.Extremes.Power
	return power.Valid && power.Max < j.limits.NearLimitRatio*j.second.Gauges.limit()
}

// atLimit tells that the GPU draws all that it may.
func (j *Judge) atLimit() bool {
	return j.second.Extremes.Power.Max >= (1-j.limits.NotableLoss)*j.second.Gauges.limit()
}

// steadilyCapped tells that the GPU was fully loaded and power-capped all the time.
func (j *Judge) steadilyCapped() bool {
	capped := j.second.Totals.ByReason[aggregate.ReasonSWPowerCap].Seconds()
	full := j.limits.FullUtilization
	return j.load.known && j.load.share >= full && capped >= full*j.observed
}
