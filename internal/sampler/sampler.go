// Package sampler reads every GPU of a driver into a store. Each GPU has its
// own loops, so that one that is slow, lost or hung delays no other.
package sampler

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

const (
	// retryPeriod is how often a driver or GPU that is down is tried again.
	retryPeriod = 2 * time.Second
	// watchPeriod is how often the watchdog checks for hangs and updates the budget.
	watchPeriod = 250 * time.Millisecond
	// hangAfter is how long a fast call may take before its GPU counts as down.
	hangAfter = time.Second
	// slowHangAfter is the same for starting the driver, and for a slow group.
	slowHangAfter = 5 * time.Second
	// exitGrace is how long Run waits for calls in flight, which cannot be cancelled.
	exitGrace = time.Second
)

// Config configures a Sampler.
type Config struct {
	Interval time.Duration
	// Budget is the share of wall time that driver calls may take.
	Budget float64
	Groups []gpu.Group
	Logger *slog.Logger
	// AllSignalsEachTick is for finding out how fast the sensors are.
	AllSignalsEachTick bool
}

// Sampler supervises the driver, and a worker for each GPU.
type Sampler struct {
	config Config
	driver gpu.Driver
	store  *store.Store
	timing timing

	loops      sync.WaitGroup
	driverCall stopwatch
	count      atomic.Int64
	counted    atomic.Bool // the first Count has returned, and its workers exist

	mu          sync.Mutex
	workers     []*worker
	driverState string // as last logged
}

// New returns a Sampler that has not started.
func New(driver gpu.Driver, st *store.Store, config Config) *Sampler {
	return &Sampler{config: config, driver: driver, store: st, timing: timing{Clock: st.Clock()}}
}

// Run samples until ctx ends. Its only error is one of class gpu.ErrRestart.
func (s *Sampler) Run(ctx context.Context) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	s.timing.lastBeat.Store(int64(s.timing.Now()))
	s.loops.Go(func() { stop(s.superviseDriver(ctx)) })
	s.watch(ctx)

	ended := make(chan struct{})
	go func() {
		s.loops.Wait()
		close(ended)
	}()
	select {
	case <-ended:
	case <-time.After(exitGrace):
	}
	if err := context.Cause(ctx); errors.Is(err, gpu.ErrRestart) {
		return err
	}
	return nil
}

func (s *Sampler) superviseDriver(ctx context.Context) error {
	known := 0
	for {
		s.driverCall.start(s.timing.Now())
		count, err := s.driver.Count()
		s.driverCall.stop()
		if errors.Is(err, gpu.ErrRestart) {
			return err
		}
		s.setDriver(err)
		if err == nil {
			s.seek(ctx, count, count != known)
			known = count
			s.count.Store(int64(count))
		}
		s.counted.Store(true)
		s.checkReady()
		if !s.timing.sleepToNext(ctx, retryPeriod) {
			return nil
		}
	}
}

func (s *Sampler) setDriver(err error) {
	s.store.SetDriver(err)
	state := "up"
	if err != nil {
		state = err.Error()
	}
	s.mu.Lock()
	changed := state != s.driverState
	s.driverState = state
	s.mu.Unlock()
	switch {
	case changed && err == nil:
		s.config.Logger.Info("Driver is up")
	case changed:
		s.config.Logger.Error("Driver is down; will keep trying", "err", err, "remedy", gpu.Remedy(err))
	}
}

// watch is the watchdog. A loop that is stuck in a call cannot report that itself.
func (s *Sampler) watch(ctx context.Context) {
	started := s.timing.Now()
	for s.timing.sleepToNext(ctx, watchPeriod) {
		now := s.timing.Now()
		s.timing.beat(now)
		if s.timing.waited(&s.driverCall, now) >= slowHangAfter {
			s.setDriver(&gpu.Fault{
				What:   "the driver has not answered for " + slowHangAfter.String(),
				Remedy: "Starting many GPUs is slow without nvidia-persistenced. If nvidia-smi hangs too, look for Xid errors in dmesg and reboot.",
				Class:  gpu.ErrSilent,
			})
		}
		if now-started >= slowHangAfter {
			s.store.SetReady()
		}
		workers := s.roster()
		for _, w := range workers {
			w.watch(now)
		}
		s.config.govern(workers)
	}
}

func (s *Sampler) roster() []*worker {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.workers)
}

func (s *Sampler) checkReady() {
	if s.counted.Load() && !slices.ContainsFunc(s.roster(), func(w *worker) bool { return w.status.is(seeking) }) {
		s.store.Searched(int(s.count.Load()))
	}
	if s.counted.Load() && !slices.ContainsFunc(s.roster(), func(w *worker) bool { return !w.status.settled() }) {
		s.store.SetReady()
	}
}
