package sampler

import (
	"context"
	"math/bits"
	"sync/atomic"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// pauseAfter is how long the watchdog may miss its turn before the process
// counts as having been paused. It is shorter than hangAfter.
const pauseAfter = 3 * watchPeriod

// timing times the driver calls of all GPUs.
//
// A pause of the whole process, as by SIGSTOP or a frozen cgroup, must not look
// like a driver that hangs. The watchdog tells them apart: it makes no driver
// call, so only a pause stops its beat.
type timing struct {
	clock     gpu.Clock
	lastBeat  atomicDuration
	resumedAt atomicDuration
	// allCalls has every call. slowJobCalls has only the reads of collectors and of the power ring.
	allCalls, slowJobCalls recentReturns
}

func (t *timing) now() time.Duration { return t.clock.Now() }

// start makes sure that the time before the sampler ran does not count as a pause.
func (t *timing) start() { t.lastBeat.store(t.now()) }

func (t *timing) beat(now time.Duration) {
	t.resumedAt.store(t.awakeSince(now))
	t.lastBeat.store(now)
}

// awakeSince returns when the latest pause ended.
func (t *timing) awakeSince(now time.Duration) time.Duration {
	if now-t.lastBeat.load() > pauseAfter {
		return now
	}
	return t.resumedAt.load()
}

// waited returns for how long a call has been in flight since the latest pause.
func (t *timing) waited(call *stopwatch, now time.Duration) time.Duration {
	return min(call.elapsed(now), now-t.awakeSince(now))
}

// hung reports whether a call of the fast loop hangs. While other long calls keep
// returning, the call may only be waiting its turn in a slow driver, so it gets more time.
func (t *timing) hung(call *stopwatch, now time.Duration) bool {
	waited := t.waited(call, now)
	queueMoves := now-t.allCalls.latestLongCall() < hangAfter
	if queueMoves {
		return waited >= slowHangAfter
	}
	return waited >= hangAfter
}

// measure records a call among its peers, and returns what the call cost.
func (t *timing) measure(peers *recentReturns, start, end time.Duration) callTime {
	previousReturn := peers.record(start, end)
	if t.awakeSince(end) > start {
		return callTime{} // the process was paused during the call
	}
	turnBegan := max(start, previousReturn)
	return callTime{total: end - start, exclusive: max(end-turnBegan, 0), count: 1}
}

// sleepToNext sleeps until the clock is a multiple of period. The fast loops wake at
// such times too, so the runtime needs no extra wake-up. It returns false if ctx ended.
func (t *timing) sleepToNext(ctx context.Context, period time.Duration) bool {
	return Sleep(ctx, period-t.now()%period)
}

// Sleep sleeps for that long. It returns false if ctx ended first.
func Sleep(ctx context.Context, duration time.Duration) bool {
	timer := time.NewTimer(duration)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return false
	case <-timer.C:
		return true
	}
}

// recentReturns remembers when calls last returned, by their length. The index is a class
// of length: element i has the latest call that took about 4^i µs or longer.
type recentReturns [12]atomicDuration

// record notes a call, and returns when the call ahead of it returned.
//
// Calls that were more than two classes shorter do not count. The driver answers
// some calls without taking its lock, so those were not ahead of it in the queue.
func (r *recentReturns) record(start, end time.Duration) (previousReturn time.Duration) {
	microseconds := uint64((end - start) / time.Microsecond)
	class := min(bits.Len64(microseconds)/2, len(r)-1)
	previousReturn = r[max(class-2, 0)].load()
	for i := range class + 1 {
		r[i].store(end)
	}
	return previousReturn
}

// latestLongCall returns when a call of about 30 ms or more last returned.
func (r *recentReturns) latestLongCall() time.Duration {
	const longClass = 8
	return r[longClass].load()
}

// stopwatch lets the watchdog see how long a call has been in flight.
type stopwatch struct {
	// startPlusOne is 0 while the stopwatch is stopped. The extra nanosecond lets it start at time 0.
	startPlusOne atomicDuration
}

func (s *stopwatch) start(now time.Duration) { s.startPlusOne.store(now + 1) }

func (s *stopwatch) stop() { s.startPlusOne.store(0) }

func (s *stopwatch) running() bool { return s.startPlusOne.load() != 0 }

// elapsed returns 0 while the stopwatch is stopped.
func (s *stopwatch) elapsed(now time.Duration) time.Duration {
	startPlusOne := s.startPlusOne.load()
	if startPlusOne == 0 {
		return 0
	}
	return now - (startPlusOne - 1)
}

type atomicDuration struct{ nanoseconds atomic.Int64 }

func (d *atomicDuration) load() time.Duration { return time.Duration(d.nanoseconds.Load()) }

func (d *atomicDuration) store(value time.Duration) { d.nanoseconds.Store(int64(value)) }
