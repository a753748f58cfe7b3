package nvidia

import (
	"math"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// In this file, a temperature or a margin that is not known is NaN, and so is any sum with it.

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

// estimateMargin returns the margin at that temperature, and whether it can stand in for the driver's answer.
func (l *thermalLimit) estimateMargin(temperature float64) (margin float64, usable bool) {
	margin = l.celsius - temperature
	return margin, time.Now().Before(l.trustedUntil) && margin > smallMargin
}

// thermalMargin adds the degrees left to the maximum operating temperature.
func (c *collection) thermalMargin(limit *thermalLimit) {
	temperature := c.temperature()
	margin, usable := limit.estimateMargin(temperature)
	if !usable {
		margin = c.askMargin(temperature)
		limit.learn(margin + temperature)
	}
	if !math.IsNaN(margin) {
		c.result.Add(gpu.ThermalMargin, margin)
	}
}

func (c *collection) temperature() float64 {
	for _, reader := range temperatureReaders() {
		reading, ok := get(c.calls, reader.symbol, func() (aggregate.Reading, nvml.Return) { return reader.read(c.handle) })
		if ok && aggregate.Temperature.Plausible(reading) {
			return reading.Value
		}
	}
	return math.NaN()
}

// askMargin asks the driver in the way that suits the card, and then in the other way.
//
// Since Ada, a card gives a margin that counts down, and gives its thresholds as
// margins too. Older cards give their thresholds in absolute degrees.
func (c *collection) askMargin(temperature float64) float64 {
	// This threshold is usually 0.
	threshold, countsDown := c.field(nvml.FI_DEV_TEMPERATURE_GPU_MAX_TLIMIT)
	if countsDown {
		if margin := c.reportedMargin(); !math.IsNaN(margin) {
			return margin - threshold
		}
		return c.absoluteLimit() - temperature
	}
	if limit := c.absoluteLimit(); !math.IsNaN(limit) {
		return limit - temperature
	}
	return c.reportedMargin()
}

func (c *collection) reportedMargin() float64 {
	answer, ok := get(c.calls, "nvmlDeviceGetMarginTemperature", c.handle.GetMarginTemperature)
	if !ok {
		return math.NaN()
	}
	return float64(answer.MarginTemperature)
}

// absoluteLimit returns the maximum operating temperature in degrees.
func (c *collection) absoluteLimit() float64 {
	// A lower number is a margin that came through this older call.
	const lowest, highest = 50, 150
	limit, ok := get(c.calls, "nvmlDeviceGetTemperatureThreshold", func() (uint32, nvml.Return) {
		return c.handle.GetTemperatureThreshold(nvml.TEMPERATURE_THRESHOLD_GPU_MAX)
	})
	if !ok || limit < lowest || limit > highest {
		return math.NaN()
	}
	return float64(limit)
}
