package demo_test

import (
	"slices"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/demo/demotest"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

func run(t *testing.T, duration time.Duration, seed uint64) []store.GPUSnapshot {
	return demotest.Run(t, duration, seed, store.Options{}).Snapshot(time.Minute, store.NoTimeline).GPUs
}

func TestTheBadlyCooledGPUIsThrottledFromTheStart(t *testing.T) {
	seen := run(t, 3*time.Second, 1)[1].Run
	clock, power := seen.Extremes.SMClock, seen.Extremes.Power
	if seen.Totals.Throttled[aggregate.Thermal] != 3*time.Second || clock.Min < 345 || clock.Max > 550 ||
		power.Min < 110 || power.Max > 250 || seen.Extremes.Temperature.Min != 88 {
		t.Errorf("%+v, throttled for %v", seen.Extremes, seen.Totals.Throttled)
	}
}

func TestBurstsLastFrom50To200Milliseconds(t *testing.T) {
	s := run(t, time.Minute, 1)[2]
	// The classic bounds are 0.03, 0.1 and 0.3 s.
	if lengths := s.ThermalEpisodes; lengths.Count != 60 || lengths.Cumulative[0] != 0 || s.Run.Totals.LongestEpisode[aggregate.Thermal] > 200*time.Millisecond {
		t.Errorf("%d episodes, by length %v", lengths.Count, lengths.Cumulative)
	}
}

func TestTheSeedDecides(t *testing.T) {
	energy := func(seed uint64) float64 { return run(t, 2*time.Second, seed)[0].Run.Totals.Power.Sum }
	if first, again, other := energy(1), energy(1), energy(2); first != again || first == other {
		t.Errorf("seed 1 gives %v and %v, and seed 2 %v", first, again, other)
	}
}

func TestTheDemoShowsEveryState(t *testing.T) {
	node := demotest.Run(t, 90*time.Second, 1, store.Options{}).Snapshot(0, store.NoTimeline)
	var longest [diagnosis.NumStates]float64
	for n := range node.GPUs {
		for state, total := range node.GPUs[n].TimeByState {
			longest[state] = max(longest[state], total)
		}
	}
	if slices.Min(longest[:]) < 0.5 {
		t.Errorf("%v", longest)
	}
}
