package nvidia

import (
	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// memoryBytes is the memory of a GPU or a MIG instance.
type memoryBytes struct {
	used, total, reserved float64
	hasReserved           bool
}

func (m memoryBytes) plausible() bool { return m.total > 0 && m.used <= m.total }

// memoryOf prefers the newer call, which like nvidia-smi does not count the driver's own reserve as used.
func (c *collection) memoryOf(handle nvml.Device) (memoryBytes, bool) {
	var memory memoryBytes
	if info, ok := get(c.calls, "nvmlDeviceGetMemoryInfo_v2", handle.GetMemoryInfo_v2); ok {
		memory = memoryBytes{
			used: float64(info.Used), total: float64(info.Total),
			reserved: float64(info.Reserved), hasReserved: info.Reserved <= info.Total,
		}
	} else if info, ok := get(c.calls, "nvmlDeviceGetMemoryInfo", handle.GetMemoryInfo); ok {
		memory = memoryBytes{used: float64(info.Used), total: float64(info.Total)}
	}
	return memory, memory.plausible()
}

func (c *collection) memoryInUse() {
	memory, ok := c.memoryOf(c.handle)
	if !ok {
		return
	}
	c.result.Add(gpu.MemoryUsed, memory.used)
	c.result.Add(gpu.MemoryTotal, memory.total)
	if memory.hasReserved {
		c.result.Add(gpu.MemoryReserved, memory.reserved)
	}
}

func (c *collection) memoryTemperature() {
	if celsius, ok := c.field(nvml.FI_DEV_MEMORY_TEMP); ok {
		c.result.Add(gpu.MemoryTemperature, celsius)
	}
}

// memoryClocks asks for the maximum only until the driver has given it, because the maximum never changes.
func (c *collection) memoryClocks(state *boardState) {
	readCurrent := func() (uint32, nvml.Return) { return c.handle.GetClockInfo(nvml.CLOCK_MEM) }
	if mhz, ok := get(c.calls, "nvmlDeviceGetClockInfo", readCurrent); ok {
		c.result.Add(gpu.MemoryClock, fromMHz(float64(mhz)))
	}
	if state.maxMemoryMHz == 0 {
		readMax := func() (uint32, nvml.Return) { return c.handle.GetMaxClockInfo(nvml.CLOCK_MEM) }
		state.maxMemoryMHz, _ = get(c.calls, "nvmlDeviceGetMaxClockInfo", readMax)
	}
	if state.maxMemoryMHz != 0 {
		c.result.Add(gpu.MemoryMaxClock, fromMHz(float64(state.maxMemoryMHz)))
	}
}

func (c *collection) memoryUtilization() {
	measure(c, gpu.MemoryUtilization, fromPercent, "nvmlDeviceGetUtilizationRates", func() (uint32, nvml.Return) {
		rates, ret := c.handle.GetUtilizationRates()
		return rates.Memory, ret
	})
}
