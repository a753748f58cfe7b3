package aggregate

import (
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// The generator fills every field, so one that is added and not packed fails here.
func TestPackingASecondLosesNothing(t *testing.T) {
	lengths := rapid.Map(rapid.Int64Min(0), func(n int64) time.Duration { return time.Duration(n).Truncate(time.Duration(n%2) * time.Millisecond) })
	totals := rapid.MakeCustom[Totals](rapid.MakeConfig{Types: map[reflect.Type]*rapid.Generator[any]{reflect.TypeFor[time.Duration](): lengths.AsAny()}})
	rapid.Check(t, func(t *rapid.T) {
		bounds := func(label string) Range {
			if r := rapid.Make[Range]().Draw(t, label); r.Valid {
				return r
			}
			return Range{}
		}
		want := second{
			totals: totals.Draw(t, "totals"), swing: rapid.Float64().Draw(t, "swing"), latePower: bounds("late"),
			extremes: Extremes{bounds("clock"), bounds("busy clock"), bounds("power"), bounds("temperature"), bounds("limit")},
			clock:    weights{{3, 1000}}, power: weights{{1200, 20}, {7, 980}},
		}
		writer := packer{}
		writer.summary(&want)
		writer.distributions(&want)

		got := second{totals: Totals{Observed: 1}, latePower: Range{Max: 1, Valid: true}, clock: make(weights, 5)}
		reader := packer{data: writer.data, reading: true}
		reader.summary(&got)
		reader.distributions(&got)
		if !reflect.DeepEqual(got, want) || reader.next != len(reader.data) {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	})
}
