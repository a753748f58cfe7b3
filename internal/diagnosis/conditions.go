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
	SlowerThanPeers     Name = "slower_than_peers"
	OtherXid            Name = "xid"
	ErrorsRising        Name = "errors_rising"
	InfoROMCorrupt      Name = "inforom_corrupt"
	RunningHot          Name = "running_hot"
	PowerSpike          Name = "power_spike"
	HotAtIdle           Name = "hot_at_idle"
	FewSMsActive        Name = "few_sms_active"
	MemoryInUse         Name = "memory_in_use"
	SamplingSlowed      Name = "sampling_slowed"
	Starting            Name = "starting"
	Unreadable          Name = "unreadable"
)

// Row describes a condition.
type Row struct {
	Name Name
	// Severity is the worst that the condition can have.
	Severity Severity
	// Verdict is empty if the condition leaves the verdict as it is.
	Verdict Verdict
	// Action is the usual one. Some conditions choose theirs by a code.
	Action Action
	// Needs are the readings without which the condition cannot be ruled out.
	Needs []gpu.Reading
	// ExplainedBy are earlier rows. If one of them holds, this one would mislead.
	ExplainedBy []Name
}

// Table returns every condition that readings can show, in the order in which they are tested.
func Table() []Row { return slices.Clone(conditions) }

// Row returns the condition's row of the table.
func (n Name) Row() Row {
	return conditions[slices.IndexFunc(conditions, func(row Row) bool { return row.Name == n })]
}

var conditions = conditionTable()

func conditionTable() []Row {
	needs := func(readings ...gpu.Reading) []gpu.Reading { return readings }
	throttling := needs(gpu.Reasons, gpu.SMClock, gpu.Utilization)
	heat := needs(gpu.Reasons, gpu.SMClock, gpu.Utilization, gpu.Temperature)
	capping := needs(gpu.Reasons, gpu.SMClock, gpu.Utilization, gpu.Power, gpu.PowerLimit)
	wear := needs(gpu.SRAMThresholdExceeded, gpu.MemoryUnrepairable, gpu.RetiredPages)
	return []Row{
		{Name: NoAnswer, Severity: Problem, Verdict: Lost, Action: Reset},

		{Name: SeriousXid, Severity: Problem, Verdict: Hardware, Action: Reset, Needs: needs(gpu.Xids)},
		{Name: UncorrectableECC, Severity: Problem, Verdict: Hardware, Action: Reset, Needs: needs(gpu.ECCErrors)},
		{Name: RowRemapPending, Severity: Problem, Verdict: Hardware, Action: Reset, Needs: needs(gpu.RowRemapPending)},
		{Name: RowRemapFailed, Severity: Problem, Verdict: Hardware, Action: Replace, Needs: needs(gpu.RowRemapFailed)},
		{Name: RecoveryPending, Severity: Problem, Verdict: Hardware, Action: Reset, Needs: needs(gpu.RecoveryAction)},
		{Name: MemoryUnrepairable, Severity: Problem, Verdict: Hardware, Action: Replace, Needs: wear},
		{Name: RepairPending, Severity: Problem, Verdict: Hardware, Action: Reset, Needs: needs(gpu.RepairPending)},
		{Name: SwitchError, Severity: Problem, Verdict: Hardware, Action: CheckLink},
		{Name: FabricNotReady, Severity: Problem, Verdict: Hardware, Action: CheckLink, Needs: needs(gpu.FabricState)},
		{Name: PowerBrake, Severity: Problem, Verdict: Hardware, Action: CheckPower, Needs: throttling},
		{Name: HWSlowdown, Severity: Problem, Verdict: Hardware, Action: CheckPower, Needs: throttling},
		{Name: PowerSensorFault, Severity: Problem, Verdict: Hardware, Action: CheckFirmware, Needs: needs(gpu.Power, gpu.PowerLimit)},
		{Name: PCIeDegraded, Severity: Problem, Verdict: Hardware, Action: CheckLink, Needs: needs(gpu.PCIeWidth)},
		{Name: NVLinkDown, Severity: Problem, Verdict: Hardware, Action: CheckLink, Needs: needs(gpu.NVLinks)},

		// An incident of Heat gets one of these three names, by the part that was hot.
		{Name: MemoryThermal, Severity: Problem, Verdict: Thermal, Action: CheckCooling, Needs: heat},
		{Name: ThermalFlagWhenCool, Severity: Problem, Verdict: Thermal, Action: CheckFirmware, Needs: heat},
		{Name: ThermalThrottling, Severity: Problem, Verdict: Thermal, Action: CheckCooling, Needs: throttling},

		{Name: ClockHeld, Severity: Problem, Verdict: SlowClock, Action: CheckSettings, Needs: throttling},
		{Name: PowerLimitLowered, Severity: Problem, Verdict: SlowClock, Action: CheckSettings, Needs: capping},
		{Name: CappedBelowLimit, Severity: Problem, Verdict: SlowClock, Action: CheckFirmware, Needs: capping},
		{Name: MemoryClockLow, Severity: Problem, Verdict: SlowClock, Action: CheckSettings, Needs: needs(gpu.MemoryClock)},
		{Name: VGPUUnlicensed, Severity: Problem, Verdict: SlowClock, Action: CheckSettings, Needs: needs(gpu.VGPUUnlicensed)},

		{Name: Stalled, Severity: Notice, Verdict: Starved, Action: None, Needs: needs(gpu.Utilization, gpu.Power)},
		{Name: Starving, Severity: Notice, Verdict: Starved, Action: None, Needs: needs(gpu.Utilization)},
		{
			Name: PowerCapped, Severity: Notice, Verdict: PowerLimited, Action: None, Needs: needs(gpu.Reasons),
			ExplainedBy: []Name{PowerSensorFault, CappedBelowLimit},
		},

		{
			Name: SlowerThanPeers, Severity: Notice, Action: None, Needs: needs(gpu.SMClock, gpu.Utilization, gpu.Power),
			ExplainedBy: []Name{PowerSensorFault, ClockHeld, PowerLimitLowered, CappedBelowLimit},
		},
		{Name: OtherXid, Severity: Notice, Action: None, Needs: needs(gpu.Xids)},
		{Name: ErrorsRising, Severity: Notice, Action: None},
		{Name: InfoROMCorrupt, Severity: Notice, Action: None},
		{Name: RunningHot, Severity: Notice, Action: None, Needs: needs(gpu.Temperature), ExplainedBy: []Name{ThermalThrottling, MemoryThermal}},
		{Name: PowerSpike, Severity: Notice, Action: None, Needs: needs(gpu.Power), ExplainedBy: []Name{PowerSensorFault}},
		{Name: HotAtIdle, Severity: Notice, Action: None, Needs: needs(gpu.Temperature), ExplainedBy: []Name{ThermalThrottling}},
		{Name: FewSMsActive, Severity: Notice, Action: None, Needs: needs(gpu.Utilization), ExplainedBy: []Name{Stalled}},
		{Name: MemoryInUse, Severity: Notice, Action: None, Needs: needs(gpu.MemoryUsed, gpu.Utilization)},
		{Name: SamplingSlowed, Severity: Notice, Action: None},

		{Name: Starting, Severity: Undetermined, Verdict: Unknown, Action: None},
		// This row is last, because it holds when one of the others cannot be told.
		{Name: Unreadable, Severity: Undetermined, Verdict: Unknown, Action: CheckDriver, ExplainedBy: []Name{NoAnswer}},
	}
}

// ParseNames reads a list of conditions with commas between them.
func ParseNames(list string) ([]Name, error) {
	var valid []string
	for _, row := range slices.Concat(Table(), BurnTable()) {
		if !slices.Contains(valid, string(row.Name)) {
			valid = append(valid, string(row.Name))
		}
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
