package store_test

import (
	"errors"
	"math"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/history"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

func limits(watts float64) gpu.Telemetry {
	var t gpu.Telemetry
	t.Add(gpu.PowerLimit, watts)
	t.Add(gpu.PowerDefaultLimit, 700)
	return t
}

// watched is a live store with one GPU that is sampled ten times a second.
type watched struct {
	clock manualClock
	store *store.Store
	gpu   *store.GPU
}

func newWatched() *watched {
	w := &watched{}
	w.store = store.New(store.Options{Source: gpu.SampledSource("nvml"), Clock: &w.clock})
	w.gpu = w.store.Add(gpu.Identity{MaxSMClockMHz: 2000})
	return w
}

// run reads the limits at its start, and then only samples.
func (w *watched) run(length time.Duration, limit float64) {
	const interval = 100 * time.Millisecond
	for start := w.clock.now; w.clock.now < start+length; w.clock.now += interval {
		w.gpu.Add(throttled(w.clock.now), store.Loop{Interval: interval, Samples: 1})
		if w.clock.now == start {
			w.gpu.Record(w.clock.now, gpu.GroupDevice, limits(limit), nil)
		}
	}
}

func (w *watched) state() *store.GPUSnapshot { return &w.store.Snapshot(0, store.NoTimeline).GPUs[0] }

func TestEachSpanHasTheLimitsOfItsOwnTime(t *testing.T) {
	w := newWatched()
	// The limit rises by 1 W every 20 s.
	for i := range 120 {
		w.run(10*time.Second, 300+float64(i/2))
	}
	s, chosen := w.state(), w.store.SnapshotOf(store.Span{From: 2 * time.Minute, Until: 4 * time.Minute}, store.NoTimeline).GPUs[0]
	run := w.store.SnapshotOfRun(w.store.Clock().Now(), store.NoTimeline).GPUs[0]
	for span, want := range map[*history.Sum][2]float64{&run.Span: {300, 359}, &s.Span: {344, 359}, &chosen.Span: {305, 311}} {
		if got := span.Extremes.PowerLimit; got.Min != want[0] || got.Max != want[1] {
			t.Errorf("from %s: limits of %+v, want %v", span.Start, got, want)
		}
	}
}

func TestAPauseOfTheProcessIsNoFault(t *testing.T) {
	w := newWatched()
	w.run(3*time.Second, 700)
	want := func(when string) {
		t.Helper()
		s := w.state()
		if _, fresh := s.Value(gpu.PowerLimit); !s.Up || !fresh || s.Failing != [gpu.NumReadings]bool{} {
			t.Errorf("%s: up %t, limit %t, failing %v", when, s.Up, fresh, s.Failing)
		}
	}
	w.clock.now += time.Minute
	want("before the next sample")
	onlyClock := &aggregate.Sample{At: w.clock.now}
	onlyClock.Set(aggregate.SMClock, aggregate.Reading{Value: 500})
	w.gpu.Add(onlyClock, store.Loop{Interval: 100 * time.Millisecond, Samples: 1})
	want("before each signal has had its turn")
}

func TestWhichStatsCountAsFailing(t *testing.T) {
	failed := errors.New("unknown error")
	var fanFailed, limitFailed, defaultFailed gpu.Telemetry
	defaultFailed.Add(gpu.PowerLimit, 700)
	defaultFailed.Add(gpu.PowerDefaultLimit, math.NaN())
	fanFailed.Add(gpu.FanSpeed, math.NaN())
	limitFailed.Add(gpu.PowerLimit, math.NaN())
	type reading struct {
		gpu.Telemetry
		err error
	}
	for name, c := range map[string]struct {
		readings []reading
		want     bool
	}{
		"not read yet":                        {nil, true},
		"the card lacks it":                   {[]reading{{}}, false},
		"it may or may not have it":           {[]reading{{err: failed}}, true},
		"it lacks it, and another read fails": {[]reading{{}, {err: failed}}, false},
		"it has it, and another read fails":   {[]reading{{limits(700), failed}}, false},
		"it had it":                           {[]reading{{Telemetry: limits(700)}, {}}, true},
		"another stat is named as failed":     {[]reading{{fanFailed, failed}}, false},
		"one of the same title has failed":    {[]reading{{defaultFailed, failed}}, true},
		"it is named as failed":               {[]reading{{limitFailed, failed}}, true},
	} {
		w := newWatched()
		w.gpu.Expect([]gpu.Group{gpu.GroupDevice})
		w.gpu.Add(throttled(0), store.Loop{Samples: 1})
		for _, r := range c.readings {
			w.gpu.Record(w.clock.now, gpu.GroupDevice, r.Telemetry, r.err)
		}
		if got := w.state().Failing[gpu.PowerLimit]; got != c.want {
			t.Errorf("%s: failing is %t", name, got)
		}
	}
}

func BenchmarkSnapshotOfALiveGPU(b *testing.B) {
	w := newWatched()
	for range 60 {
		w.run(10*time.Second, 700)
	}
	b.ReportAllocs()
	for b.Loop() {
		w.store.Snapshot(time.Minute, store.NoTimeline)
	}
}
