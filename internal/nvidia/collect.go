package nvidia

import (
	"math"
	"slices"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// collectorState is what Collect keeps from one round to the next.
type collectorState struct {
	board                    boardState
	inforom                  inforomState
	gpm                      gpmSupport
	pcie                     pcieTraffic
	instances                []instance
	activity                 activityState
	processUtilizationReadAt time.Time
	// expected has the series that each group has given so far, of the readings that a condition can need.
	expected [gpu.NumGroups][]gpu.Key
}

// Collect implements gpu.Device.
func (d *Device) Collect(group gpu.Group) (gpu.Telemetry, error) {
	attached := d.attachment.Load()
	c := &collection{driver: d.driver, attachment: attached, handle: attached.handle, calls: &attempt{driver: d.driver}}
	state := &d.collectors
	switch group {
	case gpu.GroupDevice:
		c.board(&state.board)
	case gpu.GroupHealth:
		c.health(&state.inforom)
	case gpu.GroupLinks:
		c.pcieLink()
		c.optional(gpu.PCIeBytes, func() { c.pcieBytes(&state.gpm, &state.pcie) })
		c.optional(gpu.NVLinks, c.nvlink)
	case gpu.GroupMIG:
		state.instances = c.mig(state.instances)
	case gpu.GroupActivity:
		if c.hasGPM(&state.gpm) {
			c.activity(&state.activity, state.instances)
		} else {
			c.memoryUtilization() // in place of DRAM activity
		}
	case gpu.GroupWorkloads:
		c.workloads(&state.processUtilizationReadAt)
	}
	c.withholdUnderMIG(group)
	c.failIfMissing(state.expected[group])
	state.expected[group] = c.appendExpected(state.expected[group])
	return c.result, c.calls.err
}

// collection is one round of one collector, while its readings are being gathered.
//
// A reading that has no value is in one of three states, which the outputs keep apart:
// the card lacks it (it is left out), its read failed (its value is NaN), or
// the driver keeps it from this process (it is listed as withheld).
type collection struct {
	driver     *Driver
	attachment *attachment
	handle     nvml.Device
	calls      *attempt
	result     gpu.Telemetry
}

// These convert the driver's units to base units.
func unchanged(value float64) float64   { return value }
func fromMilli(value float64) float64   { return value / 1000 }
func fromPercent(value float64) float64 { return value / 100 }
func fromMHz(value float64) float64     { return value * 1e6 }

type integer interface {
	~int | ~int32 | ~uint32 | ~uint64
}

// measure adds an optional reading that one call gives as a number.
func measure[T integer](c *collection, reading gpu.Reading, convert func(float64) float64, symbol string, call func() (T, nvml.Return)) {
	c.optional(reading, func() {
		if value, ok := get(c.calls, symbol, call); ok && !meansNotAvailable(value) {
			c.result.Add(reading, convert(float64(value)))
		}
	})
}

// meansNotAvailable reports whether all bits are set, or all 32 bits of a value that go-nvml has widened.
func meansNotAvailable[T integer](value T) bool {
	return value == ^T(0) || float64(value) == math.MaxUint32
}

// optional reads something that not every process may have. If the driver denies it, it counts as withheld.
func (c *collection) optional(reading gpu.Reading, read func()) {
	key := gpu.Key{Reading: reading}
	if values := reading.Info().Values; len(values) > 0 {
		key.Label = values[0] // the first series stands for all of them
	}
	if denied := c.readSeries(key, read); denied && neededByConditions(reading) {
		c.withhold(reading)
	}
}

// essential reads something that any process with the GPU's devices may have, except under MIG.
// If the driver denies it without MIG, the read has failed.
func (c *collection) essential(key gpu.Key, read func()) {
	if denied := c.readSeries(key, read); !denied {
		return
	}
	if enabled, _ := c.migEnabled(); enabled {
		c.withhold(key.Reading)
		return
	}
	c.markFailed(key)
	c.calls.fail(check("reading the "+key.Reading.Info().Title, nvml.ERROR_NO_PERMISSION))
}

// readSeries calls read, which should add the series. If the series is missing afterwards,
// readSeries notes why, so that a failure is blamed on this reading and not on the others
// of the group. It leaves only a denial to the caller.
func (c *collection) readSeries(key gpu.Key, read func()) (denied bool) {
	before := c.calls.misses
	read()
	after := c.calls.misses
	switch {
	case c.hasSeries(key):
		return false
	case after.failed > before.failed:
		c.markFailed(key)
		return false
	case after.corruptInfoROM > before.corruptInfoROM && neededByConditions(key.Reading):
		c.withhold(key.Reading)
		return false
	default:
		return after.denied > before.denied
	}
}

func (c *collection) markFailed(key gpu.Key) {
	c.result.AddLabelled(key.Reading, key.Label, math.NaN())
}

func (c *collection) withhold(reading gpu.Reading) {
	c.result.Withheld = append(c.result.Withheld, reading)
}

func (c *collection) hasSeries(key gpu.Key) bool {
	return slices.ContainsFunc(c.result.Measures, func(m gpu.Measure) bool { return m.Key == key })
}

// neededByConditions reports whether a condition can need the reading. Only then does its absence matter.
func neededByConditions(reading gpu.Reading) bool { return reading.Info().Title != "" }

// withholdUnderMIG lists the group's readings that are missing because MIG is on.
func (c *collection) withholdUnderMIG(group gpu.Group) {
	var missing []gpu.Reading
	for reading := range gpu.NumReadings {
		if info := reading.Info(); info.Group == group && info.NotUnderMIG && !c.result.Has(reading) {
			missing = append(missing, reading)
		}
	}
	if len(missing) == 0 {
		return
	}
	if enabled, _ := c.migEnabled(); enabled {
		c.result.Withheld = append(c.result.Withheld, missing...)
	}
}

// failIfMissing fails the collection if a series that the card gave earlier is gone for no known reason.
func (c *collection) failIfMissing(expected []gpu.Key) {
	if c.calls.err != nil {
		return
	}
	for _, key := range expected {
		title := key.Reading.Info().Title
		withheld := slices.ContainsFunc(c.result.Withheld, func(r gpu.Reading) bool { return r.Info().Title == title })
		if !c.hasSeries(key) && !withheld {
			c.calls.fail(noLongerReported(title))
			return
		}
	}
}

// appendExpected adds the series that this round has given for the first time.
func (c *collection) appendExpected(expected []gpu.Key) []gpu.Key {
	for _, measure := range c.result.Measures {
		failed := math.IsNaN(measure.Value)
		if neededByConditions(measure.Reading) && !failed && !slices.Contains(expected, measure.Key) {
			expected = append(expected, measure.Key)
		}
	}
	return expected
}

func oneIf(set bool) float64 {
	if set {
		return 1
	}
	return 0
}
