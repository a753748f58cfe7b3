package nvidia

import (
	"math"
	"slices"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// health is a round of the health collector.
func (c *collection) health(inforom *inforomState) {
	// The recovery action comes first, because the driver answers it from the host's memory even when the GPU is lost.
	c.essential(gpu.Key{Reading: gpu.RecoveryAction}, c.recoveryAction)
	c.essential(gpu.Key{Reading: gpu.ECCErrors, Label: gpu.Uncorrectable}, c.eccErrors)
	c.essential(gpu.Key{Reading: gpu.RowRemapPending}, c.remappedRows)
	c.optional(gpu.RetiredPages, c.retiredPages)
	c.optional(gpu.FabricState, c.fabric)
	c.optional(gpu.VGPUUnlicensed, c.licence)
	c.repairFlags()
	measure(c, gpu.ECCEnabled, unchanged, "nvmlDeviceGetEccMode", func() (nvml.EnableState, nvml.Return) {
		current, _, ret := c.handle.GetEccMode()
		return current, ret
	})
	// The InfoROM comes last, because any of the calls above can report that it is corrupt.
	c.inforom(inforom)
}

func (c *collection) recoveryAction() {
	if code, ok := c.field(nvml.FI_DEV_GET_GPU_RECOVERY_ACTION); ok {
		c.result.Add(gpu.RecoveryAction, code)
		return
	}

	// Older drivers have two flags instead. These are the codes of the same actions.
	const (
		noAction      = 0
		reset         = 1
		drainAndReset = 4
	)
	resetFlag := field{id: nvml.FI_DEV_RESET_STATUS}
	drainFlag := field{id: nvml.FI_DEV_DRAIN_AND_RESET_STATUS}
	switch flags := c.fields(resetFlag, drainFlag); {
	case flags[resetFlag] != 0:
		c.result.Add(gpu.RecoveryAction, reset)
	case flags[drainFlag] != 0:
		c.result.Add(gpu.RecoveryAction, drainAndReset)
	case len(flags) > 0:
		c.result.Add(gpu.RecoveryAction, noAction)
	}
}

func (c *collection) eccErrors() {
	c.eccCount(gpu.Uncorrectable, nvml.MEMORY_ERROR_TYPE_UNCORRECTED)
	c.eccCount(gpu.Correctable, nvml.MEMORY_ERROR_TYPE_CORRECTED)
}

// eccCount reads the volatile count, which restarts with the driver. So an
// error that has been dealt with does not mark the card as faulty for ever.
func (c *collection) eccCount(label string, kind nvml.MemoryErrorType) {
	read := func() (uint64, nvml.Return) { return c.handle.GetTotalEccErrors(kind, nvml.VOLATILE_ECC) }
	if count, ok := get(c.calls, "nvmlDeviceGetTotalEccErrors", read); ok && count != math.MaxUint64 {
		c.result.AddLabelled(gpu.ECCErrors, label, float64(count))
	}
}

// remappedRows gives nothing under MIG. A remapping still raises Xid 63 there, and a failed one Xid 64.
func (c *collection) remappedRows() {
	const symbol = "nvmlDeviceGetRemappedRows"
	if !c.calls.canCall(symbol) {
		return
	}
	correctable, uncorrectable, pending, failed, ret := c.handle.GetRemappedRows()
	if !c.calls.succeeded(symbol, ret) {
		return
	}
	c.result.AddLabelled(gpu.RemappedRows, gpu.Correctable, float64(correctable))
	c.result.AddLabelled(gpu.RemappedRows, gpu.Uncorrectable, float64(uncorrectable))
	c.result.Add(gpu.RowRemapPending, oneIf(pending))
	c.result.Add(gpu.RowRemapFailed, oneIf(failed))
}

// retiredPages is for the cards before Ampere, which retire a page where newer ones remap a row.
func (c *collection) retiredPages() {
	if remapsRows := c.result.Has(gpu.RowRemapFailed); remapsRows {
		return
	}
	singleBit := field{id: nvml.FI_DEV_RETIRED_SBE}
	doubleBit := field{id: nvml.FI_DEV_RETIRED_DBE}
	pending := field{id: nvml.FI_DEV_RETIRED_PENDING}
	if values := c.fields(singleBit, doubleBit, pending); len(values) == 3 {
		c.result.Add(gpu.RetiredPages, values[singleBit]+values[doubleBit])
		c.result.Add(gpu.RowRemapPending, oneIf(values[pending] != 0))
	}
}

// licence reads only in a vGPU guest. Other GPUs list features that they need no licence for.
func (c *collection) licence() {
	mode, _ := get(c.calls, "nvmlDeviceGetVirtualizationMode", c.handle.GetVirtualizationMode)
	if mode != nvml.GPU_VIRTUALIZATION_MODE_VGPU {
		return
	}
	answer, ok := get(c.calls, "nvmlDeviceGetGridLicensableFeatures_v4", c.handle.GetGridLicensableFeatures)
	if !ok || answer.IsGridLicenseSupported == 0 || answer.LicensableFeaturesCount == 0 {
		return
	}
	count := min(int(answer.LicensableFeaturesCount), len(answer.GridLicensableFeatures))
	licensed := slices.ContainsFunc(answer.GridLicensableFeatures[:count], func(feature nvml.GridLicensableFeature) bool {
		return feature.FeatureState != 0
	})
	c.result.Add(gpu.VGPUUnlicensed, oneIf(!licensed))
}

// repairFlags reads whether the card waits for a repair, or is beyond one.
func (c *collection) repairFlags() {
	c.flag(gpu.RepairPending, "nvmlDeviceGetRepairStatus", func() (bool, nvml.Return) {
		status, ret := c.handle.GetRepairStatus()
		return status.BChannelRepairPending != 0 || status.BTpcRepairPending != 0, ret
	})
	c.flag(gpu.SRAMThresholdExceeded, "nvmlDeviceGetSramEccErrorStatus", func() (bool, nvml.Return) {
		status, ret := c.handle.GetSramEccErrorStatus()
		return status.BThresholdExceeded != 0, ret
	})
	c.flag(gpu.MemoryUnrepairable, "nvmlDeviceGetUnrepairableMemoryFlag_v1", func() (bool, nvml.Return) {
		status, ret := c.handle.GetUnrepairableMemoryFlag_v1()
		return status.BUnrepairableMemory != 0, ret
	})
}

// flag adds an optional reading that is set or clear.
func (c *collection) flag(reading gpu.Reading, symbol string, call func() (bool, nvml.Return)) {
	c.optional(reading, func() {
		if set, ok := get(c.calls, symbol, call); ok {
			c.result.Add(reading, oneIf(set))
		}
	})
}

// inforomState is the result of the latest validation of the InfoROM. Without a result, both flags are false.
type inforomState struct {
	due            time.Time
	valid, corrupt bool
}

// inforom validates the InfoROM only once an hour, because that reads the card's flash memory.
func (c *collection) inforom(state *inforomState) {
	if now := time.Now(); !now.Before(state.due) && c.calls.canCall("nvmlDeviceValidateInforom") {
		ret := c.handle.ValidateInforom()
		state.due = now.Add(time.Hour)
		state.valid = ret == nvml.SUCCESS
		state.corrupt = ret == nvml.ERROR_CORRUPTED_INFOROM
	}
	switch {
	case state.corrupt || c.calls.misses.corruptInfoROM > 0:
		c.result.Add(gpu.InfoROMCorrupt, 1)
	case state.valid:
		c.result.Add(gpu.InfoROMCorrupt, 0)
	}
}
