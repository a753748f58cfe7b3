package chart

import (
	"fmt"
	"html/template"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

// Distribution draws the share of busy time at each SM clock, with a line at
// the reference clock unless that is zero. It is empty if no busy time is known.
func Distribution(busyByClock []time.Duration, clock aggregate.Range, referenceMHz float64) template.HTML {
	var total float64
	for _, busy := range busyByClock {
		total += busy.Seconds()
	}
	if total == 0 {
		return ""
	}
	d := &drawing{
		x: valueAxis(0, max(referenceMHz, clock.Max)+3*aggregate.ClockBinMHz, 5, ""),
		y: valueAxis(0, 108*slices.Max(busyByClock).Seconds()/total, 4, "%"),
	}
	d.grid()
	var bars []step
	for bin, busy := range busyByClock {
		if low := float64(bin * aggregate.ClockBinMHz); busy > 0 {
			bars = append(bars, d.step(low+4, low+aggregate.ClockBinMHz-4, 0, 100*busy.Seconds()/total))
		}
	}
	d.band("range only", bars)
	if referenceMHz > 0 {
		d.add(fmt.Sprintf(`<path class="level" d="M%d 0v%d"/>`, d.step(referenceMHz, referenceMHz, 0, 0).left, gridHeight))
	}
	d.xLabels()
	return d.svg()
}
