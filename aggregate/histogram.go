package aggregate

import (
	"math"
	"slices"
)

const (
	// schema 6 has 64 buckets to a doubling. Each is 1.1% wide, so its middle
	// is within 0.6% of anything in it.
	schema           = 6
	bucketsPerOctave = 1 << schema

	// The native buckets of power reach from 2^minPowerExp to 2^maxPowerExp watts.
	minPowerExp  = -10
	maxPowerExp  = 12
	powerBuckets = (maxPowerExp-minPowerExp)*bucketsPerOctave + 1
)

// Histogram is a cumulative distribution in Prometheus' classic and native
// forms at once. Values are in base units: hertz, watts, °C or seconds.
type Histogram struct {
	Count uint64
	Sum   float64

	// Cumulative[i] counts the values up to and including Bounds[i].
	Bounds     []float64
	Cumulative []uint64

	// Native holds the exponential buckets of Schema that are not empty, by
	// index. Zero counts the values up to and including ZeroThreshold.
	Schema        int32
	Native        map[int]int64
	Zero          uint64
	ZeroThreshold float64
}

// histogram is the dense form, which never allocates.
type histogram struct {
	bounds []float64
	// classic is not cumulative. Its last bucket has what is above all bounds.
	classic []uint64
	// native[0] is the zero bucket, and native[i] is the bucket with the index floor+i.
	native []uint64
	floor  int
	sum    float64
	// octave has the native bounds from a half up to one.
	octave [bucketsPerOctave]float64
}

// position is where a value falls. Finding it takes two searches,
// so it is done once for a reading and kept while the reading is valid.
type position struct {
	value           float64
	classic, native uint16
}

// newHistogram resolves values between 2^minExp and 2^maxExp.
func newHistogram(minExp, maxExp int, bounds ...float64) histogram {
	h := histogram{
		bounds:  bounds,
		classic: make([]uint64, len(bounds)+1),
		native:  make([]uint64, (maxExp-minExp)*bucketsPerOctave+1),
		floor:   minExp * bucketsPerOctave,
	}
	for step := range h.octave {
		h.octave[step] = math.Exp2(float64(step)/bucketsPerOctave) / 2
	}
	return h
}

// The classic bounds are the same for every GPU so that they add up across a
// fleet, and few enough to keep a GPU under 250 series.

func newClockHistogram() histogram {
	return newHistogram(19, 33, 300e6, 450e6, 600e6, 750e6, 900e6, 1050e6, 1200e6, 1300e6, 1400e6,
		1500e6, 1600e6, 1700e6, 1800e6, 1900e6, 2000e6, 2250e6, 2500e6, 3000e6)
}

func newPowerHistogram() histogram {
	return newHistogram(minPowerExp, maxPowerExp, 25, 50, 75, 100, 150, 200, 250, 300, 350, 400, 500, 600, 700, 850, 1100, 1400)
}

func newTemperatureHistogram() histogram {
	return newHistogram(-10, 8, 30, 40, 50, 60, 70, 75, 80, 85, 90, 95)
}

func newEpisodeHistogram() histogram {
	return newHistogram(-10, 28, 0.03, 0.1, 0.3, 1, 3, 10, 60)
}

func (h *histogram) locate(value float64) position {
	classic, _ := slices.BinarySearch(h.bounds, value)
	return position{value: value, classic: uint16(classic), native: uint16(h.nativeBucket(value))}
}

// nativeBucket returns the index in h.native for a value.
func (h *histogram) nativeBucket(value float64) int {
	if value <= 0 {
		return 0
	}
	fraction, exponent := math.Frexp(value)
	step := 0
	// A search with a fixed number of steps is several times faster than a logarithm.
	for half := bucketsPerOctave / 2; half > 0; half /= 2 {
		if h.octave[step+half-1] < fraction {
			step += half
		}
	}
	if h.octave[step] < fraction {
		step++
	}
	index := (exponent-1)*bucketsPerOctave + step
	return min(max(index-h.floor, 0), len(h.native)-1)
}

func (h *histogram) add(p position, weight uint64) {
	h.classic[p.classic] += weight
	h.native[p.native] += weight
	h.sum += p.value * float64(weight)
}

func (h *histogram) snapshot() Histogram {
	out := Histogram{
		Sum:           h.sum,
		Bounds:        slices.Clone(h.bounds),
		Cumulative:    make([]uint64, len(h.bounds)),
		Schema:        schema,
		Native:        map[int]int64{},
		Zero:          h.native[0],
		ZeroThreshold: math.Ldexp(1, h.floor/bucketsPerOctave),
	}
	for i := range h.bounds {
		out.Count += h.classic[i]
		out.Cumulative[i] = out.Count
	}
	out.Count += h.classic[len(h.bounds)]
	for i, weight := range h.native {
		if i > 0 && weight > 0 {
			out.Native[h.floor+i] = int64(weight)
		}
	}
	return out
}

func (h *histogram) quantiles(weights []uint64, within Range) Quantiles {
	return Quantiles{
		P50: h.quantile(weights, 0.5, within),
		P90: h.quantile(weights, 0.9, within),
		P99: h.quantile(weights, 0.99, within),
	}
}

// quantile estimates from weights, which are laid out like h.native, and keeps
// the estimate within the exact extremes.
func (h *histogram) quantile(weights []uint64, q float64, within Range) float64 {
	var total, seen uint64
	for _, weight := range weights {
		total += weight
	}
	for i, weight := range weights {
		seen += weight
		if weight == 0 || float64(seen) < q*float64(total) {
			continue
		}
		if i == 0 {
			return within.Min
		}
		middle := math.Exp2((float64(h.floor+i) - 0.5) / bucketsPerOctave)
		return min(max(middle, within.Min), within.Max)
	}
	// The only reading has not been credited any time yet.
	return within.Max
}
