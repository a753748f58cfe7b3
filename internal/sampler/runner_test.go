package sampler

import (
	"context"
	"runtime"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// runLoops runs a loop for each period until stopAt. A turn calls work, which
// may take time. It returns how late each turn of each loop began.
func runLoops(t *testing.T, stopAt time.Duration, periods []time.Duration, work func(loop int, due time.Duration)) [][]time.Duration {
	clock := gpu.NewLiveClock()
	ctx, stop := context.WithTimeout(t.Context(), stopAt)
	defer stop()
	r := newRunner(ctx, clock, 10*ms)
	delays := make([][]time.Duration, len(periods))
	var loops sync.WaitGroup
	for i, period := range periods {
		var due time.Duration
		loops.Go(func() {
			r.repeat(func() (end, next time.Duration) {
				delays[i] = append(delays[i], clock.Now()-due)
				work(i, due)
				end = clock.Now()
				due = end.Truncate(period) + period
				return end, due
			})
		})
		synctest.Wait() // so that the loops queue in this order
	}
	loops.Wait()
	return delays
}

func countLate(delays []time.Duration) (count int, worst time.Duration) {
	for _, delay := range delays {
		if delay != 0 {
			count, worst = count+1, max(worst, delay)
		}
	}
	return count, worst
}

func TestEachLoopRunsAtItsDeadlinesUntilTheRunnerStops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		periods := []time.Duration{time.Hour, 30 * ms, 10 * ms, 30 * ms, 7 * ms}
		for i, delays := range runLoops(t, 1005*ms, periods, func(int, time.Duration) {}) {
			if late, _ := countLate(delays); late > 0 || len(delays) != int(1005*ms/periods[i])+1 {
				t.Errorf("every %s: %d turns, %d of them at the wrong time", periods[i], len(delays), late)
			}
		}
		if took := time.Since(start); took != 1005*ms {
			t.Errorf("the loops ended after %s", took)
		}
	})
}

func TestALoopThatIsSlowOrHangsDelaysTheOthersOnlyOnce(t *testing.T) {
	for name, c := range map[string]struct{ every, length time.Duration }{
		"always slow":       {10 * ms, 2 * ms},
		"slow now and then": {3 * time.Second, 40 * ms},
		"hung":              {time.Second, 15 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				delays := runLoops(t, 20*time.Second+9*ms, []time.Duration{10 * ms, 10 * ms, 10 * ms}, func(loop int, due time.Duration) {
					if loop == 0 && due > 0 && due%c.every == 0 {
						time.Sleep(c.length)
					}
				})
				for _, neighbour := range delays[1:] {
					if late, worst := countLate(neighbour); len(neighbour) != 2001 || late > 1 || worst > 5*ms {
						t.Errorf("a neighbour had %d turns, and %d were late by up to %s", len(neighbour), late, worst)
					}
				}
			})
		})
	}
}

func TestLoopsThatHangTogetherHoldOneGoroutineEach(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var before, during, after int
		const healthy = 3
		delays := runLoops(t, time.Minute+5*ms, []time.Duration{10 * ms, 10 * ms, 10 * ms, 10 * ms}, func(loop int, due time.Duration) {
			switch {
			case loop != healthy && due == time.Second:
				time.Sleep(30 * time.Second)
			case loop != healthy:
			case due == 500*ms:
				before = runtime.NumGoroutine()
			case due == 30*time.Second:
				during = runtime.NumGoroutine()
			case due == 50*time.Second:
				after = runtime.NumGoroutine()
			}
		})
		if during > before+3 || after > before {
			t.Errorf("%d goroutines before, %d during the hang and %d after it", before, during, after)
		}
		// Each hang is noticed after the one before it.
		if late, worst := countLate(delays[healthy]); late != 1 || worst > 3*5*ms {
			t.Errorf("%d turns of the healthy loop were late, by up to %s", late, worst)
		}
	})
}

func TestALoopEndsByItselfAndCanStartAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clock := gpu.NewLiveClock()
		r := newRunner(t.Context(), clock, 10*ms)
		for _, until := range []time.Duration{50 * ms, 50 * ms, 80 * ms} {
			r.repeat(func() (end, next time.Duration) {
				if end = clock.Now(); end >= until {
					return end, forever
				}
				return end, end + 10*ms
			})
			if clock.Now() != until {
				t.Errorf("the loop ended at %s, want %s", clock.Now(), until)
			}
		}
	})
}
