package diagnosis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// Name is the name of a condition.
type Name string

// The conditions. Table describes them.
const (
	NoAnswer            Name = "no_answer"
	SeriousXid          Name = "serious_xid"
	UncorrectableECC    Name = "uncorrectable_ecc"
	RowRemapPending     Name = "row_remap_pending"
	RowRemapFailed      Name = "row_remap_failed"
	RecoveryPending     Name = "recovery_pending"
	MemoryUnrepairable  Name = "memory_unrepairable"
	RepairPending       Name = "repair_pending"
	SwitchError         Name = "switch_error"
	FabricNotReady      Name = "fabric_not_ready"
	PowerBrake          Name = "power_brake"
	HWSlowdown          Name = "hw_slowdown"
	PowerSensorFault    Name = "power_sensor_fault"
	PCIeDegraded        Name = "pcie_degraded"
	NVLinkDown          Name = "nvlink_down"
	MemoryThermal       Name = "memory_thermal"
	ThermalFlagWhenCool Name = "thermal_flag_when_cool"
	ThermalThrottling   Name = "thermal"
	ClockHeld           Name = "clock_held"
	PowerLimitLowered   Name = "power_limit_lowered"
	CappedBelowLimit    Name = "capped_below_limit"
	MemoryClockLow      Name = "memory_clock_low"
	VGPUUnlicensed      Name = "vgpu_unlicensed"
	Stalled             Name = "stalled"
	Starving            Name = "starved"
	PowerCapped         Name = "power_capped"
	OtherXid            Name = "xid"
	ErrorsRising        Name = "errors_rising"
	InfoROMCorrupt      Name = "inforom_corrupt"
	RunningHot          Name = "running_hot"
	PowerSpike          Name = "power_spike"
	HotAtIdle           Name = "hot_at_idle"
	FewSMsActive        Name = "few_sms_active"
	MemoryInUse         Name = "memory_in_use"
	SamplingSlowed      Name = "sampling_slowed"
	Unreadable          Name = "unreadable"
)

// Row describes a condition.
type Row struct {
	Name Name
	// Title names the condition in a heading.
	Title string
	// Severity is the worst that the condition can have.
	Severity Severity
	// Verdict is empty if the condition leaves the verdict as it is.
	Verdict Verdict
	// Action is the usual one. Some conditions choose theirs by a code.
	Action Action

	// rules find the condition's incidents. test looks at the span as a whole or at the present, and comes first.
	rules []rule
	test  func(*evidence) *outcome
	// needs are the readings without which the condition cannot be ruled out. One stands for all of its title.
	needs []gpu.Reading
	// explainedBy are earlier rows. If one of them holds, this one would mislead.
	explainedBy []Name
}

// Table returns every condition, in the order in which they are tested.
func Table() []Row {
	needs := func(readings ...gpu.Reading) []gpu.Reading { return readings }
	throttling := needs(gpu.Reasons, gpu.SMClock, gpu.Utilization)
	heat := needs(gpu.Reasons, gpu.SMClock, gpu.Utilization, gpu.Temperature)
	capping := needs(gpu.Reasons, gpu.SMClock, gpu.Utilization, gpu.Power, gpu.PowerLimit)
	return []Row{
		{Name: NoAnswer, Title: "no answer", Severity: Problem, Verdict: Lost, Action: Reset,
			test: (*evidence).noAnswer, rules: outageRules()},

		{Name: SeriousXid, Title: "serious Xid", Severity: Problem, Verdict: Hardware, Action: Reset,
			rules: seriousXidRules(""), needs: needs(gpu.Xids)},
		{Name: UncorrectableECC, Title: "uncorrectable ECC error", Severity: Problem, Verdict: Hardware, Action: Reset,
			rules: uncorrectableECCRules(), needs: needs(gpu.ECCErrors)},
		{Name: RowRemapPending, Title: "row remap pending", Severity: Problem, Verdict: Hardware, Action: Reset,
			rules: rowRemapPendingRules(), needs: needs(gpu.RowRemapPending)},
		{Name: RowRemapFailed, Title: "row remap failed", Severity: Problem, Verdict: Hardware, Action: Replace,
			rules: rowRemapFailedRules(), needs: needs(gpu.RowRemapFailed)},
		{Name: RecoveryPending, Title: "recovery pending", Severity: Problem, Verdict: Hardware, Action: Reset,
			rules: recoveryRules(), needs: needs(gpu.RecoveryAction)},
		{Name: MemoryUnrepairable, Title: "unrepairable memory", Severity: Problem, Verdict: Hardware, Action: Replace,
			rules: memoryUnrepairableRules(), needs: needs(gpu.SRAMThresholdExceeded, gpu.MemoryUnrepairable, gpu.RetiredPages)},
		{Name: RepairPending, Title: "repair pending", Severity: Problem, Verdict: Hardware, Action: Reset,
			rules: repairPendingRules(), needs: needs(gpu.RepairPending)},
		{Name: SwitchError, Title: "NVSwitch error", Severity: Problem, Verdict: Hardware, Action: CheckLink,
			rules: seriousXidRules(" Every GPU of the node depends on that switch. The Fabric Manager's log names its links.")},
		{Name: FabricNotReady, Title: "fabric not ready", Severity: Problem, Verdict: Hardware, Action: CheckLink,
			rules: fabricRules(), needs: needs(gpu.FabricState)},
		{Name: PowerBrake, Title: "power brake", Severity: Problem, Verdict: Hardware, Action: CheckPower,
			rules: powerBrakeRules(), needs: throttling},
		{Name: HWSlowdown, Title: "hardware slowdown", Severity: Problem, Verdict: Hardware, Action: CheckPower,
			rules: hardwareSlowdownRules(), needs: throttling},
		{Name: PowerSensorFault, Title: "power sensor fault", Severity: Problem, Verdict: Hardware, Action: CheckFirmware,
			rules: powerSensorRules(), needs: needs(gpu.Power, gpu.PowerLimit)},
		{Name: PCIeDegraded, Title: "degraded PCIe link", Severity: Problem, Verdict: Hardware, Action: CheckLink,
			rules: pcieRules(), needs: needs(gpu.PCIeWidth)},
		{Name: NVLinkDown, Title: "NVLink down", Severity: Problem, Verdict: Hardware, Action: CheckLink,
			rules: nvlinkRules(), needs: needs(gpu.NVLinks)},

		// The rule of thermal gives its incidents one of these three names.
		{Name: MemoryThermal, Title: "hot memory", Severity: Problem, Verdict: Thermal, Action: CheckCooling,
			needs: heat},
		{Name: ThermalFlagWhenCool, Title: "thermal flag while cool", Severity: Problem, Verdict: Thermal, Action: CheckFirmware,
			needs: heat},
		{Name: ThermalThrottling, Title: "thermal throttling", Severity: Problem, Verdict: Thermal, Action: CheckCooling,
			rules: thermalRules(), needs: throttling},

		{Name: ClockHeld, Title: "clock held down", Severity: Problem, Verdict: SlowClock, Action: CheckSettings,
			rules: clockHeldRules(), needs: throttling},
		{Name: PowerLimitLowered, Title: "lowered power limit", Severity: Problem, Verdict: SlowClock, Action: CheckSettings,
			rules: loweredLimitRules(), needs: capping},
		{Name: CappedBelowLimit, Title: "capped below its limit", Severity: Problem, Verdict: SlowClock, Action: CheckFirmware,
			rules: cappedBelowLimitRules(), needs: capping},
		{Name: MemoryClockLow, Title: "low memory clock", Severity: Problem, Verdict: SlowClock, Action: CheckSettings,
			rules: memoryClockRules(), needs: needs(gpu.MemoryClock)},
		{Name: VGPUUnlicensed, Title: "unlicensed vGPU", Severity: Problem, Verdict: SlowClock, Action: CheckSettings,
			rules: vgpuUnlicensedRules(), needs: needs(gpu.VGPUUnlicensed)},

		{Name: Stalled, Title: "stalled", Severity: Notice, Verdict: Starved, Action: None,
			rules: stalledRules(), needs: needs(gpu.Utilization, gpu.Power)},
		{Name: Starving, Title: "waiting for work", Severity: Notice, Verdict: Starved, Action: None,
			test: (*evidence).starved, needs: needs(gpu.Utilization)},
		{Name: PowerCapped, Title: "at its power limit", Severity: Notice, Verdict: PowerLimited, Action: None,
			test: (*evidence).powerCapped, needs: needs(gpu.Reasons), explainedBy: []Name{PowerSensorFault, CappedBelowLimit}},
		{Name: OtherXid, Title: "Xid", Severity: Notice, Action: None,
			rules: otherXidRules(), needs: needs(gpu.Xids)},
		{Name: ErrorsRising, Title: "errors rising", Severity: Notice, Action: None,
			rules: errorsRisingRules()},
		{Name: InfoROMCorrupt, Title: "corrupt InfoROM", Severity: Notice, Action: None,
			rules: inforomRules()},
		{Name: RunningHot, Title: "running hot", Severity: Notice, Action: None,
			rules: runningHotRules(), needs: needs(gpu.Temperature), explainedBy: []Name{ThermalThrottling, MemoryThermal}},
		{Name: PowerSpike, Title: "power spike", Severity: Notice, Action: None,
			test: (*evidence).powerSpike, needs: needs(gpu.Power), explainedBy: []Name{PowerSensorFault}},
		{Name: HotAtIdle, Title: "hot at idle", Severity: Notice, Action: None,
			test: (*evidence).hotAtIdle, needs: needs(gpu.Temperature), explainedBy: []Name{ThermalThrottling}},
		{Name: FewSMsActive, Title: "few SMs active", Severity: Notice, Action: None,
			test: (*evidence).fewSMsActive, needs: needs(gpu.Utilization), explainedBy: []Name{Stalled}},
		{Name: MemoryInUse, Title: "memory in use", Severity: Notice, Action: None,
			test: (*evidence).memoryInUse, needs: needs(gpu.MemoryUsed, gpu.Utilization)},
		{Name: SamplingSlowed, Title: "sampling slowed", Severity: Notice, Action: None,
			test: (*evidence).samplingSlowed},

		// This row is last, because it holds when one of the others cannot be told.
		{Name: Unreadable, Title: "unreadable", Severity: Undetermined, Verdict: Unknown, Action: CheckDriver, explainedBy: []Name{NoAnswer}},
	}
}

// Title returns the condition's name in a heading.
func (n Name) Title() string {
	for _, row := range Table() {
		if row.Name == n {
			return row.Title
		}
	}
	return string(n)
}

// ParseNames reads a list of conditions with commas between them.
func ParseNames(list string) ([]Name, error) {
	var valid []string
	for _, row := range Table() {
		valid = append(valid, string(row.Name))
	}
	var names []Name
	for name := range strings.SplitSeq(list, ",") {
		name = strings.TrimSpace(name)
		switch {
		case slices.Contains(valid, name):
			names = append(names, Name(name))
		case name != "":
			return nil, fmt.Errorf("%.40q is not a condition; the conditions are %s", name, strings.Join(valid, ", "))
		}
	}
	return names, nil
}
