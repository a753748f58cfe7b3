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

	"github.com/gpupulse/gpupulse_exporter/aggregate"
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
	clock  gpu.Clock
	alarm  *alarm // set by Run
	// periods has each signal's period while calls are quick.
	periods [aggregate.NumSignals]time.Duration
	polled  []aggregate.Signal

	loops sync.WaitGroup
	// These cover all GPUs: their driver calls, and only their slow jobs.
	callEnds, slowEnds callEnds
	driverCall         stopwatch
	heartbeat          heartbeat
	counted            atomic.Bool // the first Count has returned, and its workers exist

	mu          sync.Mutex
	workers     []*worker
	driverState string // as last logged
}

// New returns a Sampler that has not started.
func New(driver gpu.Driver, st *store.Store, config Config) *Sampler {
	return &Sampler{
		config: config, driver: driver, store: st, clock: st.Clock(),
		periods: config.periods(), polled: slices.Collect(aggregate.PolledSignals()),
	}
}

// Run samples until ctx ends. Its only error is one of class gpu.ErrRestart.
func (s *Sampler) Run(ctx context.Context) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	s.heartbeat.last.Store(int64(s.clock.Now()))
	s.alarm = newAlarm(ctx, s.clock)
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
		s.driverCall.start(s.clock.Now())
		count, err := s.driver.Count()
		s.driverCall.stop()
		if errors.Is(err, gpu.ErrRestart) {
			return err
		}
		s.setDriver(err)
		if err == nil {
			s.seek(ctx, count, count != known)
			known = count
		}
		if !s.counted.Swap(true) {
			s.checkReady()
		}
		if !s.sleepToNext(ctx, retryPeriod) {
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
	started := s.clock.Now()
	for s.sleepToNext(ctx, watchPeriod) {
		now := s.clock.Now()
		s.heartbeat.beat(now)
		if s.heartbeat.waited(&s.driverCall, now) >= slowHangAfter {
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
		s.govern(workers)
	}
}

func (s *Sampler) roster() []*worker {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.workers)
}

func (s *Sampler) checkReady() {
	if s.counted.Load() && !slices.ContainsFunc(s.roster(), func(w *worker) bool { return !w.settled.Load() }) {
		s.store.SetReady()
	}
}

// Sleep returns false if ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return false
	case <-timer.C:
		return true
	}
}

// sleepToNext sleeps until the clock is a multiple of period. The sampling loops
// wake at such times too, so it needs no wake-up of its own.
func (s *Sampler) sleepToNext(ctx context.Context, period time.Duration) bool {
	return Sleep(ctx, period-s.clock.Now()%period)
}

// stopwatch lets the watchdog see how long a call has been in flight.
type stopwatch struct{ since atomic.Int64 } // start+1, or 0 at rest

func (s *stopwatch) start(now time.Duration) { s.since.Store(int64(now) + 1) }
func (s *stopwatch) stop()                   { s.since.Store(0) }

func (s *stopwatch) elapsed(now time.Duration) time.Duration {
	since := s.since.Load()
	if since == 0 {
		return 0
	}
	return now - time.Duration(since-1)
}
