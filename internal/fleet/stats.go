package fleet

import (
	"cmp"
	"math"
	"slices"
)

// median needs at least one value.
func median(values []float64) float64 { return quantile(slices.Sorted(slices.Values(values)), 0.5) }

// quantile interpolates as PromQL's quantile does, so that the mixin's alert gets the same figures.
func quantile(sorted []float64, q float64) float64 {
	whole, weight := math.Modf(q * float64(len(sorted)-1))
	below := int(whole)
	above := min(below+1, len(sorted)-1)
	return sorted[below]*(1-weight) + sorted[above]*weight
}

// The decimal places that are reported. Further digits are noise from increase(),
// and would put equal GPUs in a random order.
const (
	ratioPlaces = 4
	unitPlaces  = 1
	hourPlaces  = 4
)

func round(value float64, places int) float64 {
	scale := math.Pow10(places)
	return math.Round(value*scale) / scale
}

// medianOf returns the median of a figure over the judged GPUs that have it.
func medianOf(gpus []*GPU, places int, figure func(*GPU) *float64) *float64 {
	var values []float64
	for _, g := range gpus {
		if value := figure(g); value != nil && g.judged() {
			values = append(values, *value)
		}
	}
	if len(values) == 0 {
		return nil
	}
	return new(round(median(values), places))
}

// highestFirst orders figures that are not negative from high to low, and then the missing ones.
func highestFirst(a, b *float64) int {
	missing := new(-1.0)
	return cmp.Compare(*cmp.Or(b, missing), *cmp.Or(a, missing))
}

func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

func count[T any](items []T, matches func(T) bool) int { return len(filter(items, matches)) }
