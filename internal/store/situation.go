package store

import (
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// Situation is something that can be true of one second of a GPU's time. The
// store only measures how long each was true. Package diagnosis decides whether
// that is a fault.
type Situation uint8

// The situations.
const (
	Always Situation = iota
	// Idle means that no kernel ran, and Loaded that kernels ran most of the time.
	Idle
	Loaded
	// These three mean that the cause throttled the GPU for a part of the second.
	ThermalThrottling
	PowerBraking
	HardwareSlowdown
	LimitLowered
	FarOverLimit
	// CappedFarUnderLimit is steady load under the power cap, at a low draw.
	CappedFarUnderLimit
	// These two count only readings that were taken under load.
	PCIeShort
	MemoryClockLow
	NVLinksDown
	numSituations
)

// load is how hard a GPU works. Links and the memory clock slow down to save
// power unless it is loaded.
type load uint8

const (
	unknownLoad load = iota
	idle
	light
	loaded
)

func loadOf(utilizationPercent float64) load {
	switch {
	case utilizationPercent >= 100*criteria.Get().MinLoadUtilization:
		return loaded
	case utilizationPercent >= 1:
		return light
	default:
		return idle
	}
}

// presentLoad falls back on SM activity, which is never above utilisation.
func (g *GPU) presentLoad() load {
	for _, signal := range [...]aggregate.Signal{aggregate.Utilization, aggregate.SMActivity} {
		if state := g.aggregator.Signal(signal); state.Standing {
			return loadOf(state.Value)
		}
	}
	return unknownLoad
}

// tally has those of the aggregator's running totals that a second needs.
type tally struct {
	observed, busy, capped, idleBit             time.Duration
	throttled                                   [aggregate.NumThrottleCauses]time.Duration
	known                                       [aggregate.NumSignals]time.Duration
	failures                                    [aggregate.NumSignals]uint64
	clockLost                                   [aggregate.NumCauses]float64
	busySMClock, power, utilization, smActivity aggregate.Integral
}

func (g *GPU) tally() tally {
	t := g.aggregator.RunTotals()
	now := tally{
		observed: t.Observed, busy: t.Busy - t.BusyByCause[aggregate.Unknown], capped: t.BusyByCause[aggregate.PowerCap],
		idleBit: t.ByReason[aggregate.ReasonIdle], throttled: t.Throttled, known: t.Known, clockLost: t.ClockLost,
		busySMClock: t.BusySMClock, power: t.Power, utilization: t.Utilization, smActivity: t.SMActivity,
	}
	for signal := range aggregate.PolledSignals() {
		state := g.aggregator.Signal(signal)
		now.failures[signal] = state.Errors + state.Implausible
	}
	return now
}

func gain(now, before aggregate.Integral) aggregate.Integral {
	return aggregate.Integral{Sum: now.Sum - before.Sum, Over: now.Over - before.Over}
}

// second is the time between the first samples of two seconds. In a slow log it
// is the time between two rows.
type second struct {
	Period
	start time.Duration
	is    [numSituations]bool
	after tally
}

// openSecond describes the second in progress, and changes nothing.
func (g *GPU) openSecond() second {
	h := &g.history
	s := second{start: h.start, after: g.tally()}
	now, before := &s.after, &h.before
	s.Time = now.observed - before.observed
	if s.Time == 0 {
		return s
	}
	s.last = s.start + s.Time
	s.Busy, s.Capped = now.busy-before.busy, now.capped-before.capped
	for cause := range s.ClockLost {
		s.ClockLost[cause] = now.clockLost[cause] - before.clockLost[cause]
	}
	s.BusySMClock, s.Power = gain(now.busySMClock, before.busySMClock), gain(now.power, before.power)
	s.Ranges[Watts], s.Ranges[Celsius] = h.watts, h.celsius
	g.addGauges(&s.Period)
	if g.fault == nil { // or else it is part of an outage
		g.addFailures(&s, before)
	}
	g.classify(&s, before)
	return s
}

func quantityOf(key gpu.Key) (Quantity, bool) {
	switch key.Reading {
	case gpu.MemoryTemperature:
		return MemoryCelsius, true
	case gpu.ThermalMargin:
		return MarginCelsius, true
	case gpu.PowerLimit:
		return LimitWatts, true
	case gpu.PowerDefaultLimit:
		return DefaultLimitWatts, true
	case gpu.MemoryClock:
		return MemoryHertz, true
	case gpu.MemoryMaxClock:
		return MaxMemoryHertz, true
	case gpu.PCIeWidth:
		return Lanes, true
	case gpu.PCIeMaxWidth:
		return MaxLanes, true
	case gpu.PCIeGeneration:
		return Generation, true
	case gpu.PCIeMaxGeneration:
		return MaxGeneration, true
	case gpu.NVLinks:
		if key.Label == "up" {
			return LinksUp, true
		}
		return LinksDown, true
	default:
		return 0, false
	}
}

func (g *GPU) addGauges(p *Period) {
	for group := range gpu.NumGroups {
		if !g.fresh(group) {
			continue
		}
		for _, m := range g.groups[group].Measures {
			if quantity, ok := quantityOf(m.Key); ok {
				widen(&p.Ranges[quantity], m.Value, m.Value)
			}
		}
	}
}

func (g *GPU) addFailures(s *second, before *tally) {
	failing := g.failing()
	for _, reading := range g.options.watched {
		if info := reading.Info(); info.Kind == gpu.Sampled {
			// The previous value stays valid for a while after a failed read, so
			// the failures are counted as well as the time without a value.
			if count := s.after.failures[info.Signal] - before.failures[info.Signal]; failing[reading] || count > 0 {
				unknown := s.Time - (s.after.known[info.Signal] - before.known[info.Signal])
				s.failed[reading] = min(s.Time, max(unknown, time.Duration(count)*g.aggregator.Signal(info.Signal).Interval))
			}
		} else if failing[reading] {
			s.failed[reading] = s.Time
		}
	}
}

func (g *GPU) classify(s *second, before *tally) {
	c, now := criteria.Get(), &s.after
	// A quantity that is not known is zero, and each test is false for that.
	value := func(q Quantity) float64 { return s.Ranges[q].Max }
	below := func(q, most Quantity, ratio float64) bool { return s.Ranges[q].Valid && value(q) < ratio*value(most) }
	throttled := func(cause aggregate.Cause) bool { return now.throttled[cause] > before.throttled[cause] }

	utilization, known := gain(now.utilization, before.utilization).Mean()
	if !known {
		utilization, known = gain(now.smActivity, before.smActivity).Mean()
	}
	s.is[Always] = true
	s.is[Idle] = known && loadOf(utilization) == idle || now.idleBit-before.idleBit >= s.Time
	s.is[Loaded] = known && loadOf(utilization) == loaded && !s.is[Idle]

	s.is[ThermalThrottling] = throttled(aggregate.Thermal)
	s.is[PowerBraking] = throttled(aggregate.PowerBrake)
	s.is[HardwareSlowdown] = throttled(aggregate.HWSlowdown)

	watts, _ := s.Power.Mean()
	limit := value(LimitWatts)
	s.is[LimitLowered] = below(LimitWatts, DefaultLimitWatts, c.LoweredPowerLimitRatio)
	// The limit is read every few seconds, and may have been restored since.
	s.is[FarOverLimit] = limit > 0 && watts > c.PowerFaultRatio*max(limit, value(DefaultLimitWatts))
	// A bursty load keeps the cap's bit set at a low mean, but its peaks reach the limit.
	const nearLimit = 0.8
	s.is[CappedFarUnderLimit] = utilization >= 100*c.FullUtilization && s.Capped.Seconds() >= c.FullUtilization*s.Time.Seconds() &&
		watts > 0 && watts <= c.CappedBelowLimitRatio*limit && value(Watts) < nearLimit*limit

	readUnderLoad := func(group gpu.Group) bool { return s.is[Loaded] && g.groups[group].load == loaded }
	s.is[PCIeShort] = readUnderLoad(gpu.GroupLinks) && (below(Lanes, MaxLanes, 1) || below(Generation, MaxGeneration, 1))
	s.is[MemoryClockLow] = readUnderLoad(gpu.GroupDevice) && value(MemoryHertz) > 0 && below(MemoryHertz, MaxMemoryHertz, c.LowMemoryClockRatio)
	s.is[NVLinksDown] = value(LinksDown) > 0
}
