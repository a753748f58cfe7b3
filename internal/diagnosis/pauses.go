package diagnosis

import (
	"math"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
)

// pauses is what a GPU's pauses have been like, in seconds.
type pauses struct {
	// worked tells that there was work before the present one.
	worked bool
	// length is that of the present one so far, and unclaimed the part of it that was called idle without knowing.
	length, unclaimed, held float64
	// previous is the length of the one before, and previousUnclaimed the part of that which is still called idle.
	previous, previousUnclaimed float64
}

const (
	// longestRecurring keeps the nights between jobs from passing for pauses, where memory does not tell.
	longestRecurring = 10 * time.Minute
	// alike is the ratio of lengths up to which two pauses recur.
	alike = 2
)

// rest gives time without kernels to Waiting if a job holds the GPU, and else to Unused.
func (s *stretch) rest(seconds float64) {
	p, least := &s.pauses, s.MemoryInUseMiB*(1<<20)
	p.length += seconds
	// Some drivers give no memory in use, whatever runs.
	switch memoryTells := s.gauges[memoryBytes].Valid && s.ever[memoryBytes].Max >= least; {
	case memoryTells && s.holdsMemory(), !memoryTells && p.previousUnclaimed == 0 && p.length <= 1.1*p.previous:
		s.measured[Waiting] += seconds
		p.held += seconds
	case memoryTells:
		s.measured[Unused] += seconds
	default:
		s.measured[Unused] += seconds
		p.unclaimed += seconds
	}
	if s.busy > 0 {
		s.endPause()
	}
}

func (s *stretch) holdsMemory() bool {
	return memoryIsHeld(s.Model, s.gauges[memoryBytes].Max, s.gauges[totalBytes].Max, s.gauges[reservedBytes].Valid)
}

func (s *stretch) endPause() {
	p, t := &s.pauses, &s.Totals.Tallies
	if !p.worked || p.length == 0 {
		*p = pauses{worked: true, previous: p.previous, previousUnclaimed: p.previousUnclaimed}
		return
	}
	short, recurs := p.length < aggregate.MaxIdleGap.Seconds(), p.length <= alike*p.previous && p.previous <= alike*p.length
	var claimed float64
	if short || recurs && p.length <= longestRecurring.Seconds() {
		claimed, p.unclaimed = p.unclaimed, 0
		if recurs {
			claimed += p.previousUnclaimed
		}
	}
	t[Unused], t[Waiting] = t[Unused]-claimed, t[Waiting]+claimed
	if held := p.held + claimed; !short && held >= throughout*p.length {
		t[longPauses], t[longPauseSeconds] = math.Round(held/p.length), held
	}
	*p = pauses{worked: true, previous: p.length, previousUnclaimed: p.unclaimed}
}

// memoryIsHeld tells whether so many bytes in use show a job. total is zero if it is not known.
func memoryIsHeld(model string, used, total float64, reservedIsStated bool) bool {
	// An older driver counts what it keeps of a vGPU's memory as used.
	const mostReserved = 0.2
	return used >= criteria.Get().MemoryInUseMiB*(1<<20) && (reservedIsStated || !isVirtual(model) || total > 0 && used >= mostReserved*total)
}
