package sampler

import (
	"fmt"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

func TestSlowCallsStretchTheIntervalAndLeaveTheAverageRight(t *testing.T) {
	for latency, interval := range map[time.Duration]time.Duration{500 * time.Microsecond: 10 * ms, ms: 20 * ms, 4 * ms: 50 * ms} {
		withNode(t, 2, func(n *node) {
			n.set(0, behaviour{latency: latency})
			n.set(1, behaviour{latency: latency})
			n.start()
			settled := n.after(5 * time.Second).GPUs[0]
			s := n.after(300 * time.Second).GPUs[0]
			if share := (s.Loop.CallTime - settled.Loop.CallTime).Seconds() / 300; share > 0.25 || s.Loop.Interval != interval {
				t.Errorf("calls of %s take %.3f of the time at an interval of %s, want %s", latency, share, s.Loop.Interval, interval)
			}
			near(t, fmt.Sprint("thermal share with calls of ", latency), thermalShare(s), 0.07, 0.005)
			near(t, "ticks missed once settled", float64(s.Loop.MissedTicks-settled.Loop.MissedTicks), 0, 0)

			n.set(0, behaviour{})
			if got := n.after(5 * time.Second).GPUs[0].Loop.Interval; got != 10*ms {
				t.Errorf("with fast calls again the interval is %s", got)
			}
		})
	}
}

func TestTheBudgetHoldsForASharedLock(t *testing.T) {
	for _, gpus := range []int{2, 3, 8, 16} {
		for _, latency := range []time.Duration{200 * time.Microsecond, ms, 4 * ms} {
			withNode(t, gpus, func(n *node) {
				n.lock = make(chan struct{}, 1)
				for i := range gpus {
					n.set(i, behaviour{latency: latency})
				}
				n.start()
				n.after(10 * time.Second)
				n.change(func() { n.lockHeld = 0 })
				node := n.after(60 * time.Second)
				n.change(func() {
					// The lower bound is there because sampling must not slow further than it has to.
					if held := n.lockHeld.Seconds() / 60; held > 0.25 || held < 0.1 {
						t.Errorf("%d GPUs with calls of %s hold the lock for %.3f of the time", gpus, latency, held)
					}
				})
				for _, s := range node.GPUs {
					near(t, "time observed", s.Window.Totals.Observed.Seconds(), 60, 1)
				}
			})
		}
	}
}

func TestOneSlowGPUDoesNotSlowItsNeighbours(t *testing.T) {
	for _, gpus := range []int{2, 8} {
		withNode(t, gpus, func(n *node) {
			for i := range gpus {
				n.set(i, behaviour{latency: 20 * time.Microsecond})
			}
			n.set(0, behaviour{latency: 20 * ms})
			n.start()
			node := n.after(30 * time.Second)
			if interval := node.GPUs[0].Loop.Interval; interval < 220*ms || !node.GPUs[0].Up {
				t.Errorf("the slow GPU is sampled every %s", interval)
			}
			for _, s := range node.GPUs[1:] {
				near(t, "a neighbour's samples", float64(s.Loop.Samples), 3000, 1)
			}
		})
	}
}

func TestOneSlowCallSlowsNoOtherAndTheCollectorsKeepToTheBudget(t *testing.T) {
	for _, c := range []struct {
		gpus           int
		onlyFieldsLock bool
	}{{1, false}, {8, false}, {2, true}, {8, true}} {
		gpus := c.gpus
		withNode(t, gpus, func(n *node) {
			n.lock, n.onlyFieldsLock = make(chan struct{}, 1), c.onlyFieldsLock
			for i := range gpus {
				n.set(i, behaviour{latency: 5 * time.Microsecond, fieldLatency: 40 * ms})
			}
			n.start()
			settled := n.after(30 * time.Second).GPUs[0]
			n.change(func() { n.lockHeld = 0 })
			for range 120 {
				if s := n.after(time.Second).GPUs[0]; !s.Up || !s.Collected[gpu.GroupDevice] || !s.Signals[aggregate.Power].Valid {
					t.Fatalf("%d GPUs: up %t, collected %v, power %+v", gpus, s.Up, s.Collected, s.Signals[aggregate.Power])
				}
			}
			samples := n.after(0).GPUs[0].Loop.Samples - settled.Loop.Samples
			n.change(func() {
				// While the lock is held, no sample can be taken.
				if held := n.lockHeld.Seconds() / 120; held > 0.25 || samples < 120*50 {
					t.Errorf("%+v: the lock is held for %.3f of the time, with %d samples a second", c, held, samples/120)
				}
			})
		})
	}
}

// Calls take over a second here, because each waits for those of seven other GPUs.
func TestWaitingItsTurnIsAnOutageOnlyIfItLasts(t *testing.T) {
	for slowFor, wantOutage := range map[time.Duration]bool{3 * time.Second: false, 20 * time.Second: true} {
		withNode(t, 8, func(n *node) {
			setLatency := func(latency time.Duration) {
				for i := range 8 {
					n.set(i, behaviour{latency: latency})
				}
			}
			n.lock = make(chan struct{}, 1)
			setLatency(150 * ms)
			n.start()
			n.after(slowFor)
			setLatency(10 * time.Microsecond)
			gpus := n.after(10 * time.Second).GPUs
			for _, s := range gpus {
				if outages := n.outages.Of(&s); len(gpus) != 8 || !s.Up || len(outages) > 0 != wantOutage {
					t.Errorf("slow for %s: GPU %d of %d: up %t, outages %v", slowFor, s.Index, len(gpus), s.Up, outages)
				}
			}
		})
	}
}
