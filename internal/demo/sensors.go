package demo

import (
	"fmt"
	"math"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// The simulated driver shows the truth as driver 580 does on an H100.
const (
	pageRefresh = 100 * time.Millisecond
	ringSpacing = 20 * time.Millisecond
	ringEntries = 119
	// integrationStep is how finely the driver sums its counters.
	integrationStep = 5 * time.Millisecond
)

// pageTime is when the driver last refreshed the page from which it answers for the signals.
func (d *device) pageTime() time.Duration { return d.clock.Now().Truncate(pageRefresh) }

func (d *device) Call(aggregate.Signal) string { return "simulated" }

func (d *device) Read(signal aggregate.Signal) (aggregate.Reading, error) {
	if err := outageAt(d.index, d.clock.Now()); err != nil {
		return aggregate.Reading{}, err
	}
	page := d.truthAt(d.pageTime())
	switch signal {
	case aggregate.SMClock:
		const stepMHz = 15
		return aggregate.Reading{Value: stepMHz * math.Round(page.mhz/stepMHz)}, nil
	case aggregate.Reasons:
		return aggregate.Reading{Mask: page.reasons}, nil
	case aggregate.Power:
		d.readCounters.advance(d, d.pageTime()) // the throttle counters come with power
		return aggregate.Reading{Value: page.reportedWatts()}, nil
	case aggregate.Temperature:
		return aggregate.Reading{Value: math.Round(page.celsius)}, nil
	default:
		return d.utilization(page)
	}
}

func (d *device) utilization(page truth) (aggregate.Reading, error) {
	if d.underMIG() {
		return aggregate.Reading{}, fmt.Errorf("%w under MIG", gpu.ErrUnsupported)
	}
	if page.smActive > 0 {
		return aggregate.Reading{Value: 100}, nil
	}
	return aggregate.Reading{Value: 0}, nil
}

func (t truth) reportedWatts() float64 { return math.Round(t.watts*100) / 100 }

func (d *device) ThrottleCounters() (throttle aggregate.ThrottleCounters) {
	for _, reason := range countedReasons() {
		throttle.Set(reason, d.readCounters.reasonTime[reason])
	}
	return throttle
}

// PowerRing gives each entry the power in the middle of the time that it covers.
func (d *device) PowerRing() ([]aggregate.PowerEntry, error) {
	origin := time.Duration(d.clock.Origin().UnixNano())
	newest := d.clock.Now().Truncate(ringSpacing)
	oldest := max(newest-(ringEntries-1)*ringSpacing, ringSpacing)
	entries := make([]aggregate.PowerEntry, 0, ringEntries)
	for at := oldest; at <= newest; at += ringSpacing {
		entries = append(entries, aggregate.PowerEntry{At: origin + at, Watts: d.truthAt(at - ringSpacing/2).reportedWatts()})
	}
	return entries, nil
}

// countedReasons are those for which the driver has a throttle counter.
func countedReasons() [5]aggregate.Reason {
	return [...]aggregate.Reason{
		aggregate.ReasonSWPowerCap, aggregate.ReasonSyncBoost,
		aggregate.ReasonSWThermal, aggregate.ReasonHWThermal, aggregate.ReasonHWPowerBrake,
	}
}

// counters are the driver's running totals.
type counters struct {
	// until is the time up to which they are summed.
	until  time.Duration
	joules float64
	// kernelTime is the time in which kernels ran, and movingTime is the part of it in which they moved data.
	kernelTime, movingTime time.Duration
	reasonTime             [aggregate.NumReasons]time.Duration
}

// advance sums the device's truth up to now.
func (c *counters) advance(d *device, now time.Duration) {
	for ; c.until+integrationStep <= now; c.until += integrationStep {
		state := d.truthAt(c.until)
		c.joules += state.watts * integrationStep.Seconds()
		if state.smActive > 0 {
			c.kernelTime += integrationStep
			if !state.spinning {
				c.movingTime += integrationStep
			}
		}
		for _, reason := range countedReasons() {
			if state.reasons&reason.Mask() != 0 {
				c.reasonTime[reason] += integrationStep
			}
		}
	}
}
