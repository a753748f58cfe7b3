package diagnosis

import (
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

// blame says whose doing a low clock is.
type blame uint8

const (
	// onNothing is for a GPU that runs as fast as it can, or as it needs to.
	onNothing blame = iota
	onDesign
	onFault
	onUnknown
)

// part is the busy time of one second that the driver gave one cause for.
type part struct {
	// seconds is the time in which the clock was read.
	seconds float64
	// clock is the mean, as a share of the reference. It stays from the latest second that had a reading.
	clock    float64
	everSeen bool

	blame blame
	// symptom is NumSymptoms if the part shows none.
	symptom Symptom
	// capped tells that a power cap held the clock, whatever the driver said in that instant.
	capped bool
}

// clock is what held the clock down in one second.
type clock struct {
	parts [aggregate.NumCauses]part
	// harm has the seconds of clock that each symptom took, beyond what the GPU usually loses.
	harm [NumSymptoms]float64
	// lossy is parts in the latest second that lost any clock.
	lossy [aggregate.NumCauses]part

	// throttledBy is the cause that last throttled the GPU. It can explain a low clock until explainsUntil.
	throttledBy   aggregate.Cause
	explainsUntil time.Duration
}

// blameClock divides the second's busy time into parts, and blames each.
func (j *Judge) blameClock() {
	totals := &j.second.Totals
	for cause := range aggregate.NumThrottleCauses {
		if totals.ClockKnown[cause] > 0 {
			j.clock.throttledBy = cause
			j.clock.explainsUntil = j.second.End + time.Second
			break
		}
	}
	for cause := range aggregate.NumCauses {
		p := &j.clock.parts[cause]
		*p = part{seconds: totals.ClockKnown[cause].Seconds(), clock: p.clock, everSeen: p.everSeen, symptom: NumSymptoms}
		if p.seconds > 0 {
			p.clock = 1 - totals.ClockLost[cause]/p.seconds
			p.everSeen = true
		}
		if p.seconds > 0 || totals.BusyByCause[cause] > 0 {
			j.blamePart(p, cause)
		}
	}
}

func (p *part) blameFault(symptom Symptom) {
	p.blame = onFault
	p.symptom = symptom
}

func (j *Judge) blamePart(p *part, cause aggregate.Cause) {
	switch cause {
	case aggregate.Thermal:
		p.blameFault(Heat)
	case aggregate.PowerBrake:
		p.blameFault(BrakeOn)
	case aggregate.HWSlowdown:
		p.blameFault(HardwareSlowdown)
	case aggregate.PowerCap:
		j.blameCap(p)
	case aggregate.SyncBoost:
		// The cause is on another GPU.
		p.blame = onUnknown
	case aggregate.Setting:
		if !j.atFactoryClock(p) {
			j.blameSetting(p, ClockSetting)
		}
	case aggregate.Other:
		j.blameSetting(p, ClockOtherReason)
	default:
		j.blameUnstated(p, cause == aggregate.Unexplained && !j.second.Card.PartialReasons)
	}
}

func (j *Judge) blameCap(p *part) {
	p.capped = true
	isDeep := p.seconds == 0 || 1-p.clock >= j.limits.CappedBelowLimitLoss || j.referenceTellsNothing()
	switch {
	case j.farOverLimit():
		p.blameFault(SensorTooHigh)
	// A healthy H800 was logged to lose 12% to the cap at 441 of 700 W.
	case isDeep && j.steadilyCapped() && j.farUnderLimit():
		p.blameFault(ForeignCap)
	case !j.limitLowered():
		p.blame = onDesign
	case j.mayWorkAtLeast(j.limits.MinBusyShare):
		p.blameFault(LimitHoldsBack)
	}
}

// atFactoryClock tells that the GPU runs at application clocks which nobody has changed.
func (j *Judge) atFactoryClock(p *part) bool {
	gauges := &j.second.Gauges
	// A lock has the same reason, and goes under them.
	hertz := p.clock * j.second.Card.ReferenceMHz * 1e6
	return gauges[ApplicationsHertz] == gauges[FactoryHertz] && hertz >= (1-j.limits.NotableLoss)*gauges[FactoryHertz]
}

// blameSetting needs load, because a GPU with little to do might be as slow without the setting.
func (j *Judge) blameSetting(p *part, symptom Symptom) {
	if j.mayWorkAtLeast(j.limits.MinLoadUtilization) {
		p.blameFault(symptom)
	} else {
		p.blame = onUnknown
	}
}

// blameUnstated is for time without a reason. allRead tells that the driver would have given one.
func (j *Judge) blameUnstated(p *part, allRead bool) {
	_, knowsTop := j.topClock()
	switch {
	case p.seconds == 0 || !j.mayWorkAtLeast(j.limits.MinLoadUtilization):
		p.blame = onNothing
	case j.throttlingExplains(p.clock):
		j.blamePart(p, j.clock.throttledBy)
	case !j.isLow(p.clock) || !j.needsFullSpeed():
		p.blame = onNothing
	case !allRead:
		p.blame = onUnknown
	case j.atLimit():
		j.blameCap(p)
	case j.isFarTooLow(p.clock):
		p.blameFault(ClockUnexplained)
	case knowsTop:
		p.blame = onUnknown
		p.symptom = ClockSags
	}
}

// isLow tells that a clock is clearly under the one that the GPU reaches.
func (j *Judge) isLow(clock float64) bool {
	if top, known := j.topClock(); known {
		return clock < (1-j.limits.NotableLoss)*top
	}
	return 1-clock > j.second.Card.Forgiven(j.limits.MaxBaselineLoss)
}

// isFarTooLow tells that no healthy GPU of this kind has that clock without a reason.
func (j *Judge) isFarTooLow(clock float64) bool {
	if top, _ := j.topClock(); j.second.Card.Model.ReachesMaximum {
		return clock < (1-j.limits.MaxBaselineLoss)*top
	}
	return 1-clock >= j.second.Card.Forgiven(j.limits.SlowClockLoss)
}

// throttlingExplains tells that a clock without a reason belongs to a reason that was given just now.
// The bit of a reason is clear in some of the instants in which the reason holds the clock down.
func (j *Judge) throttlingExplains(clock float64) bool {
	if j.second.Start >= j.clock.explainsUntil {
		return false
	}
	if j.clock.throttledBy == aggregate.PowerCap {
		top, known := j.topClock()
		return known && clock < top || j.isLow(clock)
	}
	// Some healthy cards have stray bits of a fault at their usual clock.
	usual, _ := j.speed.healthy.usualAt(j.effortAt(clock))
	underUsual := usual.seen && clock < (1-j.limits.NotableLoss)*usual.clock
	return underUsual || j.isFarTooLow(clock)
}
