package sampler

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

func TestTheSharedTimerWakesEachAtItsDeadlineAndAllWhenItStops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const stopAt = time.Second
		clock := gpu.NewLiveClock()
		ctx, stop := context.WithTimeout(t.Context(), stopAt)
		defer stop()
		a := newSharedTimer(ctx, clock)
		var waiters sync.WaitGroup
		for _, deadline := range []time.Duration{time.Hour, 30 * ms, 10 * ms, 30 * ms, 0, 20 * ms} {
			waiters.Go(func() {
				if rang := a.wait(deadline); rang != (deadline < stopAt) || clock.Now() != min(deadline, stopAt) {
					t.Errorf("waiting for %s returned %t at %s", deadline, rang, clock.Now())
				}
			})
			synctest.Wait()
		}
		waiters.Wait()
		if a.wait(time.Hour) {
			t.Error("it rang after it had stopped")
		}
	})
}
