package history

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
)

// addSecond adds one in which heat took that share. Any share above zero shows the symptom.
func addSecond(h *History, start time.Duration, heat float64, begins bool) {
	second := diagnosis.Second{Start: start, End: start + time.Second}
	second.Gauges.Clear()
	second.Totals.Observed = time.Second
	second.Extremes.Temperature = aggregate.Range{Min: 60, Max: 60 + 30*heat, Valid: true}
	var judged diagnosis.Judged
	judged.Account.Seconds[diagnosis.StateWorking] = 1 - heat
	judged.Account.Seconds[diagnosis.StateSlowedByFault] = heat
	judged.Account.Cost[diagnosis.Heat] = heat
	judged.Standings[diagnosis.Heat] = diagnosis.Standing{Shown: heat > 0, Open: heat > 0, Begins: begins, Grade: diagnosis.Lasting}
	h.Add(&second, &judged)
}

func TestPackedSumsComeBackAsTheyWere(t *testing.T) {
	t.Parallel()
	dice := rand.New(rand.NewPCG(1, 2))
	source := newPacker()
	kept := newSeries(time.Hour)
	var want []Sum
	for n := range time.Duration(3 * sumsPerBlock) {
		for _, field := range source.fields {
			if dice.IntN(3) == 0 {
				// No float of up to 30 bits is NaN.
				setBits(field, dice.Uint64()>>(34+dice.IntN(30)))
			}
		}
		source.sum.Start = n
		source.sum.End = n + 1
		want = append(want, source.sum)
		kept.add(&source.sum)
	}
	count := 0
	kept.each(0, time.Hour, func(got *Sum) {
		if *got != want[count] {
			t.Fatalf("sum %d is %+v, want %+v", count, *got, want[count])
		}
		count++
	})
	if count != len(want) {
		t.Errorf("%d of %d sums came back", count, len(want))
	}
}

func TestEverySpanIsTheSumOfItsSeconds(t *testing.T) {
	t.Parallel()
	const first, last = 17, 5000
	dice := rand.New(rand.NewPCG(3, 4))
	h := New(Options{})
	heat := make([]float64, last)
	for n := first; n < last; n++ {
		if n%200 < 90 {
			heat[n] = dice.Float64()
		}
		addSecond(h, time.Duration(n)*time.Second, heat[n], false)
	}
	for range 500 {
		from := time.Duration(first+dice.IntN(last-first)) * time.Second
		until := min(from+time.Duration(1+dice.IntN(900))*time.Second, last*time.Second)
		draft := h.Draft()
		span := draft.Between(from, until)
		isExact := span.Start == from && span.End == until
		isWidened := span.Start <= from && from-span.Start < time.Minute && span.End >= until && span.End-until < time.Minute
		if !isWidened || !isExact && from >= last*time.Second-aggregate.MaxWindow {
			t.Fatalf("from %s to %s gives %s to %s", from, until, span.Start, span.End)
		}

		var want, ofIncidents float64
		for _, lost := range heat[span.Start/time.Second : span.End/time.Second] {
			want += lost
		}
		record := draft.Record()
		for _, incident := range record.CutTo(&span) {
			if incident.End > span.Start && incident.Start < span.End || incident.Unlisted != nil {
				ofIncidents += incident.Lost
			}
		}
		got := span.Account.Seconds[diagnosis.StateSlowedByFault]
		if span.Totals.Observed != span.Length() || math.Abs(got-want) > 1e-3 || math.Abs(ofIncidents-want) > diagnosis.NotableCost {
			t.Fatalf("from %s to %s: %s observed, %f lost, %f in incidents, want %f", from, until, span.Totals.Observed, got, ofIncidents, want)
		}
	}
}

func TestBeyondTheLimitTheOldestIncidentsAreCounted(t *testing.T) {
	t.Parallel()
	const count = MaxIncidents + 100
	h := New(Options{OnlyRun: true})
	for n := range time.Duration(count) {
		addSecond(h, n*time.Second, 0.5, true)
	}
	draft := h.Draft()
	run := draft.Run()
	record := draft.Record()
	var incidents int
	var lost float64
	for _, incident := range record.CutTo(&run) {
		lost += incident.Lost
		incidents++
		if incident.Unlisted != nil {
			incidents += incident.Unlisted.Count - 1
		}
		if incident.End-incident.Start > time.Second || incident.SeverityAt(run.End) != diagnosis.Problem {
			t.Fatalf("%+v", incident)
		}
	}
	if len(record.Ended) != MaxIncidents || incidents != count || lost != count/2 {
		t.Errorf("%d are kept, and %d are told, which cost %f s", len(record.Ended), incidents, lost)
	}
}

func TestADraftChangesNothing(t *testing.T) {
	t.Parallel()
	h := New(Options{})
	addSecond(h, 0, 0.5, true)
	second := diagnosis.Second{Start: time.Second, End: 2 * time.Second}
	h.Draft().Add(&second, &diagnosis.Judged{})
	draft := h.Draft()
	if record := draft.Record(); draft.Run().End != time.Second || len(record.Open) != 1 || len(record.Ended) != 0 {
		t.Errorf("the run ends at %s, with %+v", draft.Run().End, record)
	}
}
