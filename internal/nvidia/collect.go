package nvidia

import (
	"math"
	"slices"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// slowState is what Collect keeps from one round to the next.
type slowState struct {
	board     boardState
	gpm       gpmSupport
	pcie      pcieTraffic
	instances []instance
	activity  activityState
	// given has the keys that each group has given so far, of the readings that a condition can need.
	given [gpu.NumGroups][]gpu.Key
}

// Collect implements gpu.Device.
func (d *Device) Collect(group gpu.Group) (gpu.Telemetry, error) {
	c, state := &collection{attempt: attempt{driver: d.driver}, attachment: d.attachment.Load()}, &d.slow
	switch group {
	case gpu.GroupDevice:
		c.device(&state.board)
	case gpu.GroupHealth:
		c.health()
	case gpu.GroupLinks:
		c.pcieLink()
		c.pcieBytes(&state.gpm, &state.pcie)
		c.nvlink()
	case gpu.GroupMIG:
		state.instances = c.mig(state.instances)
	case gpu.GroupActivity:
		if c.hasGPM(&state.gpm) {
			c.activity(&state.activity, state.instances)
		}
	case gpu.GroupWorkloads:
		c.workloads()
	}
	state.given[group] = c.expect(state.given[group])
	return c.Telemetry, c.err
}

// collection is one reading of a group while it is being made.
type collection struct {
	attempt
	gpu.Telemetry
	*attachment
}

// measure adds the reading if the call gives a value, divided by perUnit.
func measure[T ~int | ~int32 | ~uint32 | ~uint64](c *collection, reading gpu.Reading, perUnit float64, symbol string, call func() (T, nvml.Return)) {
	// All ones is the driver's "not available".
	if value, ok := get(&c.attempt, symbol, call); ok && value != ^T(0) && float64(value) != math.MaxUint32 {
		c.Add(reading, float64(value)/perUnit)
	}
}

// expect fails the collection if one of the keys that the card gave earlier is
// missing. It returns the keys to expect next time.
func (c *collection) expect(given []gpu.Key) []gpu.Key {
	for _, key := range given {
		if c.err != nil || slices.ContainsFunc(c.Measures, func(m gpu.Measure) bool { return m.Key == key }) {
			continue
		}
		if key.Reading == gpu.RowRemapFailed || key.Reading == gpu.RowRemapPending {
			if enabled, _ := c.migEnabled(); enabled {
				continue // the driver does not report row remapping under MIG
			}
		}
		c.fail(noLongerReported(key.Reading.Info().Title))
	}
	for _, m := range c.Measures {
		if m.Reading.Info().Title != "" && !slices.Contains(given, m.Key) {
			given = append(given, m.Key)
		}
	}
	return given
}
