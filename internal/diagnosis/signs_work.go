package diagnosis

// These are the tests of the symptoms of a job that does not use its GPU.

import (
	"math"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// steadySign is the sign of a symptom that is either there or not.
func (j *Judge) steadySign(shown bool) sign {
	found := sign{shown: shown && j.observed > 0, judged: j.observed}
	if shown {
		found.harm = j.observed
	}
	return found
}

// unbrokenSign is a steadySign that one second without the symptom refutes.
func (j *Judge) unbrokenSign(shown bool) sign {
	found := j.steadySign(shown)
	found.refutes = !shown && j.observed > 0
	return found
}

func (j *Judge) starvationSign() sign {
	waiting := j.pauses.waiting + j.pauses.doubtful
	withJob := j.kernelSeconds() + waiting
	if j.observed > 0 && withJob == 0 {
		j.pauses.jobWorked = false
	}
	found := sign{judged: withJob, soonest: j.severalRows()}
	if j.pauses.doubtful > 0 {
		found.soonest = j.limits.StarvedSeconds.Duration()
	}
	if j.pauses.jobWorked {
		found.harm = waiting
		found.shown = waiting > (1-j.limits.StarvedUtilization)*withJob
	}
	return found
}

func (j *Judge) stallSign() sign {
	if !j.looksHung() {
		return j.unbrokenSign(false)
	}
	const flat = 0.8
	power := j.load.power
	if j.streaks[Stall].alive {
		power.Merge(j.load.previousPower)
	}
	found := j.steadySign(power.Min >= flat*power.Max)
	found.soonest = j.limits.StalledSeconds.Duration() / 4
	return found
}

// looksHung tells that kernels run all the time, and nothing shows that they get anywhere.
func (j *Judge) looksHung() bool {
	totals := &j.second.Totals
	percent, _ := totals.Utilization.Mean()
	if percent < 100*j.limits.FullUtilization || !j.drawsLittle() || j.movesData() {
		return false
	}
	// Real work that is throttled draws as little.
	if totals.Throttled != [aggregate.NumThrottleCauses]time.Duration{} {
		return false
	}

	const quietMemory, activeMemory = 0.02, 0.05
	if j.activity.memory >= quietMemory {
		return false
	}
	// Some real work draws little and needs no memory, and some models never show memory traffic.
	if sms, known := totals.SMActivity.Mean(); known {
		return sms < 100*j.limits.FewSMsActiveShare
	}
	return j.activity.knowsMemory && j.activity.mostMemory >= activeMemory
}

// drawsLittle tells that power is near what the GPU draws at rest.
func (j *Judge) drawsLittle() bool {
	limit := j.second.Gauges.firstKnown(DefaultLimitWatts, LimitWatts)
	if math.IsNaN(limit) {
		limit = j.load.peakWatts
	}
	// A small card rests at a larger share of its limit.
	const smallCardWatts, smallCardShare = 65, 0.6
	nearIdle := max(j.limits.StalledPowerRatio*limit, min(smallCardWatts, smallCardShare*limit))
	return j.load.power.Valid && j.load.power.Max < nearIdle
}

// movesData tells that PCIe or NVLink has traffic.
func (j *Judge) movesData() bool {
	// An idle H100 moves 20 MiB a second each way.
	const quietBytesPerSecond = 200 << 20
	var bytes float64
	for _, gain := range j.second.Gains {
		if gain.Reading == gpu.PCIeBytes || gain.Reading == gpu.NVLinkBytes {
			bytes += gain.Value
		}
	}
	return bytes > quietBytesPerSecond*j.second.Periods[gpu.GroupLinks].Seconds()
}

// idleMemorySign ignores a reading from before the GPU went idle, because the job may have freed its memory since.
func (j *Judge) idleMemorySign() sign {
	if !j.load.idle || !j.holdsMemory() {
		return j.unbrokenSign(false)
	}
	readAtIdle := j.second.LoadAt[gpu.MemoryUsed.Info().Group] < idleUnder
	found := j.steadySign(readAtIdle)
	// A job that pauses fills most of a short run too, so only a GPU that has never worked counts at once.
	found.certain = found.shown && !j.load.everBusy
	found.soonest = j.limits.MemoryInUseSeconds.Duration()
	return found
}
