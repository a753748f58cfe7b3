// Package sampler reads every GPU of a driver into a store. Each GPU has its
// own loops, so that a GPU that is slow, lost or hung delays no other.
//
// A Sampler has two goroutines. One counts the GPUs and starts a worker for each
// (roster.go). The other is the watchdog (watchdog.go), which notices calls that
// hang and keeps all calls within the driver budget (budget.go).
//
// A worker has four loops. The fast loop samples the signals (fast.go). The slow
// loops read the collectors (collectors.go), the power ring (ring.go) and the
// Xids (xids.go).
package sampler

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

const (
	// retryPeriod is how often a driver or GPU that is down is tried again.
	retryPeriod = 2 * time.Second
	// exitGrace is how long Run waits for calls in flight, which cannot be cancelled.
	exitGrace = time.Second
)

// Config configures a Sampler.
type Config struct {
	// Interval is the time between samples while the budget allows it. It is also the length of a tick.
	Interval time.Duration
	// Budget is the share of wall time that driver calls may take.
	Budget float64
	// Groups are the collectors that are switched on.
	Groups []gpu.Group
	Logger *slog.Logger
	// AllSignalsEachTick reads even the slow signals in every sample, to find out how fast their sensors are.
	AllSignalsEachTick bool
}

// Sampler supervises the driver, and a worker for each GPU.
type Sampler struct {
	config Config
	driver gpu.Driver
	store  *store.Store
	timing timing

	loops     sync.WaitGroup
	countCall stopwatch
	gpuCount  atomic.Int64
	// counted is set once the first Count has returned and its workers exist.
	counted atomic.Bool

	// mu guards the fields below, and the UUID of each worker.
	mu                sync.Mutex
	workers           []*worker
	loggedDriverState string
}

// New returns a Sampler that has not started.
func New(driver gpu.Driver, st *store.Store, config Config) *Sampler {
	return &Sampler{config: config, driver: driver, store: st, timing: timing{clock: st.Clock()}}
}

// Run samples until ctx ends. Its only error is one of class gpu.ErrRestart.
func (s *Sampler) Run(ctx context.Context) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	s.timing.start()
	s.loops.Go(func() { stop(s.superviseDriver(ctx)) })
	s.watch(ctx)
	s.awaitLoops()
	if err := context.Cause(ctx); errors.Is(err, gpu.ErrRestart) {
		return err
	}
	return nil
}

// awaitLoops gives up after exitGrace, because a loop may be in a call that never returns.
func (s *Sampler) awaitLoops() {
	ended := make(chan struct{})
	go func() {
		s.loops.Wait()
		close(ended)
	}()
	select {
	case <-ended:
	case <-time.After(exitGrace):
	}
}

// superviseDriver counts the GPUs again and again, so that it notices a driver or a GPU that comes late.
func (s *Sampler) superviseDriver(ctx context.Context) error {
	for {
		s.countCall.start(s.timing.now())
		count, err := s.driver.Count()
		s.countCall.stop()
		if errors.Is(err, gpu.ErrRestart) {
			return err
		}
		s.setDriverState(err)
		if err == nil {
			countChanged := int64(count) != s.gpuCount.Load()
			s.startWorkers(ctx, count, countChanged)
			s.gpuCount.Store(int64(count))
		}
		s.counted.Store(true)
		s.checkReady()
		if !s.timing.sleepToNext(ctx, retryPeriod) {
			return nil
		}
	}
}

// setDriverState tells the store whether the driver is up, and logs each change once.
func (s *Sampler) setDriverState(err error) {
	s.store.SetDriver(err)
	state := "up"
	if err != nil {
		state = err.Error()
	}
	s.mu.Lock()
	changed := state != s.loggedDriverState
	s.loggedDriverState = state
	s.mu.Unlock()
	switch {
	case changed && err == nil:
		s.config.Logger.Info("Driver is up")
	case changed:
		s.config.Logger.Error("Driver is down; will keep trying", "err", err, "remedy", gpu.Remedy(err))
	}
}

// checkReady tells the store when every index has been tried, and when every GPU's first readings are in.
func (s *Sampler) checkReady() {
	if !s.counted.Load() {
		return
	}
	if !s.anyWorkerIs(seeking) {
		s.store.Searched(int(s.gpuCount.Load()))
	}
	if !s.anyWorkerIs(seeking, starting) {
		s.store.SetReady()
	}
}
