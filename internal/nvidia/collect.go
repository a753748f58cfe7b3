package nvidia

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// slowState is what Collect keeps from one round to the next.
type slowState struct {
	board           boardState
	health          healthState
	gpm             gpmSupport
	pcie            pcieTraffic
	instances       []instance
	activity        activityState
	processesReadAt time.Time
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
		c.health(&state.health)
	case gpu.GroupLinks:
		c.pcieLink()
		c.optional(func() { c.pcieBytes(&state.gpm, &state.pcie) }, gpu.PCIeBytes)
		c.optional(c.nvlink, gpu.NVLinks)
	case gpu.GroupMIG:
		state.instances = c.mig(state.instances)
	case gpu.GroupActivity:
		if c.hasGPM(&state.gpm) {
			c.activity(&state.activity, state.instances)
		} else {
			c.memoryUtilization() // in place of DRAM activity
		}
	case gpu.GroupWorkloads:
		c.workloads(&state.processesReadAt)
	}
	c.withholdUnderMIG(group)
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
	c.optional(func() {
		// All ones is the driver's "not available".
		if value, ok := get(&c.attempt, symbol, call); ok && value != ^T(0) && float64(value) != math.MaxUint32 {
			c.Add(reading, float64(value)/perUnit)
		}
	}, reading)
}

func (c *collection) has(key gpu.Key) bool {
	return slices.ContainsFunc(c.Measures, func(m gpu.Measure) bool { return m.Key == key })
}

// try says which reading a failure is about, so that it is not taken for one of the others.
// It reports whether read was denied the reading.
func (c *collection) try(read func(), key gpu.Key) (denied bool) {
	before := c.attempt
	read()
	switch {
	case c.has(key):
	case c.failures > before.failures:
		c.AddLabelled(key.Reading, key.Label, math.NaN())
	case c.corruptInfoROM > before.corruptInfoROM && key.Reading.Info().Title != "":
		c.Withheld = append(c.Withheld, key.Reading)
	default:
		return c.denials > before.denials
	}
	return false
}

// optional is for a reading that not every process may have. If it is denied, the outputs say so.
func (c *collection) optional(read func(), reading gpu.Reading) {
	info, key := reading.Info(), gpu.Key{Reading: reading}
	if len(info.Values) > 0 {
		key.Label = info.Values[0]
	}
	if c.try(read, key) && info.Title != "" {
		c.Withheld = append(c.Withheld, reading)
	}
}

// essential is for a reading that any process with the GPU's devices may have, except under MIG. A denial is a failure.
func (c *collection) essential(read func(), key gpu.Key) {
	if !c.try(read, key) {
		return
	}
	if enabled, _ := c.migEnabled(); enabled {
		c.Withheld = append(c.Withheld, key.Reading)
		return
	}
	c.AddLabelled(key.Reading, key.Label, math.NaN())
	c.fail(check("reading the "+key.Reading.Info().Title, nvml.ERROR_NO_PERMISSION))
}

// withholdUnderMIG names the group's readings that are missing because MIG is on.
func (c *collection) withholdUnderMIG(group gpu.Group) {
	underMIG := sync.OnceValue(func() bool {
		enabled, _ := c.migEnabled()
		return enabled
	})
	for reading := range gpu.NumReadings {
		given := func(m gpu.Measure) bool { return m.Reading == reading }
		if info := reading.Info(); info.NotUnderMIG && info.Group == group && !slices.ContainsFunc(c.Measures, given) && underMIG() {
			c.Withheld = append(c.Withheld, reading)
		}
	}
}

// expect fails the collection if one of the keys that the card gave earlier is
// missing. It returns the keys to expect next time.
func (c *collection) expect(given []gpu.Key) []gpu.Key {
	for _, key := range given {
		withheld := slices.ContainsFunc(c.Withheld, func(r gpu.Reading) bool { return r.Info().Title == key.Reading.Info().Title })
		if c.err == nil && !c.has(key) && !withheld {
			c.fail(noLongerReported(key.Reading.Info().Title))
		}
	}
	for _, m := range c.Measures {
		if m.Reading.Info().Title != "" && !math.IsNaN(m.Value) && !slices.Contains(given, m.Key) {
			given = append(given, m.Key)
		}
	}
	return given
}
