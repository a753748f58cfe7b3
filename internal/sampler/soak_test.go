package sampler

import (
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

func randomBehaviour(dice *rand.Rand) behaviour {
	var oneSignal behaviour
	oneSignal.signalErrs[dice.IntN(len(slices.Collect(aggregate.PolledSignals())))] = []error{gpu.ErrUnsupported, gpu.ErrNoData, errors.New("unknown error")}[dice.IntN(3)]
	choices := []behaviour{
		{}, {}, {}, oneSignal, {err: gpu.ErrLost}, {err: errors.New("unknown error")}, {hung: true}, {slowHung: true}, {nonsense: true},
		{latency: time.Duration(dice.IntN(30000)) * time.Microsecond}, {xid: 1 + dice.Uint64N(1000)}, {energyOffsetJoule: -5000 * dice.Float64()},
	}
	return choices[dice.IntN(len(choices))]
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func TestAnHourOfRandomFaults(t *testing.T) {
	const gpus = 3
	withNode(t, gpus, func(n *node) {
		dice := rand.New(rand.NewPCG(1755, 345))
		n.start()
		before := n.after(time.Second)
		goroutines, heap := runtime.NumGoroutine(), 0.0

		for n.clock.Now() < time.Hour {
			b := randomBehaviour(dice)
			if target := dice.IntN(4*gpus + 1); target < 4*gpus {
				n.set(target%gpus, b)
			} else {
				n.change(func() { n.driver = b })
			}
			now := n.after(time.Duration(dice.IntN(6000)) * ms)
			if len(now.GPUs) != gpus {
				t.Fatalf("at %s there are %d GPUs", now.Now, len(now.GPUs))
			}
			for i := range gpus {
				if problem := brokenInvariant(&before.GPUs[i], &now.GPUs[i]); problem != "" {
					t.Fatalf("at %s, GPU %d: %s", now.Now, i, problem)
				}
			}
			// One more for each GPU may be looking for its replacement.
			if count := runtime.NumGoroutine(); count > goroutines+gpus {
				t.Fatalf("at %s there are %d goroutines, from %d", now.Now, count, goroutines)
			}
			before = now
			// By now the five minutes of history are full.
			if heap == 0 && now.Now > 2*aggregate.MaxWindow {
				heap = liveHeap() - float64(n.log.Cap())
			}
		}

		n.change(func() { n.driver = behaviour{} })
		for i := range gpus {
			n.set(i, behaviour{})
		}
		for _, s := range n.after(15 * time.Second).GPUs {
			if !s.Up || s.Loop.Interval != 10*ms || !s.Collected[gpu.GroupDevice] || len(n.outages.Of(&s)) == 0 {
				t.Errorf("GPU %d at the end: up %t, interval %s, collected %v, %d outages", s.Index, s.Up, s.Loop.Interval, s.Collected, len(n.outages.Of(&s)))
			}
		}
		if count := runtime.NumGoroutine(); count > goroutines {
			t.Errorf("%d goroutines at the end, from %d", count, goroutines)
		}
		logged := float64(n.log.Cap())
		if grown := liveHeap() - heap - logged; grown > 128<<10 {
			t.Errorf("the heap grew by %.0f bytes", grown)
		}
	})
}

func brokenInvariant(was, is *store.GPUSnapshot) string {
	old, totals := was.Run.Totals, is.Run.Totals
	var busy time.Duration
	for _, d := range totals.BusyByCause {
		busy += d
	}
	oldEnergy, _ := was.Value(gpu.Energy)
	energy, _ := is.Value(gpu.Energy)
	_, hasGauge := is.Value(gpu.PowerLimit)
	switch extremes := is.Run.Extremes; {
	case is.UUID != was.UUID || is.Index != was.Index:
		return "its identity changed"
	case totals.Observed < old.Observed || totals.Busy < old.Busy || totals.Throttled[aggregate.Thermal] < old.Throttled[aggregate.Thermal] ||
		totals.Episodes[aggregate.Thermal] < old.Episodes[aggregate.Thermal] || is.Loop.Samples < was.Loop.Samples || energy < oldEnergy:
		return "a counter fell"
	case totals.Observed > is.Run.End:
		return "more time was observed than has passed"
	case busy != totals.Busy || totals.Busy > totals.Observed:
		return "the causes do not add up"
	case extremes.SMClock.Max != 2000 || extremes.Power.Max != 300 || extremes.Temperature.Max != 70:
		return "nonsense reached a maximum"
	case !is.Up && hasGauge:
		return "it is down, and has a gauge"
	case len(is.Xids) > 64:
		return "its Xid series have no bound"
	default:
		return ""
	}
}
