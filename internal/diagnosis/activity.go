package diagnosis

import (
	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// tallyTensor weights tensor activity by the clock of the time that it describes.
func (s *stretch) tallyTensor(kernels float64) {
	t, since := &s.Totals, &s.work.sinceActivity
	mhz, known := t.BusySMClock.Mean()
	if t.WorkClockLost > 0 && t.Work > 0 { // busy time includes short pauses, in which the clock is higher
		mhz = min(mhz, s.ReferenceMHz*(1-t.WorkClockLost/t.Work))
	}
	addThis := func() {
		since.observed, since.kernels = since.observed+s.observed, since.kernels+kernels
		if known {
			since.cycles, since.clocked = since.cycles+1e6*mhz*kernels, since.clocked+kernels
		}
	}
	if since.kernels == 0 && s.Activity.Tensor.Sum+s.Activity.DRAM.Sum > 0 {
		addThis()
	}
	s.learnMemoryActivity(since.kernels / max(since.observed, 1e-9))
	if tensor := s.Activity.Tensor; tensor.Over+s.Activity.DRAM.Over > 0 {
		if since.clocked > 0 || since.kernels == 0 {
			t.Tallies[tensorCycles], t.Tallies[tensorSeconds] = tensor.Sum*since.cycles/max(since.clocked, 1e-9), tensor.Over.Seconds()
		}
		*since = work{}.sinceActivity
	}
	addThis()
}

// learnMemoryActivity prefers DRAM activity, which is a mean and not an instant. load is the share of its time in which kernels ran.
func (s *stretch) learnMemoryActivity(load float64) {
	w, read := &s.work, &s.Activity
	active, known := read.DRAM.Mean()
	switch {
	case known:
		// Utilisation comes late, and kernels ran at least as long as the SMs were active.
		sms, _ := read.SM.Mean()
		load = max(load, sms)
	case read.MemoryRead:
		active, load = read.Memory, read.Kernels
	default:
		if s.watched-s.Totals.Observed-w.memoryReadAt > 3*s.Loop.Period(gpu.MemoryUtilization.Info().Group) {
			w.memoryActivity = aggregate.Range{}
		}
		return
	}
	w.memoryReadAt = s.watched
	if load >= s.MinBusyShare {
		w.memoryActivity = exactly(min(active/load, 1))
	}
}
