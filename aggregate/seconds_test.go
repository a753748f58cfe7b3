package aggregate_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

// noisyRun has a sample every 20 s, with a pause now and then.
func noisyRun(length time.Duration) (samples []aggregate.Sample) {
	const interval = 20 * time.Second
	dice := rand.New(rand.NewPCG(24, 60))
	for at := time.Duration(0); at <= length; at += interval {
		if dice.IntN(100) == 0 {
			at += 10 * interval
		}
		sample := aggregate.Sample{At: at}
		sample.Set(aggregate.SMClock, aggregate.Reading{Value: float64(500 + dice.IntN(1500)), Interval: interval})
		sample.Set(aggregate.Reasons, aggregate.Reading{Mask: []uint64{0, 0x4, 0x20}[dice.IntN(3)], Interval: interval})
		sample.Set(aggregate.Power, aggregate.Reading{Value: 700 * dice.Float64(), Interval: interval})
		samples = append(samples, sample)
	}
	return samples
}

func TestSecondsAddUpToTheRun(t *testing.T) {
	t.Parallel()
	for _, from := range []time.Duration{0, 10 * time.Minute, 1234567 * time.Millisecond} {
		a := aggregate.New(aggregate.Config{ReferenceMHz: 2000, KeepSeconds: true, From: from})
		var sum aggregate.Totals
		var end, observedBefore time.Duration
		for _, sample := range noisyRun(time.Hour) {
			a.Add(&sample)
			for _, s := range a.TakeSeconds() {
				if s.Start < end || s.Totals.Observed > s.End-s.Start {
					t.Fatalf("after %s comes %+v", end, s)
				}
				end = s.End
				if s.End <= from {
					observedBefore += s.Totals.Observed
				} else {
					sum.Merge(&s.Totals)
				}
			}
		}
		if sum.Merge(new(a.OpenSecond().Totals)); sum != a.RunTotals() {
			t.Errorf("from %s, the seconds have %+v, and the run %+v", from, sum, a.RunTotals())
		}
		if observedBefore < from/2 {
			t.Errorf("only %s were passed on from before %s", observedBefore, from)
		}
	}
}

func TestPowerIsSummedOverObservedTimeOnly(t *testing.T) {
	t.Parallel()
	const tick, spacing = 10 * time.Millisecond, 20 * time.Millisecond
	a := aggregate.New(aggregate.Config{})
	paused := func(at time.Duration) bool { return at%(4*time.Second) > 2300*time.Millisecond }
	var ringAt time.Duration
	for at := time.Duration(0); at <= 21*time.Second; at += tick {
		if paused(at) {
			continue
		}
		sample := aggregate.Sample{At: at}
		sample.Set(aggregate.SMClock, aggregate.Reading{Value: 1000, Interval: tick})
		a.Add(&sample)
		var entries []aggregate.PowerEntry
		for ; at%time.Second == 0 && ringAt <= at; ringAt += spacing {
			entries = append(entries, aggregate.PowerEntry{At: ringAt, Watts: 100})
		}
		a.AddPower(entries)
	}
	if totals := a.RunTotals(); totals.Power.Over != totals.Observed {
		t.Errorf("%s of power in %s observed", totals.Power.Over, totals.Observed)
	}
}
