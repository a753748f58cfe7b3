package sampler

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

func TestBurstsAreCountedExactly(t *testing.T) {
	withNode(t, 2, func(n *node) {
		n.start()
		for _, s := range n.after(20 * time.Second).GPUs {
			totals := s.Run.Totals
			if totals.Throttled[aggregate.Thermal] != 1400*ms || totals.Episodes[aggregate.Thermal] != 20 || totals.Observed != 20*time.Second {
				t.Errorf("want 1.4 s in 20 episodes over 20 s, got %+v", totals)
			}
			if len(s.LatestEpisodes) == 0 {
				t.Error("no episode was kept")
			}
			for _, e := range s.LatestEpisodes {
				if e.Start%time.Second != 930*ms || e.Length != 70*ms || e.SMClock.Min != 500 {
					t.Errorf("want 70 ms at 500 MHz, from 930 ms into a second, got %+v", e)
				}
			}
			near(t, "clock lost", totals.ClockLost[aggregate.Thermal], 1.05, 1e-9)
			near(t, "calls", float64(s.Loop.Calls), 280*20, 5)
			near(t, "missed ticks", float64(s.Loop.MissedTicks), 0, 0)
		}
	})
}

func TestOneSickGPUDisturbsNoOtherAndComesBack(t *testing.T) {
	for name, sickness := range map[string]behaviour{
		"lost":    {err: gpu.ErrLost},
		"hung":    {hung: true},
		"unknown": {err: errors.New("unknown error")},
	} {
		t.Run(name, func(t *testing.T) {
			withNode(t, 3, func(n *node) {
				n.start()
				n.after(5 * time.Second)
				n.set(1, sickness)
				down := n.after(2 * time.Second).GPUs[1]
				if _, stale := down.Value(gpu.PowerLimit); down.Up || down.Fault == nil || stale || down.Signals[aggregate.Power].Valid {
					t.Errorf("after 2 s: up %t, fault %v, stale gauge %t", down.Up, down.Fault, stale)
				}

				later := n.after(10 * time.Minute)
				near(t, "a neighbour's samples", float64(later.GPUs[0].Loop.Samples), 60701, 0)
				near(t, "time observed of the sick GPU", later.GPUs[1].Run.Totals.Observed.Seconds(), 5.25, 0.05)
				near(t, "its calls while it is down", float64(later.GPUs[1].Loop.Calls-down.Loop.Calls)/600, 0, 100)
				n.wantLoggedOnce("GPU is down")

				n.set(1, behaviour{})
				back := n.after(10 * time.Second).GPUs[1]
				if _, fresh := back.Value(gpu.PowerLimit); !back.Up || !fresh || back.Run.Totals.Episodes[aggregate.Thermal] < 5+7 || len(n.outages.Of(&back)) != 1 {
					t.Errorf("10 s after recovery: up %t, gauges %t, outages %v, totals %+v", back.Up, fresh, n.outages.Of(&back), back.Run.Totals)
				}
				near(t, "missed ticks", float64(back.Loop.MissedTicks), 0, 0)
				n.wantLoggedOnce("GPU answers again")
			})
		})
	}
}

func TestTheWorseFaultOfAnOutageStays(t *testing.T) {
	hung, fallen := behaviour{hung: true}, behaviour{err: gpu.ErrLost}
	for name, faults := range map[string][2]behaviour{"it hangs, and falls off the bus": {hung, fallen}, "it falls off the bus, and hangs": {fallen, hung}} {
		for _, healthyFor := range []time.Duration{0, 5 * time.Second} {
			withNode(t, 1, func(n *node) {
				if healthyFor == 0 {
					n.set(0, faults[0])
				}
				n.start()
				n.after(healthyFor)
				n.set(0, faults[0])
				n.after(1500 * ms)
				n.set(0, faults[1])
				if fault := n.after(3 * time.Second).GPUs[0].Fault; !errors.Is(fault, gpu.ErrLost) {
					t.Errorf("after %s %s: the fault is %q", healthyFor, name, fault)
				}
				n.set(0, behaviour{})
				s := n.after(3 * time.Second).GPUs[0]
				if !s.Up || healthyFor > 0 && (len(n.outages.Of(&s)) != 1 || !errors.Is(n.outages.Of(&s)[0].Cause, gpu.ErrLost)) {
					t.Errorf("after %s %s, and comes back: up %t, outages %v", healthyFor, name, s.Up, n.outages.Of(&s))
				}
			})
		}
	}
}

func TestFailedReadsJustAfterAHangAreNoLoss(t *testing.T) {
	withNode(t, 1, func(n *node) {
		n.start()
		n.after(time.Second)
		n.set(0, behaviour{hung: true})
		n.after(2 * time.Second)
		n.set(0, behaviour{err: gpu.ErrNoData})
		n.after(100 * ms)
		n.set(0, behaviour{})
		if s := n.after(100 * ms).GPUs[0]; !s.Up || len(n.outages.Of(&s)) != 1 || !errors.Is(n.outages.Of(&s)[0].Cause, gpu.ErrSilent) {
			t.Errorf("up %t, outages %v", s.Up, n.outages.Of(&s))
		}
	})
}

func TestAGPUThatIsDeadAtStartHasNoUUIDUntilItAnswers(t *testing.T) {
	for _, death := range []behaviour{{err: gpu.ErrLost}, {hung: true}} {
		withNode(t, 2, func(n *node) {
			n.set(0, death)
			n.start()
			if gpus := n.after(2 * time.Second).GPUs; len(gpus) != 2 || gpus[0].Up || gpus[0].UUID != "" || !gpus[1].Up || !n.ready() {
				t.Fatalf("ready %t with %d GPUs", n.ready(), len(gpus))
			}
			n.set(0, behaviour{})
			if gpus := n.after(3 * time.Second).GPUs; len(gpus) != 2 || !gpus[0].Up || gpus[0].UUID != "GPU-0" {
				t.Errorf("it did not take its placeholder's place: %d GPUs", len(gpus))
			}
		})
	}
}

func TestAUUIDKeepsItsFirstIndex(t *testing.T) {
	withNode(t, 3, func(n *node) {
		n.start()
		n.after(time.Second)
		n.change(func() {
			for _, g := range n.gpus {
				g.err = gpu.ErrLost
			}
		})
		n.after(time.Second)
		// The driver comes back without the first GPU, and renumbers the others.
		n.change(func() {
			n.gpus = n.gpus[1:]
			n.gpus[0].err, n.gpus[1].err = nil, nil
		})
		gpus := n.after(10 * time.Second).GPUs
		if len(gpus) != 3 || gpus[0].Up || !gpus[1].Up || !gpus[2].Up || gpus[2].UUID != "GPU-2" || gpus[2].Index != 2 {
			t.Fatalf("got %d GPUs, the last %+v", len(gpus), gpus[len(gpus)-1].Identity)
		}
	})
}

func TestADriverThatIsLateIsPickedUp(t *testing.T) {
	for _, absence := range []behaviour{{err: errors.New("no library")}, {hung: true}} {
		withNode(t, 1, func(n *node) {
			n.driver = absence
			n.start()
			if n.after(100 * ms); n.ready() == absence.hung {
				t.Errorf("ready at once: %t", n.ready())
			}
			if node := n.after(4900 * ms); node.DriverErr == nil || !n.ready() {
				t.Errorf("after 5 s: ready %t, driver error %v", n.ready(), node.DriverErr)
			}
			n.after(time.Hour)
			n.wantLoggedOnce("Driver is down")
			n.change(func() { n.driver = behaviour{} })
			if node := n.after(3 * time.Second); node.DriverErr != nil || len(node.GPUs) != 1 || !node.GPUs[0].Up {
				t.Errorf("not picked up: %v", node.DriverErr)
			}
		})
	}
}

func TestRunEndsThoughEveryCallHangs(t *testing.T) {
	withNode(t, 1, func(n *node) {
		n.start()
		n.after(time.Second)
		n.change(func() { n.driver.hung, n.gpus[0].hung = true, true })
		n.after(time.Minute)
		stopped := time.Now()
		n.stop()
		if err := <-n.ended; err != nil || time.Since(stopped) > 2*time.Second {
			t.Errorf("Run returned %v after %s", err, time.Since(stopped))
		}
	})
}

func TestRunEndsWhenOnlyARestartHelps(t *testing.T) {
	withNode(t, 1, func(n *node) {
		n.driver.err = gpu.ErrRestart
		n.start()
		if err := <-n.ended; !errors.Is(err, gpu.ErrRestart) {
			t.Errorf("Run returned %v", err)
		}
	})
}

func TestOneBadSignalLeavesTheOthers(t *testing.T) {
	withNode(t, 1, func(n *node) {
		var b behaviour
		b.signalErrs[aggregate.Utilization], b.signalErrs[aggregate.Power] = gpu.ErrUnsupported, errors.New("unknown error")
		n.set(0, b)
		n.start()
		s := n.after(100 * time.Second).GPUs[0]
		if !s.Up || s.Signals[aggregate.Utilization].Supported || s.Signals[aggregate.Utilization].Errors != 0 || s.Window.Extremes.Power.Valid {
			t.Errorf("up %t, signals %+v", s.Up, s.Signals)
		}
		near(t, "failed power calls, 50 and then one a second", float64(s.Signals[aggregate.Power].Errors), 150, 5)
		near(t, "thermal share", thermalShare(s), 0.07, 1e-9)
		n.wantLoggedOnce("does not report a signal")
		n.wantLoggedOnce("keeps failing")

		n.set(0, behaviour{})
		if s := n.after(11 * time.Second).GPUs[0]; !s.Signals[aggregate.Utilization].Valid || !s.Signals[aggregate.Power].Valid {
			t.Errorf("the signals did not come back: %+v", s.Signals)
		}
	})
}

func TestAHungSlowCallLeavesSamplingAndXids(t *testing.T) {
	withNode(t, 1, func(n *node) {
		n.start()
		n.after(time.Second)
		n.set(0, behaviour{slowHung: true})
		n.after(11 * time.Second)
		n.set(0, behaviour{slowHung: true, xid: 79})
		s := n.after(time.Second).GPUs[0]
		if _, stale := s.Value(gpu.PowerLimit); !s.Up || stale || s.Collected[gpu.GroupDevice] || s.Xids[79].Count != 1 || s.Loop.Samples != 1301 {
			t.Errorf("up %t, stale gauge %t, collected %v, Xids %v, samples %d", s.Up, stale, s.Collected, s.Xids, s.Loop.Samples)
		}
	})
}

func TestALateLoopSkipsTicksAndNeverCatchesUp(t *testing.T) {
	withNode(t, 1, func(n *node) {
		n.start()
		n.after(10*time.Second + 5*ms)
		n.set(0, behaviour{latency: 95 * ms})
		n.after(10 * ms)
		n.set(0, behaviour{})
		loop := n.after(10*time.Second - 15*ms).GPUs[0].Loop
		if loop.MissedTicks != 9 || loop.Samples != 2001-9 {
			t.Errorf("%d samples and %d missed ticks, want 1992 and 9", loop.Samples, loop.MissedTicks)
		}
	})
}

func TestOnlyTheChosenGPUsAreSampled(t *testing.T) {
	withNode(t, 4, func(n *node) {
		n.start("1", "gpu-3")
		gpus := n.after(10 * time.Second).GPUs
		if len(gpus) != 2 || gpus[0].Index != 1 || gpus[1].Index != 3 {
			t.Errorf("got %d GPUs", len(gpus))
		}
		n.change(func() { near(t, "reads of the others", float64(n.gpus[0].calls+n.gpus[2].calls), 0, 0) })
	})
}

func TestAForbiddenGPUIsLeftOutAndIsNoFault(t *testing.T) {
	withNode(t, 2, func(n *node) {
		n.set(1, behaviour{err: gpu.ErrForbidden})
		n.start()
		if node := n.after(time.Minute); len(node.GPUs) != 1 || !slices.Equal(node.Forbidden, []int{1}) || node.DriverErr != nil || !n.ready() {
			t.Errorf("%d GPUs, forbidden %v, driver error %v", len(node.GPUs), node.Forbidden, node.DriverErr)
		}
		n.wantLoggedOnce("may not use")
		n.set(1, behaviour{})
		if node := n.after(3 * time.Second); len(node.GPUs) != 2 || len(node.Forbidden) != 0 {
			t.Errorf("once it is allowed: %d GPUs, forbidden %v", len(node.GPUs), node.Forbidden)
		}
	})
	withNode(t, 1, func(n *node) {
		n.set(0, behaviour{err: gpu.ErrForbidden})
		n.start()
		if err := n.after(time.Second).DriverErr; !errors.Is(err, gpu.ErrForbidden) {
			t.Errorf("with every GPU forbidden the driver's error is %v", err)
		}
	})
}

func TestAHungXidCallFailsTheHealthCollector(t *testing.T) {
	withNode(t, 1, func(n *node) {
		n.set(0, behaviour{xidHung: true})
		n.start()
		// A call that hangs from the start is known at once, and a later one by the watchdog.
		for _, wait := range []time.Duration{time.Second, 7 * time.Second} {
			if s := n.after(wait).GPUs[0]; !s.Up || s.Collected[gpu.GroupHealth] || !s.Collected[gpu.GroupDevice] {
				t.Errorf("after %s: up %t, collected %v", wait, s.Up, s.Collected)
			}
			n.set(0, behaviour{})
			if s := n.after(time.Second).GPUs[0]; !s.Collected[gpu.GroupHealth] || !n.ready() {
				t.Error("it did not recover")
			}
			n.set(0, behaviour{xidHung: true})
		}
	})
}
