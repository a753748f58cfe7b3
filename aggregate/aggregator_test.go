package aggregate_test

import (
	"math"
	"reflect"
	"sync"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

const ms = time.Millisecond

// at is a sample of the clock and the reasons, as taken every 10 ms.
func at(t time.Duration, mhz float64, mask uint64) *aggregate.Sample {
	s := &aggregate.Sample{At: t}
	s.Set(aggregate.SMClock, aggregate.Reading{Value: mhz, Interval: 10 * ms})
	s.Set(aggregate.Reasons, aggregate.Reading{Mask: mask, Interval: 10 * ms})
	return s
}

// bursty is tick i of a GPU that is throttled for 70 ms of each second, with
// each signal at the sampler's cadence.
func bursty(i int, s *aggregate.Sample) {
	*s = aggregate.Sample{At: time.Duration(i) * 10 * ms}
	mhz, mask := 1755-15*float64(i/2%3), uint64(0)
	if i%100 >= 93 {
		mhz, mask = 435, 0x20
	}
	s.Set(aggregate.SMClock, aggregate.Reading{Value: mhz, Interval: 10 * ms})
	s.Set(aggregate.Reasons, aggregate.Reading{Mask: mask, Interval: 10 * ms})
	if i%2 == 0 {
		s.Set(aggregate.Power, aggregate.Reading{Value: 200 + float64(i*37%150), Interval: 20 * ms})
	}
	if i%5 == 0 {
		s.Set(aggregate.Temperature, aggregate.Reading{Value: 80 + float64(i%7), Interval: 50 * ms})
	}
	if i%10 == 0 {
		s.Set(aggregate.Utilization, aggregate.Reading{Value: 100, Interval: 100 * ms})
	}
}

func TestAReadingStandsForItsHoldAndNoLonger(t *testing.T) {
	for _, c := range []struct {
		next, observed time.Duration
		episodes       uint64
	}{
		{250 * ms, 250 * ms, 1},
		{251 * ms, 250 * ms, 2},
		{time.Hour, 250 * ms, 2},
	} {
		a := aggregate.New(aggregate.Config{})
		a.Add(at(0, 500, 0x20))
		a.Add(at(c.next, 500, 0x20))
		got := a.Snapshot(0, 0).Run.Totals
		if got.Observed != c.observed || got.Episodes[aggregate.Thermal] != c.episodes {
			t.Errorf("next sample at %s: observed %s in %d episodes, want %s in %d", c.next, got.Observed, got.Episodes[aggregate.Thermal], c.observed, c.episodes)
		}
	}
}

func TestAnEpisodeGoesOnUnderAHigherCause(t *testing.T) {
	a := aggregate.New(aggregate.Config{})
	for i, mask := range []uint64{0x4, 0x24, 0x4, 0} {
		a.Add(at(time.Duration(i)*100*ms, 1000, mask))
	}
	s := a.Snapshot(0, 0)
	totals := s.Run.Totals
	if totals.Episodes[aggregate.PowerCap] != 1 || totals.Throttled[aggregate.PowerCap] != 200*ms ||
		totals.LongestEpisode[aggregate.PowerCap] != 300*ms || s.PowerCapEpisodes.Sum != 0.3 {
		t.Errorf("want one episode of 300 ms that is charged 200 ms, got %+v", totals)
	}
}

func TestAPauseOfThirtySecondsIsNoGap(t *testing.T) {
	for pause, want := range map[time.Duration]uint64{29900 * ms: 1, 30 * time.Second: 0} {
		a := aggregate.New(aggregate.Config{})
		a.Add(at(0, 1755, 0))
		for idle := time.Duration(0); idle < pause; idle += 100 * ms {
			a.Add(at(100*ms+idle, 345, 0x1))
		}
		a.Add(at(100*ms+pause, 1755, 0))
		if got := a.Snapshot(0, 0).Run.Totals.IdleGaps; got != want {
			t.Errorf("a pause of %s makes %d gaps, want %d", pause, got, want)
		}
	}
}

func TestClocksAloneAreBusyOnlyIfAssumed(t *testing.T) {
	for _, assume := range []bool{false, true} {
		a := aggregate.New(aggregate.Config{ReferenceMHz: 2000, AssumeBusy: assume})
		for _, t := range []time.Duration{0, 200 * ms} {
			s := aggregate.Sample{At: t}
			s.Set(aggregate.SMClock, aggregate.Reading{Value: 1000})
			a.Add(&s)
		}
		s := a.Snapshot(0, 0)
		if lost := s.Run.Totals.ClockLost[aggregate.Unknown]; s.KnowsBusy != assume || (math.Abs(lost-0.1) < 1e-9) != assume {
			t.Errorf("AssumeBusy %t: KnowsBusy %t, lost %v", assume, s.KnowsBusy, lost)
		}
	}
}

func TestNonsenseIsCountedAndThePreviousReadingStands(t *testing.T) {
	a := aggregate.New(aggregate.Config{})
	a.Add(at(0, 1755, 0))
	a.Add(at(10*ms, 82505, ^uint64(0)))
	a.Add(at(20*ms, 1740, 0))
	s := a.Snapshot(0, 0)
	clock := s.Signals[aggregate.SMClock]
	if mean, _ := s.Run.Totals.BusySMClock.Mean(); mean != 1755 || s.Run.Extremes.SMClock.Max != 1755 ||
		clock.Implausible != 1 || clock.Changes != 1 || s.Signals[aggregate.Reasons].Implausible != 1 || s.Run.Totals.Episodes[aggregate.Thermal] != 0 {
		t.Errorf("nonsense got through: %+v", s.Run)
	}
}

func TestTheWindowForgetsAndTheRunDoesNot(t *testing.T) {
	a := aggregate.New(aggregate.Config{})
	a.Add(at(0, 345, 0))
	for now := 100 * ms; now <= 400*time.Second; now += 100 * ms {
		a.Add(at(now, 1755, 0))
		if now != 300900*ms && now != 301*time.Second && now != 400*time.Second {
			continue
		}
		s := a.Snapshot(now, time.Hour)
		if remembers := s.Window.Extremes.SMClock.Min == 345; remembers != (now < 301*time.Second) || s.Run.Extremes.SMClock.Min != 345 {
			t.Errorf("at %s the window has %v and the run %v", now, s.Window.Extremes.SMClock, s.Run.Extremes.SMClock)
		}
	}
	if s := a.Snapshot(500*time.Second, time.Minute); s.Window.Extremes.SMClock.Valid || s.Observing {
		t.Errorf("long after the last sample: window %v, observing %t", s.Window.Extremes.SMClock, s.Observing)
	}
}

func TestTimelineStaysSmallAndKeepsExtremes(t *testing.T) {
	a := aggregate.New(aggregate.Config{RunTimeline: true})
	for now := time.Duration(0); now < 3*time.Hour; now += 200 * ms {
		a.Add(at(now, 1755, 0))
		if now == time.Hour {
			a.Add(at(now+10*ms, 345, 0x20))
		}
	}
	points := a.RunTimeline()
	dips := 0
	for _, p := range points {
		if p.SMClock.Min == 345 && p.Start <= time.Hour+200*ms && time.Hour < p.Start+p.Width {
			dips++
		}
	}
	if len(points) > 640 || len(points) < 320 || dips != 1 {
		t.Errorf("%d points, of which %d show the dip", len(points), dips)
	}
}

func TestReadersAgree(t *testing.T) {
	a := aggregate.New(aggregate.Config{ReferenceMHz: referenceMHz})
	var sample aggregate.Sample
	for i := range 1000 {
		bursty(i, &sample)
		a.Add(&sample)
	}
	want := a.Snapshot(11*time.Second, 5*time.Second)
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() {
			a.Snapshot(time.Hour, time.Second)
			if got := a.Snapshot(11*time.Second, 5*time.Second); !reflect.DeepEqual(got, want) {
				t.Error("a snapshot changed what the next one sees")
			}
		})
	}
	readers.Wait()
}

func TestTheRunIsTheSameWithoutAWindow(t *testing.T) {
	with, without := aggregate.New(aggregate.Config{ReferenceMHz: referenceMHz}), aggregate.New(aggregate.Config{ReferenceMHz: referenceMHz, NoWindow: true})
	var sample aggregate.Sample
	for i := range 2000 {
		bursty(i, &sample)
		with.Add(&sample)
		without.Add(&sample)
	}
	got, want := without.Snapshot(sample.At, time.Minute), with.Snapshot(sample.At, time.Minute)
	if !reflect.DeepEqual(got.Run, want.Run) || want.Run.Totals.Observed < 19*time.Second {
		t.Errorf("got %+v, want %+v", got.Run, want.Run)
	}
}

// AllocsPerRun counts what the whole process allocates. That includes the runtime's scavenger, which now
// and then allocates to set its timer. Our own allocations are the same in every try, so one clean try rules them out.
func TestAddAllocatesNothing(t *testing.T) {
	const tries = 5
	var counts []float64
	for range tries {
		count := allocationsIn40000Samples()
		if count == 0 {
			return
		}
		counts = append(counts, count)
	}
	t.Errorf("%v allocations in 40000 samples", counts)
}

func allocationsIn40000Samples() float64 {
	a := aggregate.New(aggregate.Config{ReferenceMHz: referenceMHz, RunTimeline: true})
	var sample aggregate.Sample
	var entries [50]aggregate.PowerEntry
	i := 0
	return testing.AllocsPerRun(1, func() {
		for end := i + 40000; i < end; i++ {
			bursty(i, &sample)
			sample.Counters.Set(aggregate.ReasonSWThermal, time.Duration(i/100*7+max(i%100-93, 0))*10*ms)
			a.Add(&sample)
			entries[i%100/2] = aggregate.PowerEntry{At: sample.At, Watts: float64(200 + i%150)}
			if i%100 == 99 {
				a.AddPower(entries[:])
			}
		}
	})
}

// BenchmarkAdd includes making the sample.
func BenchmarkAdd(b *testing.B) {
	a := aggregate.New(aggregate.Config{ReferenceMHz: referenceMHz})
	var sample aggregate.Sample
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		bursty(i, &sample)
		a.Add(&sample)
	}
}
