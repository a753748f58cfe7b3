package diagnosis

import (
	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// idleUnder is the utilisation in percent under which no kernel is taken to have run.
const idleUnder = 1

// load is how hard the GPU works.
type load struct {
	// share is the latest utilisation that was read, from 0 to 1.
	share float64
	known bool
	idle  bool
	// everBusy tells that some second was not idle.
	everBusy bool
	// peakWatts is the most that the GPU has drawn under load.
	peakWatts float64
	// power is that of this second, and previousPower that of the one before.
	power, previousPower aggregate.Range
}

func (j *Judge) learnLoad() {
	totals := &j.second.Totals
	j.load.idle = false
	if totals.Observed == 0 {
		return
	}
	percent, known := totals.Utilization.Mean()
	if !known {
		percent, known = totals.SMActivity.Mean()
	}
	switch {
	case known:
		j.load.share = percent / 100
		j.load.known = true
	case j.second.Gauges[MIGEnabled] > 0, totals.Known[aggregate.Utilization] > 0:
		// MIG has taken utilisation away, or it is stuck. One that merely fails to be read is likely to be as it was.
		j.load.known = false
	}

	idleByBit := totals.Busy == 0 && totals.ByReason[aggregate.ReasonIdle] >= totals.Observed
	j.load.idle = idleByBit || known && percent < idleUnder
	j.load.everBusy = j.load.everBusy || !j.load.idle
	j.load.previousPower = j.load.power
	j.load.power = j.second.Extremes.Power
	if j.loaded() {
		j.load.peakWatts = max(j.load.peakWatts, j.load.power.Max)
	}
}

// kernelSeconds takes busy time for the part of the second that has no utilisation.
func (j *Judge) kernelSeconds() float64 {
	totals := &j.second.Totals
	withoutUtilization := totals.Observed - totals.Utilization.Over
	return totals.Utilization.Sum/100 + min(j.busy, withoutUtilization.Seconds())
}

// loaded tells that kernels are known to have run most of the time.
func (j *Judge) loaded() bool { return j.load.known && j.mayWorkAtLeast(j.limits.MinLoadUtilization) }

// mayWorkAtLeast is also true of a busy GPU that does not tell its utilisation, unless it is in a state of rest.
func (j *Judge) mayWorkAtLeast(share float64) bool {
	if j.load.known {
		return j.busy > 0 && j.load.share >= share
	}
	const firstRestingState = 8
	resting := j.second.Gauges[PerformanceState] >= firstRestingState
	return j.busy > 0 && !resting
}

// fullSpeedLoad is the utilisation from which a GPU raises its clocks and its link. Under
// less it saves power. A desktop card keeps its lowest clocks for a video that uses most of them.
func (j *Judge) fullSpeedLoad() float64 {
	if j.second.Card.Model.DataCentre {
		return j.limits.MinLoadUtilization
	}
	return j.limits.FullUtilization
}

// needsFullSpeed tells that a low clock cannot be a way to save power.
func (j *Judge) needsFullSpeed() bool { return j.mayWorkAtLeast(j.fullSpeedLoad()) }

// readAtFullSpeed tells that the GPU needs its full speed, and did when a slow reading was taken.
func (j *Judge) readAtFullSpeed(reading gpu.Reading) bool {
	return j.load.known && j.needsFullSpeed() && j.second.LoadAt[reading.Info().Group] >= 100*j.fullSpeedLoad()
}
