package sampler

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// jumpingClock shows a pause as the process sees it: time leaps for all at once.
type jumpingClock struct {
	gpu.Clock
	jumped atomic.Int64
}

func (c *jumpingClock) Now() time.Duration { return c.Clock.Now() + time.Duration(c.jumped.Load()) }

func TestAPauseOfTheProcessIsUnobservedTimeAndNoFault(t *testing.T) {
	for _, pause := range []time.Duration{time.Second, 4 * time.Second, time.Minute} {
		// The pause comes between two samples, and then during a call.
		for _, into := range []time.Duration{5 * ms, 50 * time.Microsecond} {
			withNode(t, 2, func(n *node) {
				clock := &jumpingClock{Clock: n.clock}
				n.clock = clock
				n.set(0, behaviour{latency: 100 * time.Microsecond})
				n.start()
				n.after(5240*ms + into)
				clock.jumped.Add(int64(pause))
				for _, s := range n.after(5 * time.Second).GPUs {
					if !s.Up || len(n.outages.Of(&s)) > 0 || s.Loop.Interval != 10*ms {
						t.Errorf("after a pause of %s: up %t, outages %v, interval %s", pause, s.Up, n.outages.Of(&s), s.Loop.Interval)
					}
					near(t, "time observed", s.Run.Totals.Observed.Seconds(), 10.4, 0.15)
				}
			})
		}
	}
}
