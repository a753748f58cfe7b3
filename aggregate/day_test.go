package aggregate_test

import (
	"math"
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

func foldSamples(config aggregate.Config, samples []aggregate.Sample) *aggregate.Aggregator {
	config.ReferenceMHz = 2000
	a := aggregate.New(config)
	for i := range samples {
		a.Add(&samples[i])
	}
	return a
}

// A run that is limited to a time, and that time of a whole run, are two ways to the same sums.
func TestAPartOfTheLastDayIsExactToTheMinute(t *testing.T) {
	t.Parallel()
	samples := noisyRun(30 * time.Hour)
	now, whole := samples[len(samples)-1].At, foldSamples(aggregate.Config{}, samples)
	dice := rand.New(rand.NewPCG(1, 2))
	for range 30 {
		from := now.Truncate(time.Minute) - time.Duration(6+dice.IntN(24*60-7))*time.Minute
		until := from + time.Duration(1+dice.IntN(int((now-from)/time.Minute)))*time.Minute
		got, want := whole.Between(from, until, now), foldSamples(aggregate.Config{From: from, Until: until, NoWindow: true}, samples).Snapshot(until, 0).Run
		g, w := &got.Totals, &want.Totals
		if !got.ByMinute || g.Observed != w.Observed || g.Throttled != w.Throttled || g.Power.Over != w.Power.Over ||
			math.Abs(g.Power.Sum-w.Power.Sum) > 1e-5*w.Power.Sum || math.Abs(g.ClockLost[aggregate.Thermal]-w.ClockLost[aggregate.Thermal]) > 0.01 {
			t.Fatalf("from %s to %s:\n got %+v\nwant %+v", from, until, *g, *w)
		}
		var charted time.Duration
		for _, point := range whole.TimelineOf(&got) {
			charted += point.Observed
		}
		if charted != g.Observed {
			t.Fatalf("from %s to %s: the timeline has %s of %s", from, until, charted, g.Observed)
		}
	}
	if old := whole.Between(time.Hour, 2*time.Hour, now); old.Totals.Observed != 0 {
		t.Errorf("%s are still kept of a time 28 hours ago", old.Totals.Observed)
	}
}

func TestStretchesAddUpToTheRun(t *testing.T) {
	t.Parallel()
	a := aggregate.New(aggregate.Config{ReferenceMHz: 2000})
	var sum aggregate.Totals
	var end time.Duration
	a.Watch(func(s *aggregate.Stretch) {
		if s.Start < end || s.Totals.Observed > s.End-s.Start {
			t.Fatalf("after %s comes %+v", end, s)
		}
		end = s.End
		sum.Merge(&s.Totals)
	})
	for _, sample := range noisyRun(time.Hour) {
		a.Add(&sample)
	}
	if sum.Merge(new(a.OpenStretch().Totals)); sum != a.RunTotals() {
		t.Errorf("the stretches have %+v, and the run %+v", sum, a.RunTotals())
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
