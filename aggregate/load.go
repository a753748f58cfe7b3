package aggregate

import "time"

// MaxIdleGap separates a pause in a job from the time between jobs.
const MaxIdleGap = 30 * time.Second

// load tells whether the GPU is busy.
type load uint8

const (
	loadUnknown load = iota
	loadIdle
	loadBusy
)

// idleActivityPercent absorbs the trace of SM activity that housekeeping shows.
const idleActivityPercent = 0.1

// utilizationLag is the longest that utilisation, or an averaged power, comes after the work.
const utilizationLag = 1500 * time.Millisecond

func (a *Aggregator) currentLoad() load {
	switch {
	case !a.isObserving():
		return loadUnknown
	case ReasonIdle.isIn(a.mask) && !a.idleBitStuck():
		return loadIdle
	case a.knowsUtilization():
		return busyIf(a.signals[Utilization].Value > 0)
	case a.valid.has(SMActivity):
		return busyIf(a.signals[SMActivity].Value > idleActivityPercent)
	case a.valid.has(Reasons), a.config.AssumeBusy && a.valid.has(SMClock):
		return busyIf(!a.drawsIdlePower())
	default:
		return loadUnknown
	}
}

// drawsIdlePower is for a GPU without utilisation, as under MIG or WSL, whose idle bit is often clear at rest.
// A GPU that is being slowed down may draw as little under load.
func (a *Aggregator) drawsIdlePower() bool {
	const shareOfLimit = 0.25
	isThrottled := a.cause < NumThrottleCauses
	return !isThrottled && a.valid.has(Power) && a.signals[Power].Value < shareOfLimit*a.powerLimit.Max
}

// idleBitStuck tells that kernels run although the idle bit is set, as on a GPU
// that never leaves its lowest state. Utilisation comes late, so only a reading
// from well after the bit was set can show that.
func (a *Aggregator) idleBitStuck() bool {
	const fullPercent = 90
	utilization := &a.signals[Utilization]
	return a.valid.has(Utilization) && utilization.Value >= fullPercent && utilization.At-a.idleBitSince > utilizationLag
}

// followUtilization notices a utilisation that stays at zero while the GPU draws
// the power of a heavy load, as some drivers report it.
func (a *Aggregator) followUtilization() {
	// A small card that is hot can rest at 60% of its limit.
	const heavyLoad = 0.7
	limit := max(a.powerLimit.Max, a.defaultPowerLimit)
	drawsHeavily := limit > 0 && a.valid.has(Power) && a.signals[Power].Value >= heavyLoad*limit
	utilization := &a.signals[Utilization]
	contradicted := drawsHeavily && a.valid.has(Utilization) && utilization.Value == 0
	if !contradicted {
		a.utilizationAgreedAt = a.now
	}
	a.utilizationStuck = utilization.At-a.utilizationAgreedAt > utilizationLag
}

func (a *Aggregator) knowsUtilization() bool { return a.valid.has(Utilization) && !a.utilizationStuck }

func busyIf(busy bool) load {
	if busy {
		return loadBusy
	}
	return loadIdle
}

// idleGap follows a pause from its start to its end.
type idleGap struct {
	start time.Duration
	open  bool
}

func (g *idleGap) loadChanged(now time.Duration, from, to load, totals *Totals) {
	length := now - g.start
	workResumes := g.open && to == loadBusy
	if workResumes && length > 0 && length < MaxIdleGap {
		totals.IdleGaps++
		totals.IdleGapTime += length
	}
	g.open = from == loadBusy && to == loadIdle
	g.start = now
}
