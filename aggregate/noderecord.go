package aggregate

import (
	"slices"
	"time"
)

// NodePowerSummary describes the sum of power over several GPUs, taken at each
// instant. It leaves out the time in which any GPU's power was unknown.
type NodePowerSummary struct {
	// Range is not valid if the sum was never known. The rest then means nothing.
	Range     Range
	Quantiles Quantiles
	// MaxSwing is the largest rise or fall within one second, in watts.
	MaxSwing float64
	Integral Integral
}

// nodeRecord summarises the sum that a NodePower finds.
type nodeRecord struct {
	run       NodePowerSummary
	histogram histogram
	ring      *ring
	timeline  timeline
	rhythm    rhythmFinder
	// highs and lows find the extremes of the last second. lows gets negated values, so that both look for a maximum.
	highs, lows recentMaximum
}

func newNodeRecord(start time.Duration, config Config) *nodeRecord {
	return &nodeRecord{histogram: newHistogram(0, 20), ring: newRing(config), timeline: newTimeline(start, config.RunTimeline)}
}

func (r *nodeRecord) add(span powerSpan) {
	fall := r.highs.add(span, span.watts) - span.watts
	rise := r.lows.add(span, -span.watts) + span.watts
	swing := max(fall, rise)
	where := r.histogram.locate(span.watts)

	r.rhythm.add(span)
	r.run.Range.include(span.watts)
	r.run.MaxSwing = max(r.run.MaxSwing, swing)
	r.run.Integral.add(span.watts, span.to-span.from)
	r.histogram.add(where, uint64((span.to-span.from)/time.Millisecond))

	r.addToTimeline(span)
	r.addToSeconds(span, where, swing)
}

func (r *nodeRecord) addToTimeline(span powerSpan) {
	for from := span.from; from < span.to; {
		point := r.timeline.at(from)
		to := min(span.to, point.end())
		point.Power.include(span.watts)
		point.MeanPower.add(span.watts, to-from)
		point.Observed += to - from
		from = to
	}
}

func (r *nodeRecord) addToSeconds(span powerSpan, where position, swing float64) {
	for from := span.from; from < span.to; {
		current := r.ring.recorded(from)
		if current == nil {
			repeats := 0
			if from > span.from {
				repeats = repeatedSeconds(from, span.to)
			}
			from += time.Duration(repeats) * time.Second
			current = r.ring.open(from.Truncate(time.Second), repeats)
		}
		to := min(span.to, current.start+time.Second)
		current.extremes.Power.include(span.watts)
		current.swing = max(current.swing, swing)
		current.totals.Observed += to - from
		current.addPower(where, to-from)
		from = to
		// Power swung at the start of the span, so the later seconds have no swing.
		swing = 0
	}
}

func (r *nodeRecord) runSummary() NodePowerSummary {
	s := r.run
	s.Quantiles = r.histogram.quantiles(r.histogram.native, s.Range)
	return s
}

func (r *nodeRecord) summary(start, end time.Duration) NodePowerSummary {
	var s NodePowerSummary
	millis := make([]uint64, len(r.histogram.native))
	for _, second := range r.ring.between(start, end, withDistributions) {
		s.Range.Merge(second.extremes.Power)
		s.MaxSwing = max(s.MaxSwing, second.swing)
		s.Integral.Merge(second.totals.Power)
		second.power.addTo(millis)
	}
	s.Quantiles = r.histogram.quantiles(millis, s.Range)
	return s
}

// recentMaximum finds the highest value of the last second. It keeps only the
// values that no later one has reached, so they fall from first to last.
type recentMaximum []powerSpan

// add returns the highest of value and those of the second before the span.
func (m *recentMaximum) add(span powerSpan, value float64) float64 {
	kept := *m
	for len(kept) > 0 && kept[len(kept)-1].watts <= value {
		kept = kept[:len(kept)-1]
	}
	expired := 0
	for expired < len(kept) && kept[expired].to <= span.from-time.Second {
		expired++
	}
	*m = append(slices.Delete(kept, 0, expired), powerSpan{from: span.from, to: span.to, watts: value})
	return (*m)[0].watts
}
