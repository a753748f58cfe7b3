package nvidia

import (
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// costlyPeriod is a little under 30 s, so that every sixth round is due.
const costlyPeriod = 28 * time.Second

// boardState is what the device group keeps between rounds.
type boardState struct {
	costlyDue    time.Time
	maxMemoryMHz uint32
	limit        thermalLimit
}

func (c *collection) device(state *boardState) {
	if now := time.Now(); !now.Before(state.costlyDue) {
		// This comes first in the round, so an error can only be its own.
		c.costlyCounters()
		if c.err == nil {
			state.costlyDue = now.Add(costlyPeriod)
		}
	}

	h := c.handle
	c.optional(c.memoryInUse, gpu.MemoryUsed)
	measure(c, gpu.PowerLimit, 1000, "nvmlDeviceGetEnforcedPowerLimit", h.GetEnforcedPowerLimit)
	measure(c, gpu.PowerDefaultLimit, 1000, "nvmlDeviceGetPowerManagementDefaultLimit", h.GetPowerManagementDefaultLimit)
	measure(c, gpu.PowerMaxLimit, 1000, "nvmlDeviceGetPowerManagementLimitConstraints", func() (uint32, nvml.Return) {
		_, most, ret := h.GetPowerManagementLimitConstraints()
		return most, ret
	})
	measure(c, gpu.PowerRequestedLimit, 1000, "nvmlDeviceGetPowerManagementLimit", h.GetPowerManagementLimit)
	measure(c, gpu.ApplicationsClock, 1e-6, "nvmlDeviceGetApplicationsClock", func() (uint32, nvml.Return) { return h.GetApplicationsClock(nvml.CLOCK_GRAPHICS) })
	measure(c, gpu.DefaultApplicationsClock, 1e-6, "nvmlDeviceGetDefaultApplicationsClock", func() (uint32, nvml.Return) {
		return h.GetDefaultApplicationsClock(nvml.CLOCK_GRAPHICS)
	})
	measure(c, gpu.CustomerBoostClock, 1e-6, "nvmlDeviceGetMaxCustomerBoostClock", func() (uint32, nvml.Return) {
		return h.GetMaxCustomerBoostClock(nvml.CLOCK_GRAPHICS)
	})
	measure(c, gpu.PerformanceState, 1, "nvmlDeviceGetPerformanceState", h.GetPerformanceState)
	measure(c, gpu.FanSpeed, 100, "nvmlDeviceGetFanSpeed", h.GetFanSpeed)
	c.optional(func() { c.memoryClocks(state) }, gpu.MemoryClock)
	c.engines()
	c.throttleTime(c.driver.currentVersion().throttleCounters()...)

	c.optional(c.memoryTemperature, gpu.MemoryTemperature)
	c.optional(func() { c.thermalMargin(&state.limit) }, gpu.ThermalMargin)
}

func (c *collection) memoryInUse() {
	if m, ok := c.memory(c.handle); ok {
		c.Add(gpu.MemoryUsed, m.used)
		c.Add(gpu.MemoryTotal, m.total)
		if m.hasReserved {
			c.Add(gpu.MemoryReserved, m.reserved)
		}
	}
}

func (c *collection) memoryTemperature() {
	wanted := field{id: nvml.FI_DEV_MEMORY_TEMP}
	if celsius, ok := c.fields(c.handle, wanted)[wanted]; ok {
		c.Add(gpu.MemoryTemperature, celsius)
	}
}

// costlyCounters reads the counters that take milliseconds of CPU in the driver.
func (c *collection) costlyCounters() {
	measure(c, gpu.Energy, 1000, "nvmlDeviceGetTotalEnergyConsumption", c.handle.GetTotalEnergyConsumption)
	if _, ok := c.driver.currentVersion().slowdownFields(); !ok {
		// The thermal policy's counter is the nearest that older drivers have.
		c.throttleTime(counterField{nvml.FI_DEV_PERF_POLICY_THERMAL, aggregate.ReasonSWThermal})
	}
}

func (c *collection) throttleTime(counters ...counterField) {
	wanted := make([]field, len(counters))
	for i, counter := range counters {
		wanted[i] = field{id: counter.id}
	}
	values := c.fields(c.handle, wanted...)
	for i, counter := range counters {
		if nanoseconds, ok := values[wanted[i]]; ok {
			c.AddLabelled(gpu.ClockEventTime, counter.reason.String(), nanoseconds/1e9)
		}
	}
}

func (c *collection) memoryClocks(state *boardState) {
	current := func() (uint32, nvml.Return) { return c.handle.GetClockInfo(nvml.CLOCK_MEM) }
	if mhz, ok := get(&c.attempt, "nvmlDeviceGetClockInfo", current); ok {
		c.Add(gpu.MemoryClock, float64(mhz)*1e6)
	}
	if state.maxMemoryMHz == 0 {
		state.maxMemoryMHz, _ = get(&c.attempt, "nvmlDeviceGetMaxClockInfo", func() (uint32, nvml.Return) {
			return c.handle.GetMaxClockInfo(nvml.CLOCK_MEM)
		})
	}
	if state.maxMemoryMHz != 0 {
		c.Add(gpu.MemoryMaxClock, float64(state.maxMemoryMHz)*1e6)
	}
}

func (c *collection) memoryUtilization() {
	measure(c, gpu.MemoryUtilization, 100, "nvmlDeviceGetUtilizationRates", func() (uint32, nvml.Return) {
		rates, ret := c.handle.GetUtilizationRates()
		return rates.Memory, ret
	})
}

// engines reads how busy the memory interface and the video engines are.
func (c *collection) engines() {
	c.memoryUtilization()
	withoutPeriod := func(call func() (percent, period uint32, ret nvml.Return)) func() (uint32, nvml.Return) {
		return func() (uint32, nvml.Return) {
			percent, _, ret := call()
			return percent, ret
		}
	}
	measure(c, gpu.EncoderUtilization, 100, "nvmlDeviceGetEncoderUtilization", withoutPeriod(c.handle.GetEncoderUtilization))
	measure(c, gpu.DecoderUtilization, 100, "nvmlDeviceGetDecoderUtilization", withoutPeriod(c.handle.GetDecoderUtilization))
}

// memoryBytes is the memory of a GPU or a MIG instance.
type memoryBytes struct {
	used, total, reserved float64
	hasReserved           bool
}

// memory prefers the newer call. Like nvidia-smi, it does not count the driver's own reserve as used.
func (c *collection) memory(handle nvml.Device) (memoryBytes, bool) {
	var bytes memoryBytes
	if m, ok := get(&c.attempt, "nvmlDeviceGetMemoryInfo_v2", handle.GetMemoryInfo_v2); ok {
		bytes = memoryBytes{used: float64(m.Used), total: float64(m.Total), reserved: float64(m.Reserved), hasReserved: m.Reserved <= m.Total}
	} else if m, ok := get(&c.attempt, "nvmlDeviceGetMemoryInfo", handle.GetMemoryInfo); ok {
		bytes = memoryBytes{used: float64(m.Used), total: float64(m.Total)}
	}
	return bytes, bytes.total > 0 && bytes.used <= bytes.total
}
