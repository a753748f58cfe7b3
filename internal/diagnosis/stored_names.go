package diagnosis

import "slices"

// The names in this file are those in the state file. A released one must never change.

var symptomNames = [NumSymptoms]string{
	BrakeOn:            "brake_on",
	HardwareSlowdown:   "hardware_slowdown",
	Heat:               "heat",
	SensorTooHigh:      "sensor_too_high",
	ClockSetting:       "clock_setting",
	ClockOtherReason:   "clock_other_reason",
	ClockUnexplained:   "clock_unexplained",
	LimitHoldsBack:     "limit_holds_back",
	ForeignCap:         "foreign_cap",
	Outage:             "outage",
	Stall:              "stall",
	Starvation:         "starvation",
	DeepCap:            "deep_cap",
	ClockSags:          "clock_sags",
	LimitNotReached:    "limit_not_reached",
	ShortPCIe:          "short_pcie",
	ShortNVLinks:       "short_nvlinks",
	SlowMemory:         "slow_memory",
	NearMaxTemperature: "near_max_temperature",
	FastErrors:         "fast_errors",
	ECCCounted:         "ecc_counted",
	RemapWaits:         "remap_waits",
	RemapHasFailed:     "remap_has_failed",
	RecoveryAsked:      "recovery_asked",
	MemoryWornOut:      "memory_worn_out",
	RepairWaits:        "repair_waits",
	FabricMissing:      "fabric_missing",
	FabricFailed:       "fabric_failed",
	NoLicence:          "no_licence",
	BadInfoROM:         "bad_inforom",
	XidSerious:         "xid_serious",
	XidSeriousOld:      "xid_serious_old",
	SwitchFatal:        "switch_fatal",
	SwitchFatalOld:     "switch_fatal_old",
	XidOther:           "xid_other",
	IdleHeat:           "idle_heat",
	IdleMemory:         "idle_memory",
}

func (s Symptom) String() string { return symptomNames[s] }

// SymptomNamed is the reverse of Symptom.String.
func SymptomNamed(name string) (Symptom, bool) {
	n := slices.Index(symptomNames[:], name)
	return Symptom(n), n >= 0
}

var gaugeNames = [numGauges]string{
	MemoryCelsius:       "memory_celsius",
	MarginCelsius:       "margin_celsius",
	LimitWatts:          "limit_watts",
	DefaultLimitWatts:   "default_limit_watts",
	RequestedWatts:      "requested_watts",
	MemoryHertz:         "memory_hertz",
	MaxMemoryHertz:      "max_memory_hertz",
	ApplicationsHertz:   "applications_hertz",
	FactoryHertz:        "factory_hertz",
	BoostHertz:          "boost_hertz",
	PerformanceState:    "performance_state",
	Lanes:               "lanes",
	MaxLanes:            "max_lanes",
	Generation:          "generation",
	MaxGeneration:       "max_generation",
	LinksUp:             "links_up",
	LinksDown:           "links_down",
	MIGEnabled:          "mig_enabled",
	MemoryBytes:         "memory_bytes",
	TotalBytes:          "total_bytes",
	ReservedBytes:       "reserved_bytes",
	UncorrectedErrors:   "uncorrected_errors",
	RetiredPages:        "retired_pages",
	RemapPendingFlag:    "remap_pending_flag",
	RemapFailedFlag:     "remap_failed_flag",
	RepairPendingFlag:   "repair_pending_flag",
	SRAMExceededFlag:    "sram_exceeded_flag",
	UnrepairableFlag:    "unrepairable_flag",
	InfoROMFlag:         "inforom_flag",
	UnlicensedFlag:      "unlicensed_flag",
	FabricUnhealthyFlag: "fabric_unhealthy_flag",
	FabricState:         "fabric_state",
	RecoveryAction:      "recovery_action",
	CorrectedErrors:     "corrected_errors",
	PCIeReplays:         "pcie_replays",
	NVLinkReplays:       "nvlink_replays",
	NVLinkCRCErrors:     "nvlink_crc_errors",
}

func (g Gauge) String() string { return gaugeNames[g] }
