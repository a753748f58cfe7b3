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
	// integrationStep is how finely it sums its counters.
	integrationStep = 5 * time.Millisecond
)

func (d *device) pageTime() time.Duration { return d.clock.Now().Truncate(pageRefresh) }

func (d *device) Call(aggregate.Signal) string { return "simulated" }

func (d *device) Read(signal aggregate.Signal) (aggregate.Reading, error) {
	m, outage := d.at(d.pageTime()), outageAt(d.index, d.clock.Now())
	switch {
	case outage != nil:
		return aggregate.Reading{}, outage
	case signal == aggregate.SMClock:
		return aggregate.Reading{Value: 15 * math.Round(m.mhz/15)}, nil
	case signal == aggregate.Reasons:
		return aggregate.Reading{Mask: m.reasons}, nil
	case signal == aggregate.Power:
		d.polled.sumUntil(d, d.pageTime())
		return aggregate.Reading{Value: m.reportedWatts()}, nil
	case signal == aggregate.Temperature:
		return aggregate.Reading{Value: math.Round(m.celsius)}, nil
	case d.index == idle:
		return aggregate.Reading{}, fmt.Errorf("%w under MIG", gpu.ErrUnsupported)
	case m.smActive > 0:
		return aggregate.Reading{Value: 100}, nil
	default:
		return aggregate.Reading{}, nil
	}
}

func (m moment) reportedWatts() float64 { return math.Round(m.watts*100) / 100 }

func (d *device) ThrottleCounters() (counters aggregate.ThrottleCounters) {
	for _, reason := range countedReasons() {
		counters.Set(reason, d.polled.reasonTime[reason])
	}
	return counters
}

func (d *device) PowerRing() ([]aggregate.PowerEntry, error) {
	origin, newest := time.Duration(d.clock.Origin().UnixNano()), d.clock.Now().Truncate(ringSpacing)
	entries := make([]aggregate.PowerEntry, 0, ringEntries)
	for at := max(newest-(ringEntries-1)*ringSpacing, ringSpacing); at <= newest; at += ringSpacing {
		entries = append(entries, aggregate.PowerEntry{At: origin + at, Watts: d.at(at - ringSpacing/2).reportedWatts()})
	}
	return entries, nil
}

func countedReasons() [5]aggregate.Reason {
	return [...]aggregate.Reason{
		aggregate.ReasonSWPowerCap, aggregate.ReasonSyncBoost,
		aggregate.ReasonSWThermal, aggregate.ReasonHWThermal, aggregate.ReasonHWPowerBrake,
	}
}

// meter holds the driver's counters, and the time up to which they are summed.
type meter struct {
	until  time.Duration
	joules float64
	// worked is the time in which kernels ran, and moving that in which they moved data.
	worked, moving time.Duration
	reasonTime     [aggregate.NumReasons]time.Duration
}

func (m *meter) sumUntil(d *device, now time.Duration) {
	for ; m.until+integrationStep <= now; m.until += integrationStep {
		truth := d.at(m.until)
		m.joules += truth.watts * integrationStep.Seconds()
		if truth.smActive > 0 {
			m.worked += integrationStep
			m.moving += time.Duration(truth.useful()) * integrationStep
		}
		for _, reason := range countedReasons() {
			if truth.reasons&reason.Mask() != 0 {
				m.reasonTime[reason] += integrationStep
			}
		}
	}
}
