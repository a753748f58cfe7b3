package aggregate_test

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

// rhythmsOf reads one GPU's power at that interval, with a little noise.
func rhythmsOf(length, interval time.Duration, watts func(time.Duration) float64) []aggregate.Rhythm {
	dice, node, a := rand.New(rand.NewPCG(7, 13)), aggregate.NewNodePower(aggregate.Config{}), aggregate.New(aggregate.Config{})
	node.Join(a)
	for now := time.Duration(0); now <= length; now += interval {
		a.Add(polledPower(now, watts(now)+4*dice.Float64(), interval))
	}
	return node.Rhythms(length)
}

// steps draws less for the last part of each step.
func steps(period time.Duration, low float64) func(time.Duration) float64 {
	return func(t time.Duration) float64 {
		return 600 - 400*float64(oneIf(float64(t%period) >= (1-low)*float64(period)))
	}
}

func near(got, want time.Duration) bool { return math.Abs(float64(got-want)) <= 0.05*float64(want) }

func TestAPeriodIsRightOrAbsent(t *testing.T) {
	dice := rand.New(rand.NewPCG(70, 131))
	for range 120 {
		period := time.Duration(20*math.Pow(2000, dice.Float64())) * ms // up to 40 s
		interval := []time.Duration{20 * ms, 500 * ms, time.Second}[dice.IntN(5)/2]
		found := rhythmsOf(2*time.Minute, interval, steps(period, 0.15+0.5*dice.Float64()))
		for _, rhythm := range found {
			if !near(rhythm.Period, period) {
				t.Errorf("steps of %v, read every %v: %v", period, interval, rhythm.Period)
			}
		}
		if findable := interval == 20*ms && period > 400*ms && period < 12*time.Second; findable && (len(found) != 1 || found[0].Present == 0) {
			t.Errorf("steps of %v were not found: %+v", period, found)
		}
	}
}

func TestAChangeOfPeriodShowsNoPeriodBetween(t *testing.T) {
	for _, periods := range [][2]time.Duration{{700 * ms, 1310 * ms}, {700 * ms, 1400 * ms}, {3 * time.Second, 2 * time.Second}} {
		found := rhythmsOf(4*time.Minute, 20*ms, func(t time.Duration) float64 { return steps(periods[oneIf(t > 107*time.Second)], 0.3)(t) })
		if len(found) != 2 || !near(found[0].Period, periods[0]) || !near(found[1].Present, periods[1]) || found[0].Present != 0 {
			t.Errorf("%v: %+v", periods, found)
		}
	}
}

func TestPowerWithoutARhythmHasNoPeriod(t *testing.T) {
	dice, walk, level := rand.New(rand.NewPCG(1, 2)), 400.0, 100.0
	for name, watts := range map[string]func(time.Duration) float64{
		"flat":        func(time.Duration) float64 { return 500 },
		"a job start": func(t time.Duration) float64 { return 100 + 500*float64(oneIf(t > 3*time.Minute)) },
		"a walk": func(time.Duration) float64 {
			walk = min(max(walk+10*dice.NormFloat64(), 100), 700)
			return walk
		},
		"requests": func(time.Duration) float64 {
			if dice.IntN(50) == 0 {
				level = 700 - level
			}
			return level
		},
		"two jobs": func(t time.Duration) float64 { return steps(700*ms, 0.3)(t) + steps(1130*ms, 0.3)(t) },
	} {
		if found := rhythmsOf(10*time.Minute, 20*ms, watts); len(found) > 0 {
			t.Errorf("%s: %+v", name, found)
		}
	}
}

func TestARhythmThatHasEndedIsNotPresent(t *testing.T) {
	found := rhythmsOf(3*time.Minute, 20*ms, func(t time.Duration) float64 { return steps(time.Second, 0.3)(min(t, 100*time.Second)) })
	if len(found) != 1 || found[0].Present != 0 {
		t.Errorf("%+v", found)
	}
}
