package diagnosis

import (
	"cmp"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

// loss is work that was lost, in seconds.
type loss struct {
	fault, design float64
	// bounded is the part of fault that is only an upper limit.
	bounded float64
}

func (l *loss) add(other loss) {
	*l = loss{l.fault + other.fault, l.design + other.design, l.bounded + other.bounded}
}

// costOf returns the function that gives what these causes have cost in a stretch.
func costOf(causes ...aggregate.Cause) func(*stretch) loss {
	return func(s *stretch) (sum loss) {
		for _, cause := range causes {
			sum.add(s.losses[cause])
		}
		return sum
	}
}

// work is what the stretches so far have shown of a GPU's work.
type work struct {
	// memoryActivity is the share of the kernels' time in which memory was active. It was last read at that watched time.
	memoryActivity aggregate.Range
	memoryReadAt   time.Duration
	// ownLoss is the share of the clock that this load has lost of late while no fault held.
	ownLoss aggregate.Range
	// These are of the latest stretch that lost any clock, in seconds.
	allClockLost          float64
	clockLost, clockKnown [aggregate.NumCauses]float64
	// sinceActivity covers the time since activity was last read, which its next reading describes.
	sinceActivity struct{ observed, kernels, cycles, clocked float64 }
}

// ownLossTime is how quickly ownLoss follows a change of the load.
const ownLossTime = 10 * time.Second

// chargeLosses moves the work that a low clock lost from Working to the two slowed states.
func (s *stretch) chargeLosses(kernels float64) {
	t, w := &s.Totals, &s.work
	var sum float64
	for _, lost := range t.ClockLost {
		sum += lost
	}
	// Utilisation can report a burst in the second after its loss.
	if sum > 0 {
		w.clockLost, w.allClockLost = t.ClockLost, sum
		for cause, known := range t.ClockKnown {
			w.clockKnown[cause] = known.Seconds()
		}
	}
	// Without utilisation, all busy time is taken for work.
	inWork := t.WorkClockLost + sum*(1-share(t.Utilization.Over, t.Observed))
	// Work that keeps memory active waits for memory, and not for the clock. This form fits real run times best.
	memory := w.memoryActivity.Max
	weight := min(inWork, kernels) * (1 - memory*memory) / max(w.allClockLost, 1e-9)

	var all loss
	for cause := range aggregate.NumCauses {
		if lost := w.clockLost[cause]; lost > 0 {
			added, bounded := s.added(cause, lost, w.clockKnown[cause])
			l := &s.losses[cause]
			l.fault, l.design = weight*added, weight*(lost-added)
			if bounded || !w.memoryActivity.Valid {
				l.bounded = l.fault
			}
			all.add(*l)
		}
	}
	s.measured[Working], s.measured[SlowedByFault], s.measured[SlowedByDesign] = max(kernels-all.fault-all.design, 0), all.fault, all.design
	t.Tallies[boundedFault] = all.bounded
	if !w.memoryActivity.Valid {
		t.Tallies[boundedDesign] = all.design
	}
	s.learnOwnLoss()
}

// faultyPart returns how much of the clock that a cause took may be the work of a fault.
func (s *stretch) faultyPart(cause aggregate.Cause, lost, known float64) float64 {
	switch cause {
	case aggregate.Thermal, aggregate.PowerBrake, aggregate.HWSlowdown, aggregate.Other:
		return lost
	case aggregate.Setting:
		if s.factoryLoss() == 0 {
			return lost
		}
	case aggregate.PowerCap:
		if s.farOverLimit() || s.steadilyCapped() && s.farUnderLimit() && lost >= s.CappedBelowLimitLoss*known {
			return lost
		}
		if s.limitLowered() {
			// The clock rises more slowly than power does.
			return min(lost, (known-lost)*(s.gauges[defaultLimitWatts].Max/s.gauges[limitWatts].Max-1))
		}
	case aggregate.Unexplained:
		// At its limit, a GPU loses clock also in the instants in which the cap's bit is clear.
		atLimit := s.Extremes.Power.Valid && s.gauges.limit() > 0 && !s.farUnderLimit() && s.depth[aggregate.PowerCap].Valid
		if _, unusual := s.unstatedLoss(cause); s.mayBeLoaded() && !s.PartialReasons && !atLimit && unusual >= s.NotableLoss*known {
			return min(lost, unusual)
		}
	}
	return 0
}

// added returns the seconds of clock that a cause took beyond what this GPU and load lose anyway, and whether that is only an upper limit.
func (s *stretch) added(cause aggregate.Cause, lost, known float64) (seconds float64, bounded bool) {
	part, own := s.faultyPart(cause, lost, known), &s.work.ownLoss
	if part > 0 && lost < (own.Max-s.NotableLoss)*known { // it runs faster with the fault, so this is another load
		*own = aggregate.Range{}
	}
	return max(min(part, lost-own.Max*known), 0), !own.Valid && (!s.reachesMaximum || cause == aggregate.PowerCap)
}

func (s *stretch) learnOwnLoss() {
	t, own := &s.Totals, &s.work.ownLoss
	var free, lost float64
	for cause := aggregate.PowerCap; cause < aggregate.NumCauses; cause++ {
		if known := t.ClockKnown[cause].Seconds(); known > 0 && s.faultyPart(cause, t.ClockLost[cause], known) == 0 {
			free, lost = free+known, lost+t.ClockLost[cause]
		}
	}
	if free > 0 && s.mayBeLoaded() {
		before := cmp.Or(*own, exactly(lost/free)).Max
		*own = exactly(before + min(free/ownLossTime.Seconds(), 1)*(lost/free-before))
	}
}
