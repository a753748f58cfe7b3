package diagnosis

import (
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// Symptom is something that one second can show. Each belongs to a condition,
// and some conditions have several. It is stored by its name, and never by its number.
type Symptom uint8

// The symptoms that take time from the account.
const (
	BrakeOn Symptom = iota
	HardwareSlowdown
	Heat
	SensorTooHigh
	ClockSetting
	ClockOtherReason
	ClockUnexplained
	LimitHoldsBack
	ForeignCap
	Outage
	Stall
	Starvation
	NumCostlySymptoms
)

// The other symptoms.
const (
	DeepCap = NumCostlySymptoms + iota
	ClockSags
	LimitNotReached
	ShortPCIe
	ShortNVLinks
	SlowMemory
	NearMaxTemperature
	FastErrors
	ECCCounted
	RemapWaits
	RemapHasFailed
	RecoveryAsked
	MemoryWornOut
	RepairWaits
	FabricMissing
	FabricFailed
	NoLicence
	BadInfoROM
	XidSerious
	XidSeriousOld
	SwitchFatal
	SwitchFatalOld
	XidOther
	IdleHeat
	IdleMemory
	NumSymptoms
)

// Kind tells when a symptom counts.
type Kind uint8

// The kinds.
const (
	// A Slowdown is a problem once it has cost more than a few seconds, and until then only while it goes on.
	Slowdown Kind = iota
	// A Silence of the GPU is judged likewise, but a brief one is not worth a notice.
	Silence
	// A Steady symptom counts once it has settled.
	Steady
	// A Flag is a problem only until the driver clears it.
	Flag
	// An Event counts at once. It comes from no second, so it has no test.
	Event
	// A Passing symptom counts once it has settled, and only while it holds. It leaves no incident.
	Passing
)

// Rule describes a symptom.
type Rule struct {
	Condition Name
	Kind      Kind
	// Mild symptoms are only notices, even if their condition can be a problem.
	Mild bool
	// Lingers marks an event that leaves the GPU broken, although no reading shows that.
	Lingers bool
	// ComesUp marks what is normal for a while after a boot, a load of the driver or a return of the GPU.
	ComesUp bool
	// Keeps are the gauges that an incident keeps as its evidence.
	Keeps []Gauge

	test func(*Judge) sign
	// tolerated is the harm that each judged second forgives.
	tolerated float64
	// settle is how long the symptom must show. That is always longer than one reading of settledBy is valid.
	settle    time.Duration
	settledBy gpu.Reading
	// intermittent counts the pauses of a streak towards its length.
	intermittent bool
	// pause is the longest that does not end an incident.
	pause time.Duration
}

// Rule returns the symptom's rule, which must not be changed.
func (s Symptom) Rule() *Rule { return &symptoms[s] }

// Pause is the longest time without the symptom that does not end its incident.
func (r *Rule) Pause() time.Duration { return r.pause }

// memory is how long a streak lives without a sign.
func (r *Rule) memory() time.Duration {
	if r.Kind == Slowdown || r.Kind == Silence {
		return streakMemory
	}
	return r.pause
}

var symptoms = symptomTable()

func symptomTable() (table [NumSymptoms]Rule) {
	const (
		// A state that is true in four seconds of five is no passing one.
		mostSeconds = 0.8
		// oneReading makes a symptom wait for a second reading, and no longer.
		oneReading = time.Millisecond
		// momentary is longer than a clock is low when a load starts, and than a job that starts blocks the driver.
		momentary = 5 * time.Second
	)
	limits := criteria.Get()
	sustained := limits.SustainedSeconds.Duration()
	slowdown := func(symptom Symptom) func(*Judge) sign {
		return func(j *Judge) sign { return j.slowdownSign(symptom, table[symptom].tolerated) }
	}
	hardware := func(symptom Symptom) func(*Judge) sign {
		return func(j *Judge) sign { return j.hardwareSign(symptom, table[symptom].tolerated) }
	}
	flag := func(condition Name, gauge Gauge) Rule {
		test := func(j *Judge) sign { return j.flagSign(j.second.Gauges[gauge] > 0, gauge) }
		return Rule{Condition: condition, Kind: Flag, Keeps: []Gauge{gauge}, test: test}
	}

	table = [NumSymptoms]Rule{
		BrakeOn: {Condition: PowerBrake, test: hardware(BrakeOn), tolerated: limits.HardwareCost},
		// This flag flashes on healthy GPUs.
		HardwareSlowdown: {Condition: HWSlowdown, test: hardware(HardwareSlowdown), tolerated: limits.HardwareCost, settle: oneReading},
		Heat: {
			Condition: ThermalThrottling, Keeps: []Gauge{MemoryCelsius, MarginCelsius},
			test: hardware(Heat), tolerated: limits.ThermalCostWarning,
		},
		SensorTooHigh: {
			Condition: PowerSensorFault, Kind: Steady, Keeps: []Gauge{LimitWatts},
			test: (*Judge).sensorSign, tolerated: mostSeconds, settle: momentary,
		},
		ClockSetting: {
			Condition: ClockHeld, Keeps: []Gauge{PerformanceState},
			test: slowdown(ClockSetting), tolerated: limits.NotableLoss,
		},
		ClockOtherReason: {
			Condition: ClockHeld, Keeps: []Gauge{PerformanceState},
			test: slowdown(ClockOtherReason), tolerated: limits.NotableLoss,
		},
		ClockUnexplained: {
			Condition: ClockHeld, Keeps: []Gauge{PerformanceState},
			test: slowdown(ClockUnexplained), tolerated: 2 * limits.NotableLoss, settle: momentary,
		},
		LimitHoldsBack: {
			Condition: PowerLimitLowered, Keeps: []Gauge{LimitWatts, DefaultLimitWatts, RequestedWatts},
			test: (*Judge).limitHoldsBackSign, tolerated: limits.LoweredPowerLimitLoss,
		},
		ForeignCap: {
			Condition: CappedBelowLimit, Keeps: []Gauge{LimitWatts, DefaultLimitWatts},
			test: (*Judge).foreignCapSign, tolerated: limits.NotableLoss, settle: sustained, settledBy: gpu.PowerLimit,
		},
		Outage: {Condition: NoAnswer, Kind: Silence, test: (*Judge).outageSign, tolerated: 0.1},
		Stall: {
			Condition: Stalled, Kind: Steady,
			test: (*Judge).stallSign, tolerated: mostSeconds, settle: limits.StalledSeconds.Duration(),
		},
		Starvation: {
			Condition: Starving, Kind: Steady,
			test: (*Judge).starvationSign, tolerated: limits.StarvedGapShare, settle: limits.StarvedSeconds.Duration(),
			intermittent: true, pause: 2 * time.Minute,
		},

		DeepCap: {Condition: ClockHeld, test: (*Judge).deepCapSign, tolerated: deepCapLoss / 2, settle: sustained},
		ClockSags: {
			Condition: ClockHeld, Mild: true, Keeps: []Gauge{PerformanceState},
			test: slowdown(ClockSags), tolerated: limits.NotableLoss, settle: sustained,
		},
		LimitNotReached: {
			Condition: PowerLimitLowered, Kind: Steady, Mild: true, Keeps: []Gauge{LimitWatts, DefaultLimitWatts, RequestedWatts},
			test: (*Judge).limitNotReachedSign, tolerated: mostSeconds, settle: oneReading, settledBy: gpu.PowerLimit,
		},
		ShortPCIe: {
			Condition: PCIeDegraded, Kind: Steady, Keeps: []Gauge{Lanes, MaxLanes, Generation, MaxGeneration},
			test: (*Judge).pcieSign, tolerated: mostSeconds, settle: sustained, settledBy: gpu.PCIeWidth,
		},
		ShortNVLinks: {
			Condition: NVLinkDown, Kind: Steady, ComesUp: true, Keeps: []Gauge{LinksUp, LinksDown, FabricState},
			test: (*Judge).nvlinkSign, tolerated: mostSeconds,
		},
		SlowMemory: {
			Condition: MemoryClockLow, Kind: Steady, Keeps: []Gauge{MemoryHertz, MaxMemoryHertz},
			test: (*Judge).memoryClockSign, tolerated: mostSeconds, settle: sustained, settledBy: gpu.MemoryClock,
		},
		NearMaxTemperature: {Condition: RunningHot, Kind: Steady, test: (*Judge).runningHotSign, tolerated: mostSeconds, settle: sustained},
		FastErrors: {
			Condition: ErrorsRising, Kind: Steady, Keeps: []Gauge{CorrectedErrors, PCIeReplays, NVLinkReplays, NVLinkCRCErrors},
			test: (*Judge).errorsSign,
		},

		ECCCounted:     flag(UncorrectableECC, UncorrectedErrors),
		RemapWaits:     flag(RowRemapPending, RemapPendingFlag),
		RemapHasFailed: flag(RowRemapFailed, RemapFailedFlag),
		RecoveryAsked:  flag(RecoveryPending, RecoveryAction),
		RepairWaits:    flag(RepairPending, RepairPendingFlag),
		NoLicence:      flag(VGPUUnlicensed, UnlicensedFlag),
		BadInfoROM:     flag(InfoROMCorrupt, InfoROMFlag),
		MemoryWornOut: {
			Condition: MemoryUnrepairable, Kind: Flag, Keeps: []Gauge{SRAMExceededFlag, UnrepairableFlag, RetiredPages},
			test: (*Judge).wornOutSign,
		},
		FabricMissing: {Condition: FabricNotReady, Kind: Flag, ComesUp: true, Keeps: []Gauge{FabricState}, test: (*Judge).fabricSign},
		FabricFailed:  flag(FabricNotReady, FabricUnhealthyFlag),

		// The old ones had been in the kernel log for long when it was first read.
		XidSerious:     {Condition: SeriousXid, Kind: Event, Lingers: true},
		XidSeriousOld:  {Condition: SeriousXid, Kind: Event, Lingers: true, Mild: true},
		SwitchFatal:    {Condition: SwitchError, Kind: Event, Lingers: true},
		SwitchFatalOld: {Condition: SwitchError, Kind: Event, Lingers: true, Mild: true},
		XidOther:       {Condition: OtherXid, Kind: Event},

		// A GPU is still hot just after a job.
		IdleHeat: {Condition: HotAtIdle, Kind: Passing, test: (*Judge).idleHeatSign, settle: recentTime},
		IdleMemory: {
			Condition: MemoryInUse, Kind: Passing, Keeps: []Gauge{MemoryBytes},
			test: (*Judge).idleMemorySign, settle: limits.MemoryInUseSeconds.Duration(),
		},
	}
	table[NoLicence].ComesUp = true
	for symptom := range table {
		rule := &table[symptom]
		rule.Mild = rule.Mild || rule.Condition.Row().Severity != Problem
		if rule.pause == 0 {
			rule.pause = limits.IncidentPauseSeconds.Duration()
		}
	}
	return table
}

// SlowsWork tells that the symptom's cost is a part of StateSlowedByFault.
func (s Symptom) SlowsWork() bool { return s < Outage }

// SymptomSet has one bit for each symptom.
type SymptomSet uint64

// Add puts a symptom into the set.
func (set *SymptomSet) Add(symptom Symptom) { *set |= 1 << symptom }

// Has tells whether the symptom is in the set.
func (set SymptomSet) Has(symptom Symptom) bool { return set&(1<<symptom) != 0 }
