package sampler

import (
	"context"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

const (
	// watchPeriod is how often the watchdog checks for hangs and updates the budget.
	watchPeriod = 250 * time.Millisecond
	// hangAfter is how long a call of the fast loop may take before its GPU counts as down.
	hangAfter = time.Second
	// slowHangAfter is how long it may take to start the driver, or to read a collector or the Xids.
	slowHangAfter = 5 * time.Second
)

// watch is the watchdog. It exists because a loop that is stuck in a call cannot report that itself.
func (s *Sampler) watch(ctx context.Context) {
	started := s.timing.now()
	for s.timing.sleepToNext(ctx, watchPeriod) {
		now := s.timing.now()
		s.timing.beat(now)
		if s.timing.waited(&s.countCall, now) >= slowHangAfter {
			s.setDriverState(&gpu.Fault{
				What:   "the driver has not answered for " + slowHangAfter.String(),
				Remedy: "Starting many GPUs is slow without nvidia-persistenced. If nvidia-smi hangs too, look for Xid errors in dmesg and reboot.",
				Class:  gpu.ErrSilent,
			})
		}
		if now-started >= slowHangAfter {
			// A first reading that hangs must not keep the exporter from becoming ready.
			s.store.SetReady()
		}
		workers := s.currentWorkers()
		for _, w := range workers {
			w.watchFastLoop(now)
			w.status.withGPU(func(stored *store.GPU) { w.watchSlowLoops(stored, now) })
		}
		s.config.applyBudget(workers)
	}
}

// watchFastLoop marks the GPU as down if a call hangs, or if every sample has come too late to be used.
func (w *worker) watchFastLoop(now time.Duration) {
	callHangs := w.timing.hung(&w.fastCall, now)
	samplesStayLate := w.timing.waited(&w.lateSamples, now) >= slowHangAfter
	if callHangs || samplesStayLate {
		w.status.fail(&gpu.Fault{
			What:   "a driver call has not returned for " + hangAfter.String(),
			Remedy: "Look for Xid errors in dmesg. If nvidia-smi hangs too, drain the node and reboot it.",
			Class:  gpu.ErrSilent,
		})
	}
}

// watchSlowLoops marks the collectors as failed while one of their calls hangs.
func (w *worker) watchSlowLoops(stored *store.GPU, now time.Duration) {
	if w.timing.waited(&w.xidCall, now) >= slowHangAfter {
		stored.SetXidError(now, w.reportStuckCall())
	}
	if w.status.down() {
		// No sample moves the time of this GPU on, so the watchdog does.
		stored.Advance(now)
		return
	}
	if w.timing.waited(&w.collectorCall, now) >= slowHangAfter {
		// One goroutine reads all the collectors, so none of them is being read.
		for _, group := range w.sampler.config.Groups {
			stored.Record(now, group, gpu.Telemetry{}, w.reportStuckCall())
		}
	}
}

// reportStuckCall logs that a call of a slow loop hangs, and returns the error for the store.
func (w *worker) reportStuckCall() error {
	err := &gpu.Fault{
		What:   "a driver call has not returned for " + slowHangAfter.String(),
		Remedy: "Sampling goes on. If this lasts, look for Xid errors in dmesg.",
	}
	if !w.status.down() {
		w.logStuck.Do(func() { w.log.Warn("Collectors are stuck", "err", err, "remedy", err.Remedy) })
	}
	return err
}
