package sampler

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// worker owns one GPU for the life of the process. It has four goroutines (samples,
// power ring, collectors, Xids) and never starts another, so hung calls cannot pile up.
type worker struct {
	sampler *Sampler
	timing  *timing
	index   int
	// uuid is empty until the worker has claimed a GPU. It is written under Sampler.mu.
	uuid string
	log  *slog.Logger

	status status
	pace   pace

	// These show the watchdog how long the present call of each loop has taken.
	fastCall, collectorCall, xidCall stopwatch
	// lateSamples runs while every sample has a call that returns too late to be used.
	lateSamples stopwatch

	// smActivity takes a percentage from the activity collector to the next sample.
	smActivity atomic.Pointer[float64]

	logForbidden, logStuck rate.Sometimes
}

func newWorker(s *Sampler, index int) *worker {
	w := &worker{sampler: s, timing: &s.timing, index: index, log: s.config.Logger.With("gpu", index)}
	w.status = status{store: s.store, log: w.log, addPlaceholder: w.addPlaceholder, changed: s.checkReady}
	w.pace.ticksPerSample.Store(1)
	w.logStuck.Interval = time.Hour
	return w
}

func (w *worker) run(ctx context.Context) {
	device := w.find(ctx)
	if ctx.Err() != nil {
		return // a GPU that never answered stays in the store, so that reports show it
	}
	if device == nil {
		w.status.withdraw(seeking)
		w.sampler.removeWorker(w)
		return
	}

	stored := w.sampler.store.Add(gpu.Identity{Index: w.index, UUID: w.uuid})
	stored.Expect(w.sampler.config.Groups)
	if w.readsHealth() {
		w.status.begin(stored, 2) // the collector loop and the Xid loop
		stored.SetXidError(w.timing.now(), errors.New("not read yet"))
		w.sampler.loops.Go(func() { newXidLoop(w, device, stored).run(ctx) })
	} else {
		w.status.begin(stored, 1) // the collector loop
	}

	// These two loops need a GPU that has been identified, so the fast loop starts them.
	startSlowLoops := sync.OnceFunc(func() {
		w.sampler.loops.Go(func() { newCollectorLoop(w, device, stored).run(ctx) })
		w.sampler.loops.Go(func() { newRingLoop(w, device, stored).run(ctx) })
	})
	fast := newFastLoop(w, device, stored, startSlowLoops)
	for ctx.Err() == nil {
		if err := fast.run(ctx); err != nil {
			w.reattach(ctx, err)
		}
	}
}

// readsHealth reports whether the health collector, which includes the Xids, is switched on.
func (w *worker) readsHealth() bool {
	return slices.Contains(w.sampler.config.Groups, gpu.GroupHealth)
}

// find waits until the GPU at the worker's index answers, and returns it. It
// returns nil if the GPU is not for this worker, or if ctx ends.
func (w *worker) find(ctx context.Context) gpu.Device {
	for {
		device, err := w.attach()
		isForbidden := errors.Is(err, gpu.ErrForbidden)
		if !isForbidden {
			w.sampler.store.SetForbidden(w.index, nil)
		}
		switch {
		case err == nil && w.sampler.claim(w, device.UUID()):
			return device
		case err == nil:
			return nil
		case w.sampler.indexTaken(w.index):
			return nil // the failure is that of a GPU which another worker already reports
		case isForbidden:
			w.leaveOut(err)
		default:
			w.status.fail(err)
		}
		if !Sleep(ctx, retryPeriod) {
			return nil
		}
	}
}

// leaveOut notes that this process may not use the GPU at the worker's index.
func (w *worker) leaveOut(err error) {
	if w.indexSelected() {
		w.sampler.store.SetForbidden(w.index, err)
		w.logForbidden.Do(func() {
			w.log.Warn("Leaving out a GPU that this process may not use", "err", err, "remedy", gpu.Remedy(err))
		})
	}
	w.status.withdraw(forbidden)
}

// reattach reports the GPU as down, and returns once it can be opened again or ctx has ended.
func (w *worker) reattach(ctx context.Context, err error) {
	for err != nil {
		w.status.fail(err)
		if !Sleep(ctx, retryPeriod) {
			return
		}
		_, err = w.attach() // a UUID always gives the same device
	}
}

func (w *worker) attach() (gpu.Device, error) {
	start := w.timing.now()
	w.fastCall.start(start)
	device, err := w.sampler.driver.Attach(w.index, w.uuid)
	w.fastCall.stop()
	w.timing.allCalls.record(start, w.timing.now())
	return device, err
}

func (w *worker) indexSelected() bool {
	return w.sampler.store.Devices().Includes(gpu.Identity{Index: w.index})
}

// addPlaceholder shows a GPU that has never answered, and so has an index but no UUID.
// It returns nil if that GPU is not to be shown.
func (w *worker) addPlaceholder() *store.GPU {
	if w.sampler.indexTaken(w.index) || !w.indexSelected() {
		return nil
	}
	return w.sampler.store.Add(gpu.Identity{Index: w.index})
}
