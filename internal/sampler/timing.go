package sampler

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// pauseAfter is how long the watchdog may miss its turn before the process
// counts as having been paused. It is shorter than hangAfter.
const pauseAfter = 3 * watchPeriod

// timing times the driver calls of all GPUs.
//
// It tells a pause of the whole process, as by SIGSTOP or a frozen cgroup, from
// a driver that hangs. The watchdog makes no driver call, so only a pause stops its beat.
type timing struct {
	gpu.Clock
	lastBeat, resumed atomic.Int64
	// allEnds has every call, and slowEnds only those of the slow loops.
	allEnds, slowEnds callEnds
}

func (t *timing) beat(now time.Duration) {
	t.resumed.Store(int64(t.awakeSince(now)))
	t.lastBeat.Store(int64(now))
}

// awakeSince returns when the latest pause ended.
func (t *timing) awakeSince(now time.Duration) time.Duration {
	if now-time.Duration(t.lastBeat.Load()) > pauseAfter {
		return now
	}
	return time.Duration(t.resumed.Load())
}

// waited returns for how long a call has been in flight since the latest pause.
func (t *timing) waited(call *stopwatch, now time.Duration) time.Duration {
	return min(call.elapsed(now), now-t.awakeSince(now))
}

// hung tells a call that hangs from one that waits its turn in a slow driver, where other slow calls keep returning.
func (t *timing) hung(call *stopwatch, now time.Duration) bool {
	const slowClass = 8 // of callEnds: about 30 ms or more
	waited := t.waited(call, now)
	return min(waited, now-time.Duration(t.allEnds[slowClass].Load())) >= hangAfter || waited >= slowHangAfter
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
func (t *timing) sleepToNext(ctx context.Context, period time.Duration) bool {
	return Sleep(ctx, period-t.Now()%period)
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
