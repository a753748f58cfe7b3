package nvidia

import (
	"math"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

const (
	// limitLifetime is how long a learnt limit is used before it is checked again.
	limitLifetime = 3 * time.Minute
	// smallMargin is the margin, in degrees, at which the driver is always asked.
	// Alerts depend on a small margin, so it must not be an estimate.
	smallMargin = 10
)

// thermalLimit is the maximum operating temperature, learnt as the sum of the
// margin and the temperature. Asking for the margin takes over a millisecond,
// while the temperature takes microseconds.
//
// The temperature can be 100 ms older than the margin, which is 10 °C under a
// bursty load. So a limit is only trusted once two rounds in a row agree on it.
type thermalLimit struct {
	celsius      float64
	trustedUntil time.Time
}

func (l *thermalLimit) learn(celsius float64) {
	agreed := celsius == l.celsius
	*l = thermalLimit{celsius: celsius}
	if agreed {
		l.trustedUntil = time.Now().Add(limitLifetime)
	}
}

// thermalMargin adds the degrees left to the maximum operating temperature.
func (c *collection) thermalMargin(limit *thermalLimit) {
	temperature := c.temperature()
	margin := limit.celsius - temperature
	if trusted := time.Now().Before(limit.trustedUntil); !trusted || !(margin > smallMargin) {
		margin = c.askMargin(temperature)
		limit.learn(margin + temperature)
	}
	if !math.IsNaN(margin) {
		c.Add(gpu.ThermalMargin, margin)
	}
}

// temperature returns NaN if there is no plausible reading.
func (c *collection) temperature() float64 {
	for _, r := range temperatureReaders() {
		reading, ok := get(&c.attempt, r.symbol, func() (aggregate.Reading, nvml.Return) { return r.read(c.handle) })
		if ok && aggregate.Temperature.Plausible(reading) {
			return reading.Value
		}
	}
	return math.NaN()
}

// askMargin returns NaN if the driver gives no margin. Since Ada, cards count
// down to their thresholds, and give this threshold as a margin too (usually 0).
// Older cards give the threshold in absolute degrees.
func (c *collection) askMargin(temperature float64) float64 {
	maxOperating := field{id: nvml.FI_DEV_TEMPERATURE_GPU_MAX_TLIMIT}
	threshold, relative := c.fields(c.handle, maxOperating)[maxOperating]
	margin := func() float64 {
		if m, ok := get(&c.attempt, "nvmlDeviceGetMarginTemperature", c.handle.GetMarginTemperature); ok {
			return float64(m.MarginTemperature) - threshold
		}
		return math.NaN()
	}
	if relative {
		if degrees := margin(); !math.IsNaN(degrees) {
			return degrees
		}
	}

	limit, ok := get(&c.attempt, "nvmlDeviceGetTemperatureThreshold", func() (uint32, nvml.Return) {
		return c.handle.GetTemperatureThreshold(nvml.TEMPERATURE_THRESHOLD_GPU_MAX)
	})
	// A small number is a margin that came through the old call.
	const lowestThreshold = 50
	switch {
	case ok && limit >= lowestThreshold && limit <= 150:
		return float64(limit) - temperature
	case relative:
		return math.NaN()
	default:
		return margin()
	}
}
