package verdict

import (
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// Unusual tells what stands out in a GPU's set-up. None of it is a condition, because only load can show what it costs.
type Unusual struct {
	NarrowLink   bool
	LoweredLimit bool
	LoweredClock bool
	ECCOff       bool
	// Warm is meant for a GPU without load.
	Warm bool
}

// UnusualOf looks at the latest readings. What is not known is not unusual.
func UnusualOf(node *store.Node, state *store.GPUSnapshot) Unusual {
	limits := criteria.Get()
	model := state.Card.Model
	ecc, knowsECC := state.Value(gpu.ECCEnabled)
	// A GPU that cools down after a job is judged by the lowest temperature that it reached.
	celsius := state.Span.Extremes.Temperature
	return Unusual{
		NarrowLink:   hasNarrowLink(node, state),
		LoweredLimit: isUnder(state, gpu.PowerLimit, limits.LoweredPowerLimitRatio, gpu.PowerDefaultLimit) && !model.Laptop,
		LoweredClock: isUnder(state, gpu.ApplicationsClock, 1, gpu.DefaultApplicationsClock),
		ECCOff:       knowsECC && ecc == 0 && model.DataCentre,
		Warm:         celsius.Valid && celsius.Min > limits.CoolCelsius && !model.Laptop,
	}
}

// hasNarrowLink ignores the generation, which falls on every idle GPU.
func hasNarrowLink(node *store.Node, state *store.GPUSnapshot) bool {
	// Desktop boards and clouds often give a sound card eight lanes. Four or fewer are a riser, or a slot for something else.
	const fewLanes = 4
	model := state.Card.Model
	lanes, known := state.Value(gpu.PCIeWidth)
	if !known || model.Integrated || model.Laptop {
		return false
	}
	peerHasMore := slices.ContainsFunc(node.GPUs, func(other store.GPUSnapshot) bool {
		itsLanes, _ := other.Value(gpu.PCIeWidth)
		return other.Model == state.Model && itsLanes > lanes
	})
	return lanes <= fewLanes || model.DataCentre && peerHasMore
}

// isUnder tells that a reading is less than that share of another.
func isUnder(state *store.GPUSnapshot, reading gpu.Reading, share float64, usual gpu.Reading) bool {
	value, known := state.Value(reading)
	usualValue, _ := state.Value(usual)
	return known && value < share*usualValue
}

// EarlierThrottling is the time that the driver has counted for a cause since it was loaded, if much of that lies
// outside the span. The power cap has none, because it is no fault, and its counter can grow without load.
func EarlierThrottling(state *store.GPUSnapshot, cause aggregate.Cause) (counted time.Duration, notable bool) {
	// Healthy GB200s show up to 7 s of thermal slowdown.
	const least = time.Minute
	reasons := map[aggregate.Cause][]aggregate.Reason{
		aggregate.Thermal:    {aggregate.ReasonSWThermal, aggregate.ReasonHWThermal},
		aggregate.PowerBrake: {aggregate.ReasonHWPowerBrake},
	}
	// The two thermal counters can run at the same time, so they are not added.
	for _, reason := range reasons[cause] {
		seconds := state.Values[gpu.Key{Reading: gpu.ClockEventTime, Label: reason.String()}]
		counted = max(counted, time.Duration(seconds*float64(time.Second)))
	}
	return counted, counted-state.Span.Totals.Throttled[cause] >= least
}
