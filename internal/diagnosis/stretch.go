package diagnosis

import (
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// gauge is a slow reading that an incident keeps.
type gauge uint8

const (
	noGauge gauge = iota
	memoryCelsius
	marginCelsius
	limitWatts
	defaultLimitWatts
	memoryHertz
	maxMemoryHertz
	performanceState
	lanes
	maxLanes
	generation
	maxGeneration
	linksUp
	linksDown
	migEnabled
	eccErrors
	remapPending
	remapFailed
	recoveryAction
	repairPending
	retiredPages
	sramExceeded
	unrepairable
	inforomCorrupt
	fabricState
	fabricUnhealthy
	unlicensed
	requestedWatts
	applicationsHertz
	factoryHertz
	memoryBytes
	totalBytes
	reservedBytes
	// These four are set only while such errors grow too fast.
	correctedRate
	pcieReplayRate
	nvlinkRetryRate
	nvlinkCRCRate
	numGauges
)

// gauges has a range for each. One that is not known is zero.
type gauges [numGauges]aggregate.Range

var gaugeOf = [gpu.NumReadings]gauge{
	gpu.MemoryTemperature: memoryCelsius, gpu.ThermalMargin: marginCelsius, gpu.PowerLimit: limitWatts, gpu.PowerDefaultLimit: defaultLimitWatts,
	gpu.MemoryClock: memoryHertz, gpu.MemoryMaxClock: maxMemoryHertz, gpu.PerformanceState: performanceState,
	gpu.PCIeWidth: lanes, gpu.PCIeMaxWidth: maxLanes, gpu.PCIeGeneration: generation, gpu.PCIeMaxGeneration: maxGeneration,
	gpu.NVLinks: linksUp, gpu.MIGEnabled: migEnabled,
	gpu.RowRemapPending: remapPending, gpu.RowRemapFailed: remapFailed, gpu.RecoveryAction: recoveryAction,
	gpu.RepairPending: repairPending, gpu.SRAMThresholdExceeded: sramExceeded, gpu.MemoryUnrepairable: unrepairable, gpu.InfoROMCorrupt: inforomCorrupt,
	gpu.FabricState: fabricState, gpu.FabricUnhealthy: fabricUnhealthy, gpu.VGPUUnlicensed: unlicensed,
	gpu.PowerRequestedLimit: requestedWatts, gpu.ApplicationsClock: applicationsHertz, gpu.DefaultApplicationsClock: factoryHertz,
	gpu.MemoryUsed: memoryBytes, gpu.MemoryTotal: totalBytes, gpu.MemoryReserved: reservedBytes,
}

func exactly(value float64) aggregate.Range {
	return aggregate.Range{Min: value, Max: value, Valid: true}
}

func (g *gauges) read(s *store.Stretch) {
	*g = gauges{
		eccErrors:    exactly(s.Counter(gpu.Key{Reading: gpu.ECCErrors, Label: gpu.Uncorrectable})),
		retiredPages: exactly(s.Counter(gpu.Key{Reading: gpu.RetiredPages})),
	}
	for m := range s.Gauges() {
		which := gaugeOf[m.Reading]
		if which == linksUp && m.Label != "up" {
			which = linksDown
		}
		g[which] = exactly(m.Value)
	}
}

func (g *gauges) merge(other *gauges) {
	for i := range g {
		g[i].Merge(other[i])
	}
}

// below tells whether a gauge is known, and under that share of another.
func (g *gauges) below(which, most gauge, ratio float64) bool {
	return g[which].Valid && g[which].Max < ratio*g[most].Max
}

// stretch is what a rule looks at: about one second of a GPU, and what its past has taught.
type stretch struct {
	store.Stretch
	*criteria.Criteria
	*habits
	gauges gauges
	// These are in seconds. clocked is the busy time with a reading of the clock.
	observed, busy, clocked float64
	// measured divides the stretch's own time, and losses its work lost by cause.
	measured [Down]float64
	losses   [aggregate.NumCauses]loss
}

// habits is what the stretches so far have shown of a GPU.
type habits struct {
	model                              string
	laptop, reachesMaximum, integrated bool

	watched time.Duration
	// utilization is the latest that was known, in percent.
	utilization aggregate.Range
	// usualLoss is the share of the clock that the GPU loses under load while it is free of faults.
	// Max is what that has been of late, and Min the least that it has been.
	usualLoss aggregate.Range
	// depth is the share of the clock that each cause took when it was last seen.
	depth [aggregate.NumThrottleCauses]aggregate.Range
	// seenFree tells that the GPU has been busy without the cause.
	seenFree [aggregate.NumThrottleCauses]bool
	// ever has the ranges of the whole run.
	ever gauges
	// migTime has the first and the last second in which MIG was on.
	migTime aggregate.Range
	// recentErrors has each kind's count, of which older errors weigh less.
	recentErrors [numErrorKinds]struct {
		count float64
		at    time.Duration
	}

	// idleFor is how long the GPU has been idle without a break.
	idleFor                 time.Duration
	idleCelsius             aggregate.Range
	idlePeakAt              time.Duration
	idlePeakWatts, loadPeak float64
	memoryReadAtIdle        bool

	work   work
	pauses pauses
	stall  stall
}

// idleUnder is the utilisation in percent under which no kernel is taken to have run.
const idleUnder = 1

// learn takes the stretch into the habits, and sets its tallies.
func (s *stretch) learn() {
	t := &s.Totals
	if s.model != s.Model {
		s.model, s.laptop, s.reachesMaximum, s.integrated = s.Model, isLaptop(s.Model), reachesMaximum(s.Model), isIntegrated(s.Model)
	}
	s.gauges.read(&s.Stretch)
	s.learnErrors()
	s.ever.merge(&s.gauges)
	if s.gauges[migEnabled].Max > 0 {
		s.migTime.Merge(exactly(s.End.Seconds()))
	}
	s.watched += t.Observed
	s.observed, s.busy, s.clocked = t.Observed.Seconds(), t.Busy.Seconds(), t.BusySMClock.Over.Seconds()
	load := s.LoadAt(gpu.MemoryUsed.Info().Group)
	s.memoryReadAtIdle = load.Valid && load.Max < idleUnder
	if t.Observed == 0 {
		s.measured, s.losses = [Down]float64{}, [aggregate.NumCauses]loss{}
		return
	}

	percent, known := t.Utilization.Mean()
	if !known {
		percent, known = t.SMActivity.Mean()
	}
	if known {
		s.utilization = exactly(percent)
	} else if s.gauges[migEnabled].Max > 0 {
		s.utilization = aggregate.Range{}
	}
	s.learnIdle(known && percent < idleUnder || t.Busy == 0 && t.ByReason[aggregate.ReasonIdle] >= t.Observed)
	s.learnLosses()
	s.divide()
}

func (s *stretch) learnIdle(idle bool) {
	peak := s.Extremes.Power.Max
	if !idle {
		s.idleFor, s.idleCelsius = 0, aggregate.Range{}
		if s.loaded() {
			s.loadPeak = max(s.loadPeak, peak)
		}
		return
	}
	s.idleFor += s.Totals.Observed
	s.idleCelsius.Merge(s.Extremes.Temperature)
	if peak > s.idlePeakWatts {
		s.idlePeakWatts, s.idlePeakAt = peak, s.Start
	}
}

func (s *stretch) learnLosses() {
	t := &s.Totals
	var free, lost float64
	for cause := range aggregate.NumCauses {
		known := t.ClockKnown[cause].Seconds()
		if cause >= aggregate.PowerCap {
			free, lost = free+known, lost+t.ClockLost[cause]
		}
		if cause < aggregate.NumThrottleCauses {
			s.seenFree[cause] = s.seenFree[cause] || known < throughout*s.clocked
			if known > 0 {
				s.depth[cause] = exactly(t.ClockLost[cause] / known)
			}
		}
	}
	if free > 0 && s.mayBeLoaded() {
		// It follows a change within about a minute.
		loss, weight := min(lost/free, s.forgiven(s.MaxBaselineLoss)), min(free/time.Minute.Seconds(), 1)
		if !s.usualLoss.Valid {
			s.usualLoss = exactly(loss)
		}
		s.usualLoss.Max += weight * (loss - s.usualLoss.Max)
		s.usualLoss.Min = min(s.usualLoss.Min, s.usualLoss.Max)
	}
}

// loaded tells that kernels ran most of the time. Under less load, clocks and links slow down to save power.
func (s *stretch) loaded() bool { return s.utilization.Valid && s.mayBeLoaded() }

// mayBeLoaded is also true of a busy GPU that does not tell its utilisation, unless it is in a state of rest.
func (s *stretch) mayBeLoaded() bool {
	if s.utilization.Valid {
		return s.busy > 0 && s.utilization.Max >= 100*s.MinLoadUtilization
	}
	const restingState = 8
	return s.busy > 0 && s.gauges[performanceState].Min < restingState
}

// readUnderLoad tells that the GPU is loaded, and was when the reading was taken.
func (s *stretch) readUnderLoad(reading gpu.Reading) bool {
	return s.loaded() && s.LoadAt(reading.Info().Group).Max >= 100*s.MinLoadUtilization
}

// forgiven is the loss that a healthy GPU of this kind can have, given what it is for other kinds.
func (s *stretch) forgiven(usual float64) float64 {
	return forgivenLoss(usual, s.laptop, &s.Identity, s.ReferenceMHz)
}

// glimpse tells that too little has been seen to know what the GPU usually does.
func (s *stretch) glimpse() bool { return s.Loop.Samples <= 1 || s.watched < time.Second }

// lost returns the seconds of clock that these causes took.
func (s *stretch) lost(causes ...aggregate.Cause) (seconds float64) {
	for _, cause := range causes {
		seconds += s.Totals.ClockLost[cause]
	}
	return seconds
}

// showsNoLoss is true where the reference is itself a clock that the cause held down.
func (s *stretch) showsNoLoss(cause aggregate.Cause) bool {
	return referenceSeen(&s.Identity, s.ReferenceMHz) && !s.seenFree[cause]
}

// cost returns the seconds of clock that a fault took beyond the usual loss. A
// cause is charged the whole gap to the reference, and a healthy GeForce has a gap of 11%.
func (s *stretch) cost(fault aggregate.Cause) float64 {
	t := &s.Totals
	// The driver's counter also sees between two refreshes. But it must not hide a bit that never clears.
	length, seen := t.BusyByCause[fault].Seconds(), t.ClockKnown[fault].Seconds()
	if seen >= throughout*s.observed {
		length = max(length, seen)
	}
	baseline, clock := s.usualLoss.Max, s.Extremes.BusySMClock
	if !s.usualLoss.Valid && s.glimpse() {
		baseline = s.forgiven(s.MaxBaselineLoss)
	}
	switch {
	case s.ReferenceMHz == 0 && seen > 0 && seen < throughout*s.clocked && clock.Max > 0:
		return length * (1 - clock.Min/clock.Max)
	case s.ReferenceMHz == 0 || t.Known[aggregate.SMClock] == 0:
		return length * assumedDepth
	case !s.depth[fault].Valid:
		return length * unseenDepth
	case s.showsNoLoss(fault):
		return length * max(s.depth[fault].Max, assumedDepth)
	default:
		return length * max(s.depth[fault].Max-baseline, 0)
	}
}

// held tells an episode of a second from a single sample of a slow log.
func held(longest time.Duration, loop *store.Loop) bool {
	return longest >= max(criteria.Get().HardwareHoldSeconds.Duration(), loop.Interval*3/2)
}
