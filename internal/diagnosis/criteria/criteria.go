// Package criteria reads mixin/diagnosis.json, the thresholds and code tables
// that the exporter and the mixin share.
package criteria

import (
	"encoding/json"
	"strings"
	"sync"
	"time"

	"github.com/gpupulse/gpupulse_exporter/mixin"
)

// Criteria is the content of the data file. It must not be changed.
type Criteria struct {
	Thresholds      `json:"thresholds"`
	Xids            []Code
	SXids           []Code
	RecoveryActions []Code
}

// Thresholds are explained in docs/conditions.md. A cost or a loss is a share of
// the reference clock.
type Thresholds struct {
	MinBusyShare, MinLoadUtilization, FullUtilization float64
	NotableLoss, MaxBaselineLoss, LaptopBaselineLoss  float64
	ThermalCostWarning, HardwareCost, SlowClockLoss   float64

	LoweredPowerLimitRatio, LoweredPowerLimitLoss, CappedShare float64
	NearLimitRatio, CappedBelowLimitLoss                       float64
	PowerFaultRatio, PowerSpikeRatio                           float64

	PeerMinBusyShare, PeerMinScore, PeerFenceDeviations, PeerMaxFence float64
	PeerMinCount                                                      int

	CoolCelsius, HotCelsius, HotMemoryCelsius, HotIdleCelsius float64

	StarvedUtilization, StarvedGapShare, FewSMsActiveShare float64
	StalledPowerRatio                                      float64
	LowMemoryClockRatio, MemoryInUseMiB, FailedReadShare   float64

	RunningHotCelsius, RunningHotMarginCelsius                          float64
	MaxRetiredPages, CorrectedErrorsPerMinute, NVLinkCRCErrorsPerMinute float64

	HardwareHoldSeconds, SustainedSeconds, EventAlertSeconds Seconds
	BriefCostSeconds, IncidentPauseSeconds, StartingSeconds  Seconds
	StalledSeconds, StarvedSeconds, MemoryInUseSeconds       Seconds
}

// Seconds is a length of time as the data file gives it.
type Seconds float64

// Duration converts s.
func (s Seconds) Duration() time.Duration { return time.Duration(float64(s) * float64(time.Second)) }

// Code describes an Xid, an SXid or a recovery action. The last has no severity.
type Code struct {
	Code                      uint64
	Severity, Action, Meaning string
	// OnlyIfFatal marks a link error that is harmless in most cases. Its severity and action need the kernel log's word.
	OnlyIfFatal bool
}

var load = sync.OnceValue(func() *Criteria {
	decoder := json.NewDecoder(strings.NewReader(mixin.Diagnosis))
	decoder.DisallowUnknownFields()
	var c Criteria
	if err := decoder.Decode(&c); err != nil {
		panic("the embedded diagnosis.json is invalid: " + err.Error())
	}
	return &c
})

// Get returns the criteria.
func Get() *Criteria { return load() }

// Xid looks up an Xid.
func (c *Criteria) Xid(code uint64) (Code, bool) { return find(c.Xids, code) }

// SXid looks up an SXid. Only those are listed whose line does not say whether it is fatal.
func (c *Criteria) SXid(code uint64) (Code, bool) { return find(c.SXids, code) }

// RecoveryAction looks up a recovery action.
func (c *Criteria) RecoveryAction(code uint64) (Code, bool) { return find(c.RecoveryActions, code) }

func find(table []Code, code uint64) (Code, bool) {
	for _, entry := range table {
		if entry.Code == code {
			return entry, true
		}
	}
	return Code{}, false
}
