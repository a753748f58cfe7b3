package aggregate_test

import (
	"flag"
	"math"
	"os"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

// TestMain fixes the seed. -rapid.seed=0 explores.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1755"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

const (
	referenceMHz = 1755
	longestHold  = 9030 // ms
)

// drawEvents puts samples on multiples of 4 ms and makes no hold one, so that
// no reading runs out just as a sample comes. That edge has its own test.
func drawEvents(t *rapid.T) []event {
	gap := rapid.OneOf(rapid.IntRange(1, 5), rapid.IntRange(1, 100), rapid.IntRange(1, 1500))
	interval := rapid.SampledFrom([]time.Duration{10 * time.Millisecond, 90 * time.Millisecond, 1010 * time.Millisecond, 3010 * time.Millisecond})
	mask := rapid.OneOf(rapid.SampledFrom([]uint64{0, 0x1, 0x4, 0x8, 0x20, 0x48, 0x88, 0x400, 0x8000}), rapid.Uint64Range(0, 0xfff))
	value := func(limit float64) *rapid.Generator[float64] {
		usual := rapid.Float64Range(1, limit)
		return rapid.OneOf(usual, usual, usual, rapid.SampledFrom([]float64{0, 0, limit, -1, 82505, math.NaN()}))
	}
	values := [aggregate.NumSignals]*rapid.Generator[float64]{value(5000), rapid.Just(0.0), value(3000), value(150), value(100), value(100)}

	events := make([]event, rapid.IntRange(1, 60).Draw(t, "samples"))
	at := 0
	for i := range events {
		at += 4 * gap.Draw(t, "gap")
		e := event{at: at, readings: map[aggregate.Signal]aggregate.Reading{}}
		for signal := range aggregate.NumSignals {
			switch choice := rapid.IntRange(0, 15).Draw(t, "choice"); {
			case choice == 15:
				e.withdrawn = append(e.withdrawn, signal)
			case choice >= 9:
			case signal == aggregate.Reasons:
				e.readings[signal] = aggregate.Reading{Mask: mask.Draw(t, "mask"), Interval: interval.Draw(t, "interval")}
			default:
				e.readings[signal] = aggregate.Reading{Value: values[signal].Draw(t, "value"), Interval: interval.Draw(t, "interval")}
			}
		}
		events[i] = e
	}
	return events
}

func (e event) sample() *aggregate.Sample {
	// Real samples do not come on the millisecond.
	s := &aggregate.Sample{At: time.Duration(e.at)*time.Millisecond + time.Duration(e.at%997-498)*time.Microsecond}
	for signal, reading := range e.readings {
		s.Set(signal, reading)
	}
	for _, signal := range e.withdrawn {
		s.Withdraw(signal)
	}
	return s
}

func fold(events []event) *aggregate.Aggregator {
	a := aggregate.New(aggregate.Config{ReferenceMHz: referenceMHz})
	for _, e := range events {
		a.Add(e.sample())
	}
	return a
}

func TestAgreesWithKeepingEverySample(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		events := drawEvents(t)
		window := rapid.IntRange(1, 8).Draw(t, "window")
		got := fold(events).Snapshot(0, time.Duration(window)*time.Second)

		instants := unfold(events)
		run := truthFrom(instants, 0, referenceMHz)
		compare(t, "run", got.Run, run)
		compare(t, "window", got.Window, truthFrom(instants, max(0, (len(instants)-1)/1000-window)*1000, referenceMHz))

		equal(t, "histogram counts",
			[]uint64{got.Power.Count, got.BusySMClock.Count, got.ThermalEpisodes.Count, got.PowerCapEpisodes.Count},
			[]uint64{uint64(len(run.watts)), uint64(run.totals.BusySMClock.Over.Milliseconds()), run.ended[aggregate.Thermal], run.ended[aggregate.PowerCap]})
		for i, bound := range got.Power.Bounds {
			above := func(watts float64) bool { return watts > bound }
			equal(t, "power bucket", int(got.Power.Cumulative[i]), len(slices.DeleteFunc(slices.Clone(run.watts), above)))
		}
	})
}

func TestTheWorstEpisodesAreTheFaultsAndThenTheCostliest(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		events := drawEvents(t)
		got, left := fold(events).Snapshot(0, aggregate.MaxWindow), episodesIn(unfold(events), referenceMHz)
		worst := got.Run.WorstEpisodes
		equal(t, "episodes listed", len(worst), min(len(left), aggregate.MaxWorstEpisodes))
		if got.Window.Start == got.Run.Start && !slices.Equal(got.Window.WorstEpisodes, worst) {
			t.Fatalf("the window has %+v, and the run %+v", got.Window.WorstEpisodes, worst)
		}
		for _, episode := range worst {
			i := slices.IndexFunc(left, func(e aggregate.Episode) bool { return e.Cause == episode.Cause && e.Start == episode.Start })
			if i < 0 || slices.ContainsFunc(left, func(e aggregate.Episode) bool {
				isFault, otherIsFault := episode.Cause < aggregate.PowerCap, e.Cause < aggregate.PowerCap
				return otherIsFault && !isFault || otherIsFault == isFault && e.ClockLost > episode.ClockLost+1e-9
			}) {
				t.Fatalf("%+v is not the costliest of %+v", episode, left)
			}
			want := left[i]
			if math.Abs(want.ClockLost-episode.ClockLost) < 1e-9 {
				want.ClockLost = episode.ClockLost
			}
			if episode != want {
				t.Fatalf("got %+v, want %+v", episode, want)
			}
			left = slices.Delete(left, i, i+1)
		}
	})
}

func equal[T int | uint64 | time.Duration | aggregate.Extremes | []uint64 | []time.Duration](t *rapid.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s = %v, want %v", what, got, want)
	}
}

func compare(t *rapid.T, span string, summary aggregate.Summary, tr truth) {
	got, want := summary.Totals, tr.totals
	near := func(what string, got, want, share float64) {
		if !(math.Abs(got-want) <= share*want+1e-9) {
			t.Fatalf("%s: %s = %v, want %v", span, what, got, want)
		}
	}
	equal(t, span+": extremes", summary.Extremes, tr.extremes)
	equal(t, span+": observed, busy, gaps", []time.Duration{got.Observed, got.Busy, got.IdleGapTime}, []time.Duration{want.Observed, want.Busy, want.IdleGapTime})
	equal(t, span+": known", got.Known[:], want.Known[:])
	equal(t, span+": throttled", got.Throttled[:], want.Throttled[:])
	equal(t, span+": busy by cause", got.BusyByCause[:], want.BusyByCause[:])
	equal(t, span+": by reason", got.ByReason[:], want.ByReason[:])
	equal(t, span+": episodes", got.Episodes[:], want.Episodes[:])
	equal(t, span+": idle gaps", got.IdleGaps, want.IdleGaps)
	near("cycles", got.BusySMClock.Sum, want.BusySMClock.Sum, 1e-9)
	near("energy", got.Power.Sum, want.Power.Sum, 1e-9)
	near("utilisation", got.Utilization.Sum, want.Utilization.Sum, 1e-9)
	for cause := range aggregate.NumCauses {
		near("clock lost", got.ClockLost[cause], want.ClockLost[cause], 1e-9)
	}

	sorted := slices.Sorted(slices.Values(tr.watts))
	if len(sorted) == 0 {
		return
	}
	quantiles := summary.PowerQuantiles
	for q, estimate := range map[float64]float64{0.5: quantiles.P50, 0.9: quantiles.P90, 0.99: quantiles.P99} {
		near("quantile", estimate, sorted[int(math.Ceil(q*float64(len(sorted))))-1], 0.01)
		if estimate < tr.extremes.Power.Min || estimate > tr.extremes.Power.Max {
			t.Fatalf("%s: quantile %v = %v lies outside %v", span, q, estimate, tr.extremes.Power)
		}
	}
}

func sum(durations []time.Duration) (total time.Duration) {
	for _, d := range durations {
		total += d
	}
	return total
}

// counters lists all that is served as a counter.
func counters(s aggregate.Snapshot) []float64 {
	t := s.Run.Totals
	all := append([]float64{float64(t.IdleGaps), t.BusySMClock.Sum, t.Utilization.Sum, t.WorkClockLost, s.Power.Sum, s.BusySMClock.Sum}, t.ClockLost[:]...)
	for _, d := range slices.Concat([]time.Duration{t.Observed, t.Busy, t.IdleGapTime}, t.Throttled[:], t.BusyByCause[:], t.ByReason[:]) {
		all = append(all, d.Seconds())
	}
	for _, n := range slices.Concat(t.Episodes[:], s.Power.Cumulative, s.BusySMClock.Cumulative, s.Temperature.Cumulative, s.ThermalEpisodes.Cumulative) {
		all = append(all, float64(n))
	}
	return all
}

func TestEverySnapshotAddsUpAndNoCounterFalls(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := aggregate.New(aggregate.Config{ReferenceMHz: referenceMHz, RunTimeline: rapid.Bool().Draw(t, "timeline")})
		before := counters(a.Snapshot(0, time.Minute))
		for _, e := range drawEvents(t) {
			a.Add(e.sample())
			s := a.Snapshot(0, time.Minute)
			now := counters(s)
			for i := range now {
				if !(now[i] >= before[i]) {
					t.Fatalf("counter %d went from %v to %v", i, before[i], now[i])
				}
			}
			before = now

			totals := s.Run.Totals
			equal(t, "busy time by cause", sum(totals.BusyByCause[:]), totals.Busy)
			equal(t, "busy time by clock", sum(s.Run.BusyByClock), totals.BusySMClock.Over)
			if sum(totals.Throttled[:]) > totals.Observed || totals.Busy > totals.Observed {
				t.Fatalf("parts exceed the whole: %+v", totals)
			}
			for _, h := range []aggregate.Histogram{s.Power, s.BusySMClock, s.Temperature, s.ThermalEpisodes} {
				native := h.Zero
				for _, weight := range h.Native {
					native += uint64(weight)
				}
				equal(t, "native total", native, h.Count)
			}
		}

		var charted time.Duration
		for _, point := range a.RunTimeline() {
			charted += point.Observed
		}
		equal(t, "time in the timeline", charted, a.Snapshot(0, 0).Run.Totals.Observed)
	})
}
