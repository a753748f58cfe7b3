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

// worker owns one GPU for the life of the process. It has four goroutines
// (samples, power ring, collectors, Xids) and never starts another, so hung calls cannot pile up.
type worker struct {
	sampler *Sampler
	timing  *timing
	index   int
	uuid    string // empty until claimed; written by run, under Sampler.mu
	log     *slog.Logger

	status status
	pace   pace
	// The watchdog looks at these.
	fastCall, slowCall, xidCall, onlyLateAnswers stopwatch
	// activity is SM activity on its way from its collector to the next sample.
	activity atomic.Pointer[float64]

	logForbidden, logStuck rate.Sometimes
}

func newWorker(s *Sampler, index int) *worker {
	w := &worker{sampler: s, timing: &s.timing, index: index, log: s.config.Logger.With("gpu", index)}
	w.status = status{store: s.store, log: w.log, placeholder: w.placeholder, changed: s.checkReady}
	w.pace.stretch.Store(1)
	w.logStuck.Interval = time.Hour
	return w
}

func (w *worker) run(ctx context.Context) {
	s := w.sampler
	device := w.find(ctx)
	if ctx.Err() != nil {
		return // a GPU that never answered stays in the store, so that reports show it
	}
	if device == nil {
		w.status.show(nil, seeking, 0)
		s.dismiss(w)
		return
	}
	g := s.store.Add(gpu.Identity{Index: w.index, UUID: w.uuid})
	g.Expect(s.config.Groups)
	if slices.Contains(s.config.Groups, gpu.GroupHealth) {
		w.status.show(g, starting, 2)
		g.SetXidError(w.timing.Now(), errors.New("not read yet"))
		s.loops.Go(func() { w.xidLoop(ctx, device, g) })
	} else {
		w.status.show(g, starting, 1)
	}

	fast := fastLoop{worker: w, config: &s.config, timing: w.timing, device: device, gpu: g, sampled: sync.OnceFunc(func() {
		s.loops.Go(func() { w.slowLoop(ctx, device, g) })
		s.loops.Go(func() { w.ringLoop(ctx, device, g) })
	})}
	for ctx.Err() == nil {
		err := fast.run(ctx)
		for err != nil {
			w.status.fail(err)
			if !Sleep(ctx, retryPeriod) {
				return
			}
			_, err = w.attach()
		}
	}
}

// find returns the GPU at the worker's index once that answers, or nil if it
// is not this worker's to sample.
func (w *worker) find(ctx context.Context) gpu.Device {
	s := w.sampler
	for {
		device, err := w.attach()
		isForbidden := errors.Is(err, gpu.ErrForbidden)
		if !isForbidden {
			s.store.SetForbidden(w.index, nil)
		}
		switch {
		case err == nil && s.claim(w, device.UUID()):
			return device
		case err == nil || s.indexTaken(w.index):
			return nil
		case isForbidden:
			if w.indexSelected() {
				s.store.SetForbidden(w.index, err)
				w.logForbidden.Do(func() {
					w.log.Warn("Leaving out a GPU that this process may not use", "err", err, "remedy", gpu.Remedy(err))
				})
			}
			w.status.show(nil, forbidden, 0)
		default:
			w.status.fail(err)
		}
		if !Sleep(ctx, retryPeriod) {
			return nil
		}
	}
}

func (w *worker) attach() (gpu.Device, error) {
	start := w.timing.Now()
	w.fastCall.start(start)
	device, err := w.sampler.driver.Attach(w.index, w.uuid)
	w.fastCall.stop()
	w.timing.allEnds.swap(start, w.timing.Now())
	return device, err
}

func (w *worker) indexSelected() bool {
	return w.sampler.store.Devices().Includes(gpu.Identity{Index: w.index})
}

func (w *worker) placeholder() *store.GPU {
	if w.sampler.indexTaken(w.index) || !w.indexSelected() {
		return nil
	}
	return w.sampler.store.Add(gpu.Identity{Index: w.index})
}

// watch runs on the watchdog's goroutine.
func (w *worker) watch(now time.Duration) {
	if w.timing.hung(&w.fastCall, now) || w.timing.waited(&w.onlyLateAnswers, now) >= slowHangAfter {
		w.status.fail(&gpu.Fault{
			What:   "a driver call has not returned for " + hangAfter.String(),
			Remedy: "Look for Xid errors in dmesg. If nvidia-smi hangs too, drain the node and reboot it.",
			Class:  gpu.ErrSilent,
		})
	}
	w.status.withGPU(func(g *store.GPU) {
		if w.timing.waited(&w.xidCall, now) >= slowHangAfter {
			g.SetXidError(now, w.stuck())
		}
		if w.status.down() {
			g.Advance(now)
		} else if w.timing.waited(&w.slowCall, now) >= slowHangAfter {
			for _, group := range w.sampler.config.Groups {
				g.Record(now, group, gpu.Telemetry{}, w.stuck())
			}
		}
	})
}

// stuck logs that a slow call hangs, and returns that as an error.
func (w *worker) stuck() error {
	err := &gpu.Fault{
		What:   "a driver call has not returned for " + slowHangAfter.String(),
		Remedy: "Sampling goes on. If this lasts, look for Xid errors in dmesg.",
	}
	if !w.status.down() {
		w.logStuck.Do(func() { w.log.Warn("Collectors are stuck", "err", err, "remedy", err.Remedy) })
	}
	return err
}
