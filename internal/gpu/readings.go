package gpu

import (
	"math"
	"strings"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

// Reading is something that is read from a GPU. Its number is never stored, and
// decides only the order in which a sentence lists readings.
type Reading uint8

// The readings. Each has a row in the table below.
const (
	SMClock Reading = iota
	Reasons
	Power
	Temperature
	Utilization
	SMActivity

	PowerLimit
	PowerDefaultLimit
	PowerMaxLimit
	PowerRequestedLimit
	ApplicationsClock
	DefaultApplicationsClock
	CustomerBoostClock
	Energy
	ClockEventTime
	PerformanceState
	MemoryClock
	MemoryMaxClock
	MemoryUsed
	MemoryTotal
	MemoryReserved
	MemoryUtilization
	EncoderUtilization
	DecoderUtilization
	MemoryTemperature
	ThermalMargin
	FanSpeed

	PCIeGeneration
	PCIeMaxGeneration
	PCIeWidth
	PCIeMaxWidth
	PCIeReplays
	PCIeBytes
	NVLinks
	NVLinkErrors
	NVLinkBytes

	ECCEnabled
	ECCErrors
	RemappedRows
	RowRemapPending
	RowRemapFailed
	RepairPending
	RetiredPages
	SRAMThresholdExceeded
	MemoryUnrepairable
	InfoROMCorrupt
	FabricState
	FabricUnhealthy
	VGPUUnlicensed
	RecoveryAction
	Xids

	SMActive
	SMOccupancy
	TensorActive
	DRAMActive
	MIGSMActive
	MIGEnabled
	MPSClients

	NumReadings
)

// The label values of ECCErrors and RemappedRows.
const (
	Correctable   = "correctable"
	Uncorrectable = "uncorrectable"
)

const (
	// aboveZero is the Min of a reading for which a card that lacks it can answer 0.
	aboveZero = math.SmallestNonzeroFloat64
	pebibyte  = 1 << 50
)

// readings is all that the program knows about each reading, except how to get it from the driver.
var readings = [NumReadings]Info{
	SMClock: sampled(aggregate.SMClock, "sm_clock_hertz", "Latest SM clock.",
		Column{Names: "clocks.current.sm clocks.sm pclk", Paths: "Clocks/SM|clocks/sm_clock", InTrace: true},
		// The graphics clock equals the SM clock on every card that NVML supports.
		Column{Names: "clocks.current.graphics clocks.gr", Paths: "Clocks/Graphics|clocks/graphics_clock"}),
	// nvidia-smi -q has a line for each reason. The section itself has a value only when that is an error.
	Reasons: sampled(aggregate.Reasons, "", "", Column{Names: "clocks_event_reasons.active", Paths: "Clocks Event Reasons", InTrace: true}),
	Power: sampled(aggregate.Power, "power_watts", "Latest power draw.",
		Column{Names: "power.draw.instant", Paths: powerPaths("Instantaneous Power Draw", "instant_power_draw")},
		Column{Names: "power.draw pwr", Paths: powerPaths("Power Draw"), InTrace: true},
		Column{Names: "power.draw.average", Paths: powerPaths("Average Power Draw")}),
	Temperature: sampled(aggregate.Temperature, "temperature_celsius", "Latest GPU temperature.",
		Column{Names: "temperature.gpu gtemp temp", Paths: "Temperature/GPU Current Temp|temperature/gpu_temp", InTrace: true}),
	Utilization: sampled(aggregate.Utilization, "", "", Column{Names: "utilization.gpu sm", Paths: "Utilization/GPU|utilization/gpu_util", InTrace: true}),
	SMActivity:  sampled(aggregate.SMActivity, "", "", Column{Names: "gpupulse.sm_activity", InTrace: true}),

	PowerLimit: {Group: GroupDevice, Name: "power_limit", Title: "power limit", Min: aboveZero, Max: aggregate.Power.Info().Max,
		Metric: "power_limit_watts", Help: "Power limit in force.",
		Columns: []Column{{Names: "enforced.power.limit", Paths: powerPaths("Current Power Limit", "Enforced Power Limit"), Unit: "W"}}},
	PowerDefaultLimit: {Group: GroupDevice, Name: "power_default_limit", Title: "power limit", Min: aboveZero, Max: aggregate.Power.Info().Max,
		Metric: "power_default_limit_watts", Help: "Power limit that the card has unless it is changed.",
		Columns: []Column{{Names: "power.default_limit", Paths: powerPaths("Default Power Limit"), Unit: "W"}}},
	PowerMaxLimit: {Group: GroupDevice, Name: "power_max_limit", Min: aboveZero, Max: aggregate.Power.Info().Max,
		Columns: []Column{{Names: "power.max_limit", Paths: powerPaths("Max Power Limit"), Unit: "W"}}},
	PowerRequestedLimit: {Group: GroupDevice, Name: "power_requested_limit", Min: aboveZero, Max: aggregate.Power.Info().Max,
		Columns: []Column{{Names: "power.limit", Paths: powerPaths("Requested Power Limit", "Power Limit"), Unit: "W", Also: PowerLimit}}},
	ApplicationsClock: {Group: GroupDevice, Name: "applications_clock", Min: aboveZero, Max: 50e9,
		Columns: []Column{{Names: "clocks.applications.graphics clocks.applications.gr", Paths: "Applications Clocks/Graphics|applications_clocks/graphics_clock", Unit: "MHz"}}},
	DefaultApplicationsClock: {Group: GroupDevice, Name: "default_applications_clock", Min: aboveZero, Max: 50e9,
		Columns: []Column{{Names: "clocks.default_applications.graphics clocks.default_applications.gr", Unit: "MHz",
			Paths: "Default Applications Clocks/Graphics|default_applications_clocks/graphics_clock"}}},
	CustomerBoostClock: {Group: GroupDevice, Name: "customer_boost_clock", Min: aboveZero, Max: 50e9,
		Columns: []Column{{Paths: "Max Customer Boost Clocks/Graphics|max_customer_boost_clocks/graphics_clock", Unit: "MHz"}}},
	Energy: {Kind: Counter, Group: GroupDevice, Name: "energy", MaxRate: aggregate.Power.Info().Max,
		Metric: "energy_joules_total", Help: "Energy used, by the driver's own counter, which is read every 30 s."},
	ClockEventTime: {Kind: Counter, Group: GroupDevice, Name: "clock_event_time", MaxRate: 1, Label: "reason", Values: reasonNames(),
		Metric: "driver_clock_event_seconds_total", Help: "Time for which a reason lowered the clock, by the driver's own counters.",
		Columns: []Column{
			eventCounter(aggregate.ReasonSWPowerCap, "SW Power Capping", "sw_power_cap"),
			eventCounter(aggregate.ReasonSyncBoost, "Sync Boost", "sync_boost"),
			eventCounter(aggregate.ReasonSWThermal, "SW Thermal Slowdown", "sw_therm_slowdown"),
			eventCounter(aggregate.ReasonHWThermal, "HW Thermal Slowdown", "hw_therm_slowdown"),
			eventCounter(aggregate.ReasonHWPowerBrake, "HW Power Braking", "hw_power_brake")}},
	PerformanceState: {Group: GroupDevice, Name: "pstate", Max: 15,
		Metric: "performance_state", Help: "Performance state, from 0 (highest) to 15.",
		Columns: []Column{{Names: "pstate", Paths: "Performance State", Prefix: "P"}}},
	MemoryClock: {Group: GroupDevice, Name: "memory_clock", Title: "memory clock", Max: 50e9,
		Metric: "memory_clock_hertz", Help: "Memory clock.",
		Columns: []Column{{Names: "clocks.current.memory clocks.mem mclk", Paths: "Clocks/Memory|clocks/mem_clock", Unit: "MHz"}}},
	MemoryMaxClock: {Group: GroupDevice, Name: "memory_max_clock", Title: "memory clock", Max: 50e9,
		Columns: []Column{{Names: "clocks.max.memory clocks.max.mem", Paths: "Max Clocks/Memory|max_clocks/mem_clock", Unit: "MHz"}}},
	MemoryUsed: {Group: GroupDevice, Name: "memory_used", Title: "memory in use", Max: pebibyte,
		Metric: "memory_used_bytes", Help: "GPU memory in use.",
		Columns: []Column{{Names: "memory.used", Paths: "FB Memory Usage/Used", Unit: "MiB"}}},
	MemoryTotal: {Group: GroupDevice, Name: "memory_total", Min: 1, Max: pebibyte,
		Metric: "memory_total_bytes", Help: "GPU memory installed.",
		Columns: []Column{{Names: "memory.total", Paths: "FB Memory Usage/Total", Unit: "MiB"}}},
	MemoryReserved: {Group: GroupDevice, Name: "memory_reserved", Max: pebibyte,
		Metric: "memory_reserved_bytes", Help: "GPU memory that the driver keeps for itself.",
		Columns: []Column{{Names: "memory.reserved", Paths: "FB Memory Usage/Reserved", Unit: "MiB"}}},
	MemoryUtilization: {Group: GroupDevice, Name: "memory_utilization", Max: 1,
		Metric: "memory_utilization_ratio", Help: "Share of the driver's latest period in which memory was read or written.",
		Columns: []Column{{Names: "utilization.memory", Paths: "Utilization/Memory|utilization/memory_util", Unit: "%"}}},
	EncoderUtilization: {Group: GroupDevice, Name: "encoder_utilization", Max: 1,
		Metric: "encoder_utilization_ratio", Help: "Utilisation of the video encoder in the driver's latest period.",
		Columns: []Column{{Names: "utilization.encoder", Paths: "Utilization/Encoder|utilization/encoder_util", Unit: "%"}}},
	DecoderUtilization: {Group: GroupDevice, Name: "decoder_utilization", Max: 1,
		Metric: "decoder_utilization_ratio", Help: "Utilisation of the video decoder in the driver's latest period.",
		Columns: []Column{{Names: "utilization.decoder", Paths: "Utilization/Decoder|utilization/decoder_util", Unit: "%"}}},
	MemoryTemperature: {Group: GroupDevice, Name: "memory_temperature", Title: "memory temperature", Min: aboveZero, Max: aggregate.Temperature.Info().Max,
		Metric: "memory_temperature_celsius", Help: "Memory temperature.",
		Columns: []Column{{Names: "temperature.memory mtemp", Paths: "Temperature/Memory Current Temp|temperature/memory_temp", Unit: "C"}}},
	ThermalMargin: {Group: GroupDevice, Name: "thermal_margin", Title: "thermal margin", Min: -150, Max: 150,
		Metric: "thermal_margin_celsius", Help: "Degrees left to the maximum operating temperature. Negative above it.",
		Columns: []Column{{Names: "temperature.gpu.tlimit", Paths: "Temperature/GPU T.Limit Temp|temperature/gpu_temp_tlimit", Unit: "C"}}},
	FanSpeed: {Group: GroupDevice, Name: "fan_speed", Max: 2, // NVML allows a speed above the nominal maximum
		Metric: "fan_speed_ratio", Help: "Fan speed that the card asks for, as a share of the nominal maximum.",
		Columns: []Column{{Names: "fan.speed", Paths: "Fan Speed", Unit: "%"}}},

	PCIeGeneration: {Group: GroupLinks, Name: "pcie_generation", Title: "PCIe link", Min: 1, Max: 32,
		Metric: "pcie_link_generation", Help: "PCIe generation in use. It drops when the GPU is idle.",
		Columns: []Column{
			{Names: "pcie.link.gen.current", Paths: linkPaths("PCIe Generation/Current", "pcie_gen/current_link_gen")},
			{Names: "pcie.link.gen.gpucurrent", Fallback: true}}},
	PCIeMaxGeneration: {Group: GroupLinks, Name: "pcie_max_generation", Title: "PCIe link", Min: 1, Max: 32,
		Metric: "pcie_link_max_generation", Help: "Highest PCIe generation that the GPU and its slot allow.",
		Columns: []Column{{Names: "pcie.link.gen.max", Paths: linkPaths("PCIe Generation/Max", "pcie_gen/max_link_gen")}}},
	PCIeWidth: {Group: GroupLinks, Name: "pcie_width", Title: "PCIe link", Min: 1, Max: 32,
		Metric: "pcie_link_width", Help: "PCIe lanes in use. It can drop when the GPU is idle.",
		Columns: []Column{{Names: "pcie.link.width.current", Paths: linkPaths("Link Width/Current", "link_widths/current_link_width"), Unit: "x"}}},
	PCIeMaxWidth: {Group: GroupLinks, Name: "pcie_max_width", Title: "PCIe link", Min: 1, Max: 32,
		Metric: "pcie_link_max_width", Help: "Most PCIe lanes that the GPU and its slot allow.",
		Columns: []Column{{Names: "pcie.link.width.max", Paths: linkPaths("Link Width/Max", "link_widths/max_link_width"), Unit: "x"}}},
	PCIeReplays: {Kind: Counter, Group: GroupLinks, Name: "pcie_replays",
		Metric: "pcie_replays_total", Help: "PCIe packets sent again after an error.",
		Columns: []Column{{Names: "pcie.replays", Paths: "PCI/Replays Since Reset|pci/replay_counter"}}},
	PCIeBytes: {Kind: Counter, Group: GroupLinks, Name: "pcie_bytes", Label: "direction", Values: []string{"transmit", "receive"},
		Metric: "pcie_bytes_total", Help: "Bytes that the GPU moved over PCIe. It needs GPM, so Hopper or newer, without MIG."},
	NVLinks: {Group: GroupLinks, Name: "nvlinks", Title: "NVLink state", NotUnderMIG: true, Label: "state", Values: []string{"up", "down"},
		Metric: "nvlink_links", Help: "NVLinks, by state."},
	NVLinkErrors: {Kind: Counter, Group: GroupLinks, Name: "nvlink_errors", Label: "type", Values: []string{"crc", "replay", "recovery", "receive"},
		Metric: "nvlink_errors_total", Help: "NVLink errors, summed over links."},
	NVLinkBytes: {Kind: Counter, Group: GroupLinks, Name: "nvlink_bytes", Label: "direction", Values: []string{"transmit", "receive"},
		Metric: "nvlink_bytes_total", Help: "Bytes that the GPU moved over NVLink, summed over links."},

	ECCEnabled: {Group: GroupHealth, Name: "ecc_enabled",
		Columns: []Column{{Names: "ecc.mode.current", Paths: "ECC Mode/Current|ecc_mode/current_ecc", Yes: 1}}},
	ECCErrors: {Kind: Counter, Group: GroupHealth, Name: "ecc_errors", Title: "ECC errors",
		Label: "type", Values: []string{Correctable, Uncorrectable}, Deciding: Uncorrectable,
		Metric: "ecc_errors_total", Help: "ECC errors since the driver was loaded.",
		Columns: []Column{
			{Value: Correctable, Names: corrected + "total", Paths: ecc + "Single Bit/Total"},
			{Value: Correctable, Fallback: true, Names: corrected + "dram " + corrected + "device_memory", Paths: ecc + "DRAM Correctable"},
			{Value: Correctable, Fallback: true, Names: corrected + "sram", Paths: ecc + "SRAM Correctable"},
			{Value: Uncorrectable, Names: uncorrected + "total", Paths: ecc + "Double Bit/Total"},
			{Value: Uncorrectable, Fallback: true, Names: uncorrected + "dram " + uncorrected + "device_memory", Paths: ecc + "DRAM Uncorrectable"},
			{Value: Uncorrectable, Fallback: true, Names: uncorrected + "sram", Paths: ecc + "SRAM Uncorrectable"},
			{Value: Uncorrectable, Fallback: true, Names: uncorrected + "sram.parity", Paths: ecc + "SRAM Uncorrectable Parity"},
			{Value: Uncorrectable, Fallback: true, Names: uncorrected + "sram.secded", Paths: ecc + "SRAM Uncorrectable SEC-DED"},
			{Value: Uncorrectable, Fallback: true, Names: uncorrected + "register_file"},
			{Value: Uncorrectable, Fallback: true, Names: uncorrected + "l1_cache"},
			{Value: Uncorrectable, Fallback: true, Names: uncorrected + "l2_cache"}}},
	RemappedRows: {Kind: Counter, Group: GroupHealth, Name: "remapped_rows", Label: "type", Values: []string{Correctable, Uncorrectable},
		Metric: "remapped_rows_total", Help: "Memory rows replaced by spares in the card's life, by the kind of error that retired them.",
		Columns: []Column{
			{Value: Correctable, Names: "remapped_rows.correctable", Paths: "Remapped Rows/Correctable Error|remapped_rows/remapped_row_corr"},
			{Value: Uncorrectable, Names: "remapped_rows.uncorrectable", Paths: "Remapped Rows/Uncorrectable Error|remapped_rows/remapped_row_unc"}}},
	RowRemapPending: {Group: GroupHealth, Name: "row_remap_pending", Title: "row remapping", NotUnderMIG: true,
		Metric: "row_remap_pending", Help: "Whether a row waits for a GPU reset to be remapped.",
		Columns: []Column{
			{Names: "remapped_rows.pending", Paths: "Remapped Rows/Pending|remapped_rows/remapped_row_pending", Yes: 1},
			// Cards before Ampere retire a page where newer ones remap a row. Both wait for a reset.
			{Names: "retired_pages.pending", Yes: 1, Fallback: true,
				Paths: "Retired Pages/Pending Page Blacklist|Retired Pages/Pending|retired_pages/pending_blacklist|retired_pages/pending_retirement"}}},
	RowRemapFailed: {Group: GroupHealth, Name: "row_remap_failed", Title: "row remapping", NotUnderMIG: true,
		Metric: "row_remap_failed", Help: "Whether remapping a row has ever failed.",
		Columns: []Column{{Names: "remapped_rows.failure", Yes: 1,
			Paths: "Remapped Rows/Remapping Failure Occurred|remapped_rows/remapped_row_failure|Remapped Rows"}}},
	RepairPending: {Group: GroupHealth, Name: "repair_pending", Title: "repair status", NotUnderMIG: true,
		Metric: "repair_pending", Help: "Whether a memory channel or a group of SMs (TPC) waits for repair.",
		Columns: []Column{{Paths: "ECC Errors/Channel Repair Pending", Yes: 1}, {Paths: "ECC Errors/TPC Repair Pending", Yes: 1}}},
	RetiredPages: {Kind: Counter, Group: GroupHealth, Name: "retired_pages", Title: "retired pages",
		Metric: "retired_pages_total", Help: "Memory pages taken out of use in the card's life. Only cards before Ampere have them.",
		Columns: []Column{
			{Names: "retired_pages.single_bit_ecc.count retired_pages.sbe", Paths: "Retired Pages/Single Bit ECC|retired_pages/multiple_single_bit_retirement/retired_count"},
			{Names: "retired_pages.double_bit.count retired_pages.dbe", Paths: "Retired Pages/Double Bit ECC|retired_pages/double_bit_retirement/retired_count"}}},
	SRAMThresholdExceeded: {Group: GroupHealth, Name: "sram_threshold_exceeded", Title: "SRAM status", NotUnderMIG: true,
		Metric: "sram_threshold_exceeded", Help: "Whether the card has had so many SRAM errors that its vendor replaces it.",
		Columns: []Column{{Names: "ecc.errors.uncorrected.aggregate.sram.thresholdExceeded", Paths: "ECC Errors/Aggregate/SRAM Threshold Exceeded", Yes: 1}}},
	MemoryUnrepairable: {Group: GroupHealth, Name: "memory_unrepairable", Title: "unrepairable-memory flag", NotUnderMIG: true,
		Metric: "memory_unrepairable", Help: "Whether the card has faulty memory that it cannot repair.",
		Columns: []Column{{Paths: "ECC Errors/Unrepairable Memory", Yes: 1}}},
	InfoROMCorrupt: {Group: GroupHealth, Name: "inforom_corrupt",
		Metric: "inforom_corrupt", Help: "Whether the card's InfoROM is corrupt. It is checked once an hour, and any call can report it."},
	FabricState: {Group: GroupHealth, Name: "fabric_state", Title: "fabric state", Max: 3,
		Metric: "fabric_state", Help: "Registration with the NVLink fabric: 1 not started, 2 in progress, 3 completed.",
		Columns: []Column{{Names: "fabric.state", Paths: "Fabric/State", Codes: []string{"Not Supported", "Not Started", "In Progress", "Completed"}}}},
	FabricUnhealthy: {Group: GroupHealth, Name: "fabric_unhealthy", Title: "fabric state",
		Metric: "fabric_unhealthy", Help: "Whether registration with the fabric has failed, or the fabric says that it is unhealthy.",
		Columns: []Column{
			{Names: "fabric.status", Paths: "Fabric/Status", Fine: []string{"Success"}},
			{Names: "fabric.health.summary", Paths: "Fabric/Health/Summary", Fine: []string{"Healthy", "Limited Capacity"}},
			{Names: "fabric.health.route_unhealthy", Paths: "Fabric/Health/Route Unhealthy", Yes: 1}}},
	VGPUUnlicensed: {Group: GroupHealth, Name: "vgpu_unlicensed", Title: "vGPU licence",
		Metric: "vgpu_unlicensed", Help: "Whether this vGPU lacks its licence.",
		Columns: []Column{{Paths: "vGPU Software Licensed Product/License Status", Codes: []string{"Licensed", "Unlicensed"}}}},
	RecoveryAction: {Group: GroupHealth, Name: "recovery_action", Title: "recovery action",
		Metric: "recovery_action", Help: "Recovery that the driver asks for, as NVML's code: 0 none, 1 GPU reset, 2 node reboot, " +
			"3 drain P2P, 4 drain and reset, 5 recover the IMEX domain, 6 PCIe bus reset, 7 system reboot.",
		Columns: []Column{
			{Names: "gpu_recovery_action gpupulse.recovery_action", Paths: "GPU Recovery Action",
				Codes: []string{"None", "Reset|GPU Reset", "Reboot|Node Reboot", "Drain P2P", "Drain and Reset", "Recover IMEX Domain", "Bus Reset", "System Reboot"}},
			{Names: "reset_status.reset_required", Paths: "GPU Reset Status/Reset Required", Yes: 1, Fallback: true},
			{Names: "reset_status.drain_and_reset_recommended", Paths: "GPU Reset Status/Drain and Reset Recommended", Yes: 4, Fallback: true}}},
	Xids: {Kind: Event, Group: GroupHealth, Title: "Xid errors"},

	SMActive: {Kind: Share, Group: GroupActivity, Name: "sm_active",
		Metric: "sm_active_seconds_total", Help: "Time weighted by the share of SMs at work."},
	SMOccupancy: {Kind: Share, Group: GroupActivity, Name: "sm_occupancy",
		Metric: "sm_occupancy_seconds_total", Help: "Time weighted by the share of warp slots in use."},
	TensorActive: {Kind: Share, Group: GroupActivity, Name: "tensor_active",
		Metric: "tensor_active_seconds_total", Help: "Time weighted by the share of it in which tensor cores worked."},
	DRAMActive: {Kind: Share, Group: GroupActivity, Name: "dram_active",
		Metric: "dram_active_seconds_total", Help: "Time weighted by the share of memory bandwidth in use."},
	MIGSMActive: {Kind: Share, Group: GroupActivity, Name: "mig_sm_active", Label: "mig_instance",
		Metric: "mig_sm_active_seconds_total", Help: "Time weighted by the share of a MIG instance's SMs at work."},
	MIGEnabled: {Group: GroupMIG, Name: "mig_enabled",
		Metric: "mig_enabled", Help: "Whether MIG mode is on.",
		Columns: []Column{{Names: "mig.mode.current", Paths: "MIG Mode/Current|mig_mode/current_mig", Yes: 1}}},
	MPSClients: {Group: GroupWorkloads, Name: "mps_clients",
		Metric: "mps_clients", Help: "Processes that use the GPU through MPS."},
}

// The paths and the names of the ECC counters begin with these.
const (
	ecc         = "ECC Errors/Volatile/"
	corrected   = "ecc.errors.corrected.volatile."
	uncorrected = "ecc.errors.uncorrected.volatile."
)

// sampled makes the row of a signal. The best column comes first, and the first one that a card supports is used.
func sampled(signal aggregate.Signal, metric, help string, columns ...Column) Info {
	info := Info{Kind: Sampled, Signal: signal, Metric: metric, Help: help, Columns: columns}
	for i := range columns {
		columns[i].Unit = signal.Info().Unit
	}
	if signal.Info().Source == aggregate.Polled {
		info.Title = signal.Info().Title
	}
	return info
}

func reasonNames() (names []string) {
	for reason := range aggregate.NumReasons {
		names = append(names, reason.String())
	}
	return names
}

// powerPaths puts each name under both titles that the section about power has had.
func powerPaths(names ...string) string {
	var paths []string
	for _, name := range names {
		paths = append(paths, "GPU Power Readings/"+name, "Power Readings/"+name)
	}
	return strings.Join(paths, "|")
}

func linkPaths(text, xml string) string {
	return "PCI/GPU Link Info/" + text + "|pci/pci_gpu_link_info/" + xml
}

func eventCounter(reason aggregate.Reason, text, xml string) Column {
	const name = "clocks_event_reasons_counters"
	return Column{Value: reason.String(), Names: name + "." + reason.String(), Paths: name + "/" + text + "|" + name + "/" + name + "_" + xml, Unit: "us"}
}
