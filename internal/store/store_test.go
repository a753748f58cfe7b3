package store_test

import (
	"errors"
	"math"
	"sync"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

type manualClock struct{ now time.Duration }

func (*manualClock) Origin() time.Time    { return time.Unix(1e9, 0) }
func (c *manualClock) Now() time.Duration { return c.now }

func throttled(at time.Duration) *aggregate.Sample {
	sample := &aggregate.Sample{At: at}
	sample.Set(aggregate.SMClock, aggregate.Reading{Value: 500})
	sample.Set(aggregate.Reasons, aggregate.Reading{Mask: 0x20})
	sample.Set(aggregate.Power, aggregate.Reading{Value: 200})
	return sample
}

func TestDriverCountersCarryOn(t *testing.T) {
	for name, c := range map[string]struct {
		stat     gpu.Reading
		readings []float64
		want     float64
	}{
		"from the driver's value": {gpu.Energy, []float64{5000, 5600}, 5600},
		"across a reset":          {gpu.Energy, []float64{5000, 100, 300}, 5300},
		"past a leap and back":    {gpu.Energy, []float64{5e9, 9e15, 5e9 + 100, 5e9 + 300}, 5e9 + 200},
		"past NaN":                {gpu.Energy, []float64{5000, math.NaN(), 5100}, 5100},
	} {
		clock := &manualClock{}
		st := store.New(store.Options{Clock: clock})
		g := st.Add(gpu.Identity{})
		for _, value := range c.readings {
			clock.now += 5 * time.Second
			g.Record(clock.now, gpu.GroupDevice, gpu.Telemetry{Measures: []gpu.Measure{{Key: gpu.Key{Reading: c.stat}, Value: value}}}, nil)
		}
		g.Add(throttled(clock.now), store.Loop{})
		if got, _ := st.Snapshot(0, store.NoTimeline).GPUs[0].Value(c.stat); got != c.want {
			t.Errorf("%s: %v, want %v", name, got, c.want)
		}
	}
}

func TestGaugesGoWithTheGPUAndCountersStay(t *testing.T) {
	st := store.New(store.Options{Clock: &manualClock{}})
	g := st.Add(gpu.Identity{})
	g.Add(throttled(0), store.Loop{})
	var telemetry gpu.Telemetry
	telemetry.Add(gpu.PowerLimit, 350)
	telemetry.Add(gpu.MemoryTemperature, 4278190080)
	telemetry.Add(gpu.Energy, 5000)
	g.Record(0, gpu.GroupDevice, telemetry, nil)

	wantStats := func(when string, want int) {
		if stats := st.Snapshot(0, store.NoTimeline).GPUs[0].Values; len(stats) != want || stats[gpu.Key{Reading: gpu.Energy}] != 5000 {
			t.Errorf("%s: %v, want %d stats", when, stats, want)
		}
	}
	wantStats("up", 2)
	g.SetFault(0, errors.New("lost"))
	wantStats("down", 1)
	g.SetFault(0, nil)
	wantStats("up again, and not yet read", 1)
}

func TestSnapshotsAreConsistentWhileSamplesComeIn(t *testing.T) {
	st := store.New(store.Options{Clock: &manualClock{}})
	g := st.Add(gpu.Identity{MaxSMClockMHz: 2000})
	g.Add(throttled(0), store.Loop{})
	var all sync.WaitGroup
	all.Go(func() {
		for i := 1; i <= 20000; i++ {
			g.Add(throttled(time.Duration(i)*10*time.Millisecond), store.Loop{Samples: 1})
		}
	})
	for range 3 {
		all.Go(func() {
			for range 200 {
				s := st.Snapshot(time.Minute, store.WindowTimeline).GPUs[0]
				observed := s.Run.Totals.Observed
				if observed != time.Duration(s.Loop.Samples)*10*time.Millisecond || observed != s.Run.Totals.Throttled[aggregate.Thermal] ||
					uint64(observed.Milliseconds()) != s.Power.Count {
					t.Errorf("a torn snapshot: %d samples, %s observed, %d ms of power", s.Loop.Samples, observed, s.Power.Count)
					return
				}
			}
		})
	}
	all.Wait()
}

func TestNamesFromADriverBecomePrintable(t *testing.T) {
	g := store.New(store.Options{Clock: &manualClock{}}).Add(gpu.Identity{Model: "H100\xff\x1b[2J\u202e™"})
	if got, want := g.Description().Model, "H100\ufffd\ufffd[2J\ufffd™"; got != want {
		t.Errorf("%q, want %q", got, want)
	}
}
