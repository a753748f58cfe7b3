package diagnosis

import (
	"math"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// Gauge is a slow reading that the diagnosis uses.
type Gauge uint8

// The gauges, in base units.
const (
	noGauge Gauge = iota
	MemoryCelsius
	MarginCelsius
	LimitWatts
	DefaultLimitWatts
	RequestedWatts
	MemoryHertz
	MaxMemoryHertz
	ApplicationsHertz
	FactoryHertz
	BoostHertz
	PerformanceState
	Lanes
	MaxLanes
	Generation
	MaxGeneration
	LinksUp
	LinksDown
	MIGEnabled
	MemoryBytes
	TotalBytes
	ReservedBytes
	UncorrectedErrors
	RetiredPages
	RemapPendingFlag
	RemapFailedFlag
	RepairPendingFlag
	SRAMExceededFlag
	UnrepairableFlag
	InfoROMFlag
	UnlicensedFlag
	FabricUnhealthyFlag
	FabricState
	RecoveryAction

	// The Judge sets these four to the errors of the last minute, while they come too fast.
	CorrectedErrors
	PCIeReplays
	NVLinkReplays
	NVLinkCRCErrors

	numGauges
)

var gaugeOf = [gpu.NumReadings]Gauge{
	gpu.MemoryTemperature:        MemoryCelsius,
	gpu.ThermalMargin:            MarginCelsius,
	gpu.PowerLimit:               LimitWatts,
	gpu.PowerDefaultLimit:        DefaultLimitWatts,
	gpu.PowerRequestedLimit:      RequestedWatts,
	gpu.MemoryClock:              MemoryHertz,
	gpu.MemoryMaxClock:           MaxMemoryHertz,
	gpu.ApplicationsClock:        ApplicationsHertz,
	gpu.DefaultApplicationsClock: FactoryHertz,
	gpu.CustomerBoostClock:       BoostHertz,
	gpu.PerformanceState:         PerformanceState,
	gpu.PCIeWidth:                Lanes,
	gpu.PCIeMaxWidth:             MaxLanes,
	gpu.PCIeGeneration:           Generation,
	gpu.PCIeMaxGeneration:        MaxGeneration,
	gpu.NVLinks:                  LinksUp,
	gpu.MIGEnabled:               MIGEnabled,
	gpu.MemoryUsed:               MemoryBytes,
	gpu.MemoryTotal:              TotalBytes,
	gpu.MemoryReserved:           ReservedBytes,
	gpu.ECCErrors:                UncorrectedErrors,
	gpu.RetiredPages:             RetiredPages,
	gpu.RowRemapPending:          RemapPendingFlag,
	gpu.RowRemapFailed:           RemapFailedFlag,
	gpu.RepairPending:            RepairPendingFlag,
	gpu.SRAMThresholdExceeded:    SRAMExceededFlag,
	gpu.MemoryUnrepairable:       UnrepairableFlag,
	gpu.InfoROMCorrupt:           InfoROMFlag,
	gpu.VGPUUnlicensed:           UnlicensedFlag,
	gpu.FabricUnhealthy:          FabricUnhealthyFlag,
	gpu.FabricState:              FabricState,
	gpu.RecoveryAction:           RecoveryAction,
}

// Gauges has the value of each gauge. One that is not known is NaN, so
// every comparison with it is false, and it can show no symptom.
type Gauges [numGauges]float64

// Clear makes every gauge unknown.
func (g *Gauges) Clear() {
	for gauge := range g {
		g[gauge] = math.NaN()
	}
}

// Set takes a reading, and ignores one that the diagnosis does not use.
func (g *Gauges) Set(key gpu.Key, value float64) {
	switch {
	case key.Reading == gpu.NVLinks && key.Label == "down":
		g[LinksDown] = value
	case key.Reading == gpu.ECCErrors && key.Label != gpu.Uncorrectable:
	default:
		g[gaugeOf[key.Reading]] = value
	}
}

// Known tells whether the gauge has a value.
func (g *Gauges) Known(gauge Gauge) bool { return !math.IsNaN(g[gauge]) }

// firstKnown returns the value of one gauge, or else of another.
func (g *Gauges) firstKnown(first, second Gauge) float64 {
	if g.Known(first) {
		return g[first]
	}
	return g[second]
}

// limit is the power limit in force, or else the default one.
func (g *Gauges) limit() float64 { return g.firstKnown(LimitWatts, DefaultLimitWatts) }
