package diagnosis

import (
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

const (
	// assumedDepth is the share of the clock that throttling is assumed to take where no healthy clock was recorded.
	assumedDepth = 0.2
	// unseenDepth is the same for episodes that were all too short for a clock
	// reading. Thermal and hardware slowdowns can cut the clock to a quarter.
	unseenDepth = 0.75
)

// speed is how fast the GPU runs while it is free of faults. Clocks are shares of the reference.
type speed struct {
	// highest is the best clock under load with nothing to hold it back, or zero.
	highest float64
	healthy healthySeconds
}

// usual is the clock that a load would have without a fault, and that without the power limit too.
type usual struct {
	clock, freeClock float64
	// seen is false if these are only upper limits.
	seen bool
}

// topClock is the clock under load while nothing holds the GPU back. Where that is not known, it is the reference.
func (j *Judge) topClock() (clock float64, known bool) {
	card := j.second.Card
	top := j.speed.highest
	boost := j.second.Gauges[BoostHertz] / 1e6 / card.ReferenceMHz
	switch {
	case card.Model.ReachesMaximum && boost < 1:
		top = max(top, boost)
	case card.Model.ReachesMaximum, card.ReferenceSeen:
		top = 1
	}
	if top == 0 {
		return 1, false
	}
	return top, true
}

// learnSpeed takes the parts of the second that no fault is blamed for.
func (j *Judge) learnSpeed() {
	// A read that fails can hide a fault.
	failed := &j.second.Failed
	isSure := failed[gpu.Reasons]+failed[gpu.PowerLimit]+failed[gpu.Power]+failed[gpu.Utilization] == 0
	if !isSure || !j.mayWorkAtLeast(j.limits.MinLoadUtilization) {
		return
	}
	var seconds, clockSum, freeSum float64
	for cause := range j.clock.parts {
		p := &j.clock.parts[cause]
		if p.seconds == 0 || p.blame == onFault {
			continue
		}
		freeClock := p.clock
		if p.blame == onDesign {
			freeClock, _ = j.topClock()
		}
		if p.blame == onNothing && j.needsFullSpeed() {
			j.speed.highest = max(j.speed.highest, p.clock)
		}
		seconds += p.seconds
		clockSum += p.seconds * p.clock
		freeSum += p.seconds * freeClock
	}
	// In the short gaps of a fault, the clock may not have recovered.
	isMostlyFree := seconds >= j.second.Totals.BusySMClock.Over.Seconds()/2
	if seconds > 0 && (isMostlyFree || j.speed.healthy.count == 0) {
		second := healthySecond{effort: j.effortAt(clockSum / seconds), freeClock: freeSum / seconds}
		j.speed.healthy.add(second, j.second.End-j.second.Start)
	}
}

// usualFor returns the speed that a part's work would have had without its fault.
func (j *Judge) usualFor(p *part) usual {
	// A limit is read only every few seconds, so the last seconds before it was seen lowered may have been under it too.
	doubtful := 0
	if p.symptom == LimitHoldsBack {
		doubtful = int(gpu.PowerLimit.Info().Group.Period() / time.Second)
	}
	if seen, seconds := j.speed.healthy.usualAt(j.effortAt(p.clock)); seconds > 2*doubtful {
		// A load that runs faster with the fault than the earlier one did without it is a lighter load.
		isAnotherLoad := p.clock > (1+j.limits.NotableLoss)*seen.clock && j.farUnderLimit()
		if !isAnotherLoad {
			return seen
		}
	}
	top, _ := j.topClock()
	most := usual{clock: top, freeClock: top}
	if p.symptom == LimitHoldsBack {
		// At low limits most power goes to what does not depend on the clock, so the clock can rise faster than the limit.
		rise := j.second.Gauges[DefaultLimitWatts] / j.second.Gauges[LimitWatts]
		if bound := p.clock * rise * rise; bound < top {
			most.clock = bound
		}
	}
	return most
}

// weighClock finds the harm of each symptom: the clock that it took, whether or not the work needed that clock.
func (j *Judge) weighClock() {
	j.clock.harm = [NumSymptoms]float64{}
	for cause := range aggregate.NumCauses {
		if p := &j.clock.parts[cause]; p.symptom != NumSymptoms {
			j.clock.harm[p.symptom] += j.heldSeconds(cause) * j.depth(p, cause)
		}
	}
}

// heldSeconds is the busy time in which a cause held the clock.
func (j *Judge) heldSeconds(cause aggregate.Cause) float64 {
	const nearlyAll = 0.9
	byBit := j.clock.parts[cause].seconds
	byCounter := j.second.Totals.BusyByCause[cause].Seconds()
	switch {
	case cause >= aggregate.NumThrottleCauses:
		return byBit
	case j.second.Totals.Known[aggregate.SMClock] == 0:
		return byCounter
	case cause == aggregate.PowerCap:
		return byBit
	// The driver's counter also sees between two refreshes. But it must not hide a bit that never clears.
	case byBit >= nearlyAll*j.observed:
		return max(byBit, byCounter)
	default:
		return byCounter
	}
}

// referenceTellsNothing is true where there is no reference, or where it may itself be a clock that a fault held down.
func (j *Judge) referenceTellsNothing() bool {
	card := j.second.Card
	return card.ReferenceMHz == 0 || card.ReferenceSeen && j.speed.healthy.count == 0
}

// depth is the share of the usual clock that a part lost.
func (j *Judge) depth(p *part, cause aggregate.Cause) float64 {
	totals := &j.second.Totals
	card := j.second.Card
	seen := j.second.Extremes.BusySMClock
	isThrottled := cause < aggregate.NumThrottleCauses
	switch {
	case p.symptom == ClockSags:
		top, _ := j.topClock()
		return 1 - p.clock/top
	case !isThrottled:
	case card.ReferenceMHz == 0 && p.seconds > 0 && p.seconds < totals.BusySMClock.Over.Seconds():
		return 1 - ratio(seen.Min, seen.Max)
	case totals.Known[aggregate.SMClock] == 0:
		return assumedDepth
	case !p.everSeen:
		return unseenDepth
	case j.referenceTellsNothing():
		return max(1-p.clock, assumedDepth)
	}

	usual := j.usualFor(p)
	depth := 1 - p.clock/usual.clock
	// One look does not tell a fault from the gap that a healthy GeForce has to its maximum clock.
	needsNoSecondLook := p.symptom == LimitHoldsBack || card.Model.ReachesMaximum && !isThrottled
	if !usual.seen && j.glimpse() && !needsNoSecondLook {
		depth -= card.Forgiven(j.limits.MaxBaselineLoss)
	}
	if depth > 0 {
		return depth
	}
	return 0
}
