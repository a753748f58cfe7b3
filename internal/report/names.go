package report

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
)

// title names a condition in a heading.
func title(name diagnosis.Name) string {
	return map[diagnosis.Name]string{
		diagnosis.NoAnswer:            "no answer",
		diagnosis.SeriousXid:          "serious Xid",
		diagnosis.UncorrectableECC:    "uncorrectable ECC error",
		diagnosis.RowRemapPending:     "row remap pending",
		diagnosis.RowRemapFailed:      "row remap failed",
		diagnosis.RecoveryPending:     "recovery pending",
		diagnosis.MemoryUnrepairable:  "unrepairable memory",
		diagnosis.RepairPending:       "repair pending",
		diagnosis.SwitchError:         "NVSwitch error",
		diagnosis.FabricNotReady:      "fabric not ready",
		diagnosis.PowerBrake:          "power brake",
		diagnosis.HWSlowdown:          "hardware slowdown",
		diagnosis.PowerSensorFault:    "power sensor fault",
		diagnosis.PCIeDegraded:        "degraded PCIe link",
		diagnosis.NVLinkDown:          "NVLink down",
		diagnosis.MemoryThermal:       "hot memory",
		diagnosis.ThermalFlagWhenCool: "thermal flag while cool",
		diagnosis.ThermalThrottling:   "thermal throttling",
		diagnosis.ClockHeld:           "clock held down",
		diagnosis.PowerLimitLowered:   "lowered power limit",
		diagnosis.CappedBelowLimit:    "capped below its limit",
		diagnosis.MemoryClockLow:      "low memory clock",
		diagnosis.VGPUUnlicensed:      "unlicensed vGPU",
		diagnosis.Stalled:             "stalled",
		diagnosis.Starving:            "waiting for work",
		diagnosis.PowerCapped:         "at its power limit",
		diagnosis.SlowerThanPeers:     "slower than its peers",
		diagnosis.OtherXid:            "Xid",
		diagnosis.ErrorsRising:        "errors rising",
		diagnosis.InfoROMCorrupt:      "corrupt InfoROM",
		diagnosis.RunningHot:          "running hot",
		diagnosis.PowerSpike:          "power spike",
		diagnosis.HotAtIdle:           "hot at idle",
		diagnosis.FewSMsActive:        "few SMs active",
		diagnosis.MemoryInUse:         "memory in use",
		diagnosis.SamplingSlowed:      "sampling slowed",
		diagnosis.Starting:            "starting",
		diagnosis.Unreadable:          "unreadable",
		diagnosis.WrongResults:        "wrong results",
		diagnosis.LoadFailed:          "load failed",
		diagnosis.BurnIncomplete:      "burn incomplete",
	}[name]
}

// complaint says of the GPUs that they have their worst condition, as in "is slowed by heat".
func complaint(gpus []*assessment) string {
	name := gpus[0].Conditions[0].Name
	if gpus[0].isSwitch() && name == diagnosis.SwitchError {
		return "failed"
	}
	is := byNumber(len(gpus), "is ", "are ")
	has := byNumber(len(gpus), "has ", "have ")
	return cmp.Or(map[diagnosis.Name]string{
		diagnosis.NoAnswer:            "stopped answering",
		diagnosis.SeriousXid:          "raised a serious Xid",
		diagnosis.UncorrectableECC:    has + "uncorrectable memory errors",
		diagnosis.RowRemapPending:     has + "a faulty memory row",
		diagnosis.RowRemapFailed:      has + "a memory row that cannot be remapped",
		diagnosis.RecoveryPending:     "must be recovered, says the driver",
		diagnosis.MemoryUnrepairable:  has + "memory that cannot be repaired",
		diagnosis.RepairPending:       "must be reset to complete a repair",
		diagnosis.SwitchError:         is + "on an NVSwitch that failed",
		diagnosis.FabricNotReady:      is + "not in the NVLink fabric",
		diagnosis.PowerBrake:          is + "slowed by the power brake",
		diagnosis.HWSlowdown:          is + "slowed by the hardware",
		diagnosis.PowerSensorFault:    has + "a faulty power sensor",
		diagnosis.PCIeDegraded:        has + "a degraded PCIe link",
		diagnosis.NVLinkDown:          has + "NVLinks down",
		diagnosis.MemoryThermal:       is + "slowed by hot memory",
		diagnosis.ThermalFlagWhenCool: is + "throttled for heat while cool",
		diagnosis.ThermalThrottling:   is + "slowed by heat",
		diagnosis.ClockHeld:           is + "held at a low clock",
		diagnosis.PowerLimitLowered:   has + "a lowered power limit",
		diagnosis.CappedBelowLimit:    is + "capped below the power limit",
		diagnosis.MemoryClockLow:      has + "a low memory clock",
		diagnosis.VGPUUnlicensed:      has + "no vGPU licence",
		diagnosis.PowerCapped:         is + "at the power limit",
		diagnosis.SlowerThanPeers:     is + "slower than the others",
		diagnosis.OtherXid:            "raised an Xid",
		diagnosis.ErrorsRising:        has + "rising error counts",
		diagnosis.InfoROMCorrupt:      has + "a corrupt InfoROM",
		diagnosis.PowerSpike:          "had a power spike",
		diagnosis.FewSMsActive:        has + "few SMs active",
		diagnosis.MemoryInUse:         has + "memory in use",
		diagnosis.Starting:            is + "still starting",
		diagnosis.SamplingSlowed:      is + "sampled slowly",
		diagnosis.WrongResults:        "gave wrong results",
		diagnosis.LoadFailed:          "failed under load",
		diagnosis.BurnIncomplete:      "did not complete the burn",
	}[name], is+title(name))
}

func byNumber(count int, singular, plural string) string {
	if count == 1 {
		return singular
	}
	return plural
}

// hasOnlyAnAddress tells that the GPU is known only from a message, such as a line of the kernel log.
// Its index is then made up, and nvidia-smi may give the same one to a healthy GPU.
func (a *assessment) hasOnlyAnAddress() bool {
	return a.isSwitch() || a.PCIBusID != "" && a.Model == "" && a.totals.Observed == 0
}

// isSwitch tells that this is no GPU, but an NVSwitch in a kernel log that names no GPU. It is then alone in the report.
func (a *assessment) isSwitch() bool { return a.Model == diagnosis.SwitchModel }

// noun says what kind of device these are, in the singular.
func noun(gpus []*assessment) string {
	if slices.ContainsFunc(gpus, (*assessment).isSwitch) {
		return diagnosis.SwitchModel
	}
	return "GPU"
}

// name is what follows the word "GPU" wherever a person reads the report.
func (a *assessment) name() string {
	if a.hasOnlyAnAddress() {
		return a.PCIBusID
	}
	return strconv.Itoa(a.Index)
}

// names gives "GPU 1", "GPUs 0-3, 5" or "GPUs 1, 0000:5f:00.0".
func names(gpus []*assessment) string {
	return noun(gpus) + byNumber(len(gpus), " ", "s ") + nameList(gpus)
}

// nameList has the indexes first, and then the addresses.
func nameList(gpus []*assessment) string {
	var indexes []int
	var addresses []string
	for _, a := range gpus {
		if a.hasOnlyAnAddress() {
			addresses = append(addresses, a.name())
		} else {
			indexes = append(indexes, a.Index)
		}
	}
	return strings.Join(append(nonEmpty(indexList(indexes)), addresses...), ", ")
}

func byIndex(gpus []*assessment) []*assessment {
	return slices.SortedStableFunc(slices.Values(gpus), func(a, b *assessment) int { return a.Index - b.Index })
}

// indexNames gives "GPU 1" or "GPUs 1, 2".
func indexNames(indexes []int) string {
	return byNumber(len(indexes), "GPU ", "GPUs ") + indexList(indexes)
}

// indexList writes three or more in a row as a range, as in "0-3, 5".
func indexList(indexes []int) string {
	const shortestRange = 3
	left := slices.Sorted(slices.Values(indexes))
	var parts []string
	for len(left) > 0 {
		run := 1
		for run < len(left) && left[run] == left[0]+run {
			run++
		}
		part := strconv.Itoa(left[0])
		if run >= shortestRange {
			part += "-" + strconv.Itoa(left[run-1])
		} else {
			run = 1
		}
		parts = append(parts, part)
		left = left[run:]
	}
	return strings.Join(parts, ", ")
}

// instruction returns an action in a few words.
func instruction(action diagnosis.Action) string {
	return map[diagnosis.Action]string{
		diagnosis.Replace:       "replace the GPU",
		diagnosis.Reboot:        "reboot the node",
		diagnosis.Reset:         "reset the GPU",
		diagnosis.CheckPower:    "check the power supply",
		diagnosis.CheckLink:     "check the link",
		diagnosis.CheckCooling:  "check the cooling",
		diagnosis.CheckFirmware: "check the firmware",
		diagnosis.CheckSettings: "check the settings",
		diagnosis.CheckDriver:   "check the driver",
		diagnosis.None:          "no action",
	}[action]
}
