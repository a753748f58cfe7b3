package nvidia

import (
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// costlyPeriod is how often the costly counters are read. It is a little under 30 s, so that every sixth round is due.
const costlyPeriod = 28 * time.Second

// boardState is what the device collector keeps between rounds.
type boardState struct {
	costlyDue    time.Time
	maxMemoryMHz uint32
	limit        thermalLimit
}

// board is a round of the device collector.
func (c *collection) board(state *boardState) {
	if now := time.Now(); !now.Before(state.costlyDue) {
		// These come first in the round, so an error here can only be their own.
		c.costlyCounters()
		if c.calls.err == nil {
			state.costlyDue = now.Add(costlyPeriod)
		}
	}
	c.optional(gpu.MemoryUsed, c.memoryInUse)
	c.powerLimits()
	c.clockSettings()
	measure(c, gpu.PerformanceState, unchanged, "nvmlDeviceGetPerformanceState", c.handle.GetPerformanceState)
	measure(c, gpu.FanSpeed, fromPercent, "nvmlDeviceGetFanSpeed", c.handle.GetFanSpeed)
	c.optional(gpu.MemoryClock, func() { c.memoryClocks(state) })
	c.memoryUtilization()
	c.videoUtilization()
	c.throttleTime(c.driver.currentVersion().throttleCounters()...)
	c.optional(gpu.MemoryTemperature, c.memoryTemperature)
	c.optional(gpu.ThermalMargin, func() { c.thermalMargin(&state.limit) })
}

// costlyCounters reads the counters that take milliseconds of CPU in the driver.
func (c *collection) costlyCounters() {
	measure(c, gpu.Energy, fromMilli, "nvmlDeviceGetTotalEnergyConsumption", c.handle.GetTotalEnergyConsumption)
	if _, ok := c.driver.currentVersion().slowdownFields(); !ok {
		// Older drivers have no counter of thermal slowdown. The thermal policy's counter is the nearest to one.
		c.throttleTime(counterField{nvml.FI_DEV_PERF_POLICY_THERMAL, aggregate.ReasonSWThermal})
	}
}

func (c *collection) powerLimits() {
	measure(c, gpu.PowerLimit, fromMilli, "nvmlDeviceGetEnforcedPowerLimit", c.handle.GetEnforcedPowerLimit)
	measure(c, gpu.PowerDefaultLimit, fromMilli, "nvmlDeviceGetPowerManagementDefaultLimit", c.handle.GetPowerManagementDefaultLimit)
	measure(c, gpu.PowerMaxLimit, fromMilli, "nvmlDeviceGetPowerManagementLimitConstraints", func() (uint32, nvml.Return) {
		_, highest, ret := c.handle.GetPowerManagementLimitConstraints()
		return highest, ret
	})
	measure(c, gpu.PowerRequestedLimit, fromMilli, "nvmlDeviceGetPowerManagementLimit", c.handle.GetPowerManagementLimit)
}

func (c *collection) clockSettings() {
	measure(c, gpu.ApplicationsClock, fromMHz, "nvmlDeviceGetApplicationsClock", func() (uint32, nvml.Return) {
		return c.handle.GetApplicationsClock(nvml.CLOCK_GRAPHICS)
	})
	measure(c, gpu.DefaultApplicationsClock, fromMHz, "nvmlDeviceGetDefaultApplicationsClock", func() (uint32, nvml.Return) {
		return c.handle.GetDefaultApplicationsClock(nvml.CLOCK_GRAPHICS)
	})
	measure(c, gpu.CustomerBoostClock, fromMHz, "nvmlDeviceGetMaxCustomerBoostClock", func() (uint32, nvml.Return) {
		return c.handle.GetMaxCustomerBoostClock(nvml.CLOCK_GRAPHICS)
	})
}

func (c *collection) throttleTime(counters ...counterField) {
	wanted := make([]field, len(counters))
	for i, counter := range counters {
		wanted[i] = field{id: counter.id}
	}
	values := c.fields(wanted...)
	for i, counter := range counters {
		if nanoseconds, ok := values[wanted[i]]; ok {
			c.result.AddLabelled(gpu.ClockEventTime, counter.reason.String(), nanoseconds/1e9)
		}
	}
}

func (c *collection) videoUtilization() {
	measure(c, gpu.EncoderUtilization, fromPercent, "nvmlDeviceGetEncoderUtilization", func() (uint32, nvml.Return) {
		percent, _, ret := c.handle.GetEncoderUtilization()
		return percent, ret
	})
	measure(c, gpu.DecoderUtilization, fromPercent, "nvmlDeviceGetDecoderUtilization", func() (uint32, nvml.Return) {
		percent, _, ret := c.handle.GetDecoderUtilization()
		return percent, ret
	})
}
