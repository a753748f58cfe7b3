package sampler

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// worker owns one GPU for the life of the process. It has four goroutines
// (samples, power ring, collectors, Xids) and never starts another, so hung calls cannot pile up.
type worker struct {
	*Sampler
	index      int
	uuid       string // empty until claimed; written by run, under Sampler.mu
	log        *slog.Logger
	logLimiter logLimiter

	fastCall, slowCall, xidCall stopwatch
	costs                       costs
	stretch                     atomic.Int64 // ticks between samples
	// These are the periods that the budget allows, or zero before its first estimate.
	signalPeriods [aggregate.NumSignals]atomic.Int64
	slowPeriods   [numSlowJobs]atomic.Int64
	// collectorPeriod is the longest period of a collector that is slowed, or zero.
	collectorPeriod     atomic.Int64
	activity            atomic.Pointer[float64]
	down                atomic.Bool
	settled             atomic.Bool // the first attempt has succeeded or failed
	collected, xidsRead atomic.Bool // at least once

	stateMu sync.Mutex
	// state is nil until there is something to show. Before the UUID is known
	// it represents a GPU that is dead at start.
	state *store.GPU
}

func newWorker(s *Sampler, index int) *worker {
	w := &worker{Sampler: s, index: index, log: s.config.Logger.With("gpu", index)}
	w.stretch.Store(1)
	return w
}

func (w *worker) run(ctx context.Context) {
	device := w.find(ctx)
	if ctx.Err() != nil {
		return // a GPU that never answered stays in the store, so that reports show it
	}
	if device == nil {
		w.replaceState(nil)
		w.dismiss(w)
		return
	}
	state := w.store.Add(gpu.Identity{Index: w.index, UUID: w.uuid})
	state.Expect(w.config.Groups)
	w.replaceState(state)

	firstSample := make(chan struct{})
	w.loops.Go(func() { w.slowLoop(ctx, device, state, firstSample) })
	w.loops.Go(func() { w.ringLoop(ctx, device, state, firstSample) })
	if slices.Contains(w.config.Groups, gpu.GroupHealth) {
		state.SetXidError(w.clock.Now(), errors.New("not read yet"))
		w.loops.Go(func() { w.xidLoop(ctx, device, state) })
	} else {
		w.xidsRead.Store(true)
	}
	fast := fastLoop{worker: w, device: device, gpu: state, sampled: sync.OnceFunc(func() { close(firstSample) })}
	for {
		err := fast.run()
		for err != nil {
			w.markDown(err)
			if !Sleep(ctx, retryPeriod) {
				return
			}
			_, err = w.attach()
		}
		if ctx.Err() != nil {
			return
		}
	}
}

// find returns the GPU at the worker's index once that answers, or nil if it
// is not this worker's to sample.
func (w *worker) find(ctx context.Context) gpu.Device {
	for {
		device, err := w.attach()
		forbidden := errors.Is(err, gpu.ErrForbidden)
		if !forbidden {
			w.store.SetForbidden(w.index, nil)
		}
		switch {
		case err == nil && w.claim(w, device.UUID()):
			return device
		case err == nil || w.indexTaken(w.index):
			return nil
		case forbidden:
			w.markForbidden(err)
		default:
			w.markDown(err)
		}
		if !Sleep(ctx, retryPeriod) {
			return nil
		}
	}
}

func (w *worker) attach() (gpu.Device, error) {
	w.fastCall.start(w.clock.Now())
	defer w.fastCall.stop()
	return w.driver.Attach(w.index, w.uuid)
}

func (w *worker) replaceState(state *store.GPU) {
	w.stateMu.Lock()
	defer w.stateMu.Unlock()
	if w.state != nil {
		w.store.Remove(w.state)
	}
	w.state = state
	w.down.Store(false)
}

func (w *worker) markDown(err error) {
	defer w.settle()
	w.stateMu.Lock()
	defer w.stateMu.Unlock()
	if w.state == nil {
		nameless := gpu.Identity{Index: w.index}
		if w.indexTaken(w.index) || !w.store.Devices().Includes(nameless) {
			return
		}
		w.state = w.store.Add(nameless)
	}
	if !w.down.Swap(true) {
		w.state.SetFault(w.clock.Now(), err)
		w.log.Error("GPU is down; will keep trying", "uuid", w.state.Description().Identity.UUID, "err", err, "remedy", gpu.Remedy(err))
	}
}

// markForbidden leaves out a GPU that belongs to someone else. That is no fault.
func (w *worker) markForbidden(err error) {
	defer w.settle()
	w.replaceState(nil)
	if !w.store.Devices().Includes(gpu.Identity{Index: w.index}) {
		return
	}
	w.store.SetForbidden(w.index, err)
	if w.logLimiter.allow(topic{kind: topicForbidden}, w.clock.Now(), forever) {
		w.log.Warn("Leaving out a GPU that this process may not use", "err", err, "remedy", gpu.Remedy(err))
	}
}

func (w *worker) markUp() {
	w.stateMu.Lock()
	defer w.stateMu.Unlock()
	if w.down.Swap(false) {
		w.state.SetFault(w.clock.Now(), nil)
		w.log.Info("GPU answers again", "uuid", w.state.Description().Identity.UUID)
	}
}

func (w *worker) settleIfRead() {
	if w.collected.Load() && w.xidsRead.Load() {
		w.settle()
	}
}

func (w *worker) settle() {
	if !w.settled.Swap(true) {
		w.checkReady()
	}
}

// watch runs on the watchdog's goroutine.
func (w *worker) watch(now time.Duration) {
	if w.heartbeat.waited(&w.fastCall, now) >= hangAfter {
		w.markDown(&gpu.Fault{
			What:   "a driver call has not returned for " + hangAfter.String(),
			Remedy: "Look for Xid errors in dmesg. If nvidia-smi hangs too, drain the node and reboot it.",
			Class:  gpu.ErrSilent,
		})
	}

	w.stateMu.Lock()
	defer w.stateMu.Unlock()
	if w.state == nil {
		return
	}
	if w.heartbeat.waited(&w.xidCall, now) >= slowHangAfter {
		w.state.SetXidError(w.clock.Now(), w.stuck(now))
	}
	if w.down.Load() {
		w.state.Advance(now)
	} else if w.heartbeat.waited(&w.slowCall, now) >= slowHangAfter {
		err := w.stuck(now)
		for _, group := range w.config.Groups {
			w.state.Record(w.clock.Now(), group, gpu.Telemetry{}, err)
		}
	}
}

// stuck logs that a slow call hangs, and returns that as an error.
func (w *worker) stuck(now time.Duration) error {
	err := &gpu.Fault{
		What:   "a driver call has not returned for " + slowHangAfter.String(),
		Remedy: "Sampling goes on. If this lasts, look for Xid errors in dmesg.",
	}
	if !w.down.Load() && w.logLimiter.allow(topic{kind: topicSlowHang}, now, time.Hour) {
		w.log.Warn("Collectors are stuck", "err", err, "remedy", err.Remedy)
	}
	return err
}
