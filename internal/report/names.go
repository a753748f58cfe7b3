package report

import (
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
	}[name]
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
