package diagnosis

import (
	"cmp"
	"fmt"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// stall follows a time in which a GPU looks as if its job hangs.
type stall struct {
	since, length time.Duration
	// worked is what it gave to Working before it had lasted long enough.
	worked float64
	power  aggregate.Range
}

func (s *stretch) stalled() bool { return s.stall.length >= s.StalledSeconds.Duration() }

// stalls tells whether the stretch looks like a hang. Once that has lasted, it moves the time to InStall.
func (s *stretch) stalls() bool {
	st := &s.stall
	if !s.looksHung() {
		*st = stall{}
		return false
	}
	const flat = 0.8
	if st.power.Merge(s.Extremes.Power); st.length == 0 || st.power.Min < flat*st.power.Max {
		*st = stall{since: s.Start}
	}
	st.length, st.power = st.length+s.Totals.Observed, s.Extremes.Power
	if !s.stalled() {
		st.worked += s.measured[Working]
		return true
	}
	t := &s.Totals.Tallies
	s.measured[InStall], s.measured[Working] = s.measured[Working], 0
	t[Working], t[InStall], st.worked = -st.worked, st.worked, 0
	return true
}

func (s *stretch) looksHung() bool {
	if percent, _ := s.Totals.Utilization.Mean(); percent < 100*s.FullUtilization || !s.Extremes.Power.Valid || s.Extremes.Power.Max >= s.nearIdleWatts() {
		return false
	}
	// An idle H100 moves 20 MiB a second each way.
	const quietBytesPerSecond, quietMemory = 200 << 20, 0.02
	var bytes float64
	for _, gain := range s.Gains {
		if gain.Reading == gpu.PCIeBytes || gain.Reading == gpu.NVLinkBytes {
			bytes += gain.Value
		}
	}
	if bytes > quietBytesPerSecond*s.Loop.Period(gpu.GroupLinks).Seconds() || s.Totals.Throttled != [aggregate.NumThrottleCauses]time.Duration{} {
		return false
	}
	// Real work at a low clock draws as little, and only its memory traffic tells the two apart.
	if memory := s.work.memoryActivity; memory.Valid {
		return memory.Max < quietMemory
	}
	return s.Totals.WorkClockLost <= s.MaxBaselineLoss*s.Totals.Work
}

// nearIdleWatts is zero if there is nothing to tell it by.
func (s *stretch) nearIdleWatts() float64 {
	limit := cmp.Or(s.gauges[defaultLimitWatts].Max, s.gauges[limitWatts].Max, s.loadPeak)
	// A small card idles at a larger share of its limit.
	const smallCardWatts = 65
	return min(max(s.StalledPowerRatio*limit, smallCardWatts), limit/2)
}

func stalledRules() []rule {
	return []rule{{
		kind: state,
		observe: func(s *stretch) sign {
			return sign{holds: s.stalled() && s.observed > 0, harm: s.observed, judged: s.observed, backdated: s.Start - s.stall.since}
		},
		cost: func(s *stretch) loss { return loss{fault: s.Totals.Tallies[InStall]} },
		describe: func(e *evidence) *outcome {
			watts, _ := e.Span.Totals.Power.Mean()
			return says(fmt.Sprintf("Fully utilised, but at a flat %.0f W and with no sign of traffic. A job that hangs looks like this.", watts),
				"See whether the job still makes progress. A kernel that waits for another GPU, or for a request, looks the same.")
		},
	}}
}
