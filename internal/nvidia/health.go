package nvidia

import (
	"cmp"
	"math"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// healthState is what the health group keeps between rounds.
type healthState struct {
	inforomDue   time.Time
	inforomKnown bool
	inforomBad   bool
}

func (c *collection) health(state *healthState) {
	// This comes first, because the driver answers it from the host's memory even when the GPU is lost.
	c.essential(c.recoveryAction, gpu.Key{Reading: gpu.RecoveryAction})
	c.essential(c.eccErrors, gpu.Key{Reading: gpu.ECCErrors, Label: gpu.Uncorrectable})
	c.essential(c.remappedRows, gpu.Key{Reading: gpu.RowRemapPending})
	c.optional(c.retiredPages, gpu.RetiredPages)
	c.optional(c.fabric, gpu.FabricState)
	c.optional(c.licence, gpu.VGPUUnlicensed)
	flag(c, gpu.RepairPending, "nvmlDeviceGetRepairStatus", c.handle.GetRepairStatus, func(s nvml.RepairStatus) uint32 {
		return s.BChannelRepairPending | s.BTpcRepairPending
	})
	flag(c, gpu.SRAMThresholdExceeded, "nvmlDeviceGetSramEccErrorStatus", c.handle.GetSramEccErrorStatus, func(s nvml.EccSramErrorStatus) uint32 {
		return s.BThresholdExceeded
	})
	flag(c, gpu.MemoryUnrepairable, "nvmlDeviceGetUnrepairableMemoryFlag_v1", c.handle.GetUnrepairableMemoryFlag_v1, func(s nvml.UnrepairableMemoryStatus_v1) uint32 {
		return s.BUnrepairableMemory
	})
	measure(c, gpu.ECCEnabled, 1, "nvmlDeviceGetEccMode", func() (nvml.EnableState, nvml.Return) {
		current, _, ret := c.handle.GetEccMode()
		return current, ret
	})
	c.inforom(state)
}

// flag reads an optional reading that is set or clear.
func flag[T comparable](c *collection, reading gpu.Reading, symbol string, call func() (T, nvml.Return), set func(T) uint32) {
	c.optional(func() {
		if status, ok := get(&c.attempt, symbol, call); ok {
			c.Add(reading, oneIf(set(status) != 0))
		}
	}, reading)
}

func (c *collection) recoveryAction() {
	// The other two fields cover the drivers from before the first.
	const resetCode, drainAndResetCode = 1, 4
	action, reset, drain := field{id: nvml.FI_DEV_GET_GPU_RECOVERY_ACTION}, field{id: nvml.FI_DEV_RESET_STATUS}, field{id: nvml.FI_DEV_DRAIN_AND_RESET_STATUS}
	if code, ok := c.fields(c.handle, action)[action]; ok {
		c.Add(gpu.RecoveryAction, code)
	} else if older := c.fields(c.handle, reset, drain); len(older) > 0 {
		c.Add(gpu.RecoveryAction, cmp.Or(resetCode*min(older[reset], 1), drainAndResetCode*min(older[drain], 1)))
	}
}

func (c *collection) eccErrors() {
	for label, kind := range map[string]nvml.MemoryErrorType{
		gpu.Correctable: nvml.MEMORY_ERROR_TYPE_CORRECTED, gpu.Uncorrectable: nvml.MEMORY_ERROR_TYPE_UNCORRECTED,
	} {
		// Volatile counts restart with the driver, so an error that has been
		// dealt with does not mark the card as faulty for ever.
		read := func() (uint64, nvml.Return) { return c.handle.GetTotalEccErrors(kind, nvml.VOLATILE_ECC) }
		if count, ok := get(&c.attempt, "nvmlDeviceGetTotalEccErrors", read); ok && count != math.MaxUint64 {
			c.AddLabelled(gpu.ECCErrors, label, float64(count))
		}
	}
}

// remappedRows is refused under MIG. A remapping still raises Xid 63, and a failed one Xid 64.
func (c *collection) remappedRows() {
	const remap = "nvmlDeviceGetRemappedRows"
	if !c.can(remap) {
		return
	}
	if correctable, uncorrectable, pending, failed, ret := c.handle.GetRemappedRows(); c.ok(remap, ret) {
		c.AddLabelled(gpu.RemappedRows, gpu.Correctable, float64(correctable))
		c.AddLabelled(gpu.RemappedRows, gpu.Uncorrectable, float64(uncorrectable))
		c.Add(gpu.RowRemapPending, oneIf(pending))
		c.Add(gpu.RowRemapFailed, oneIf(failed))
	}
}

// retiredPages is for the cards before Ampere, which retire a page where newer ones remap a row.
func (c *collection) retiredPages() {
	if c.has(gpu.Key{Reading: gpu.RowRemapFailed}) {
		return
	}
	single, double, pending := field{id: nvml.FI_DEV_RETIRED_SBE}, field{id: nvml.FI_DEV_RETIRED_DBE}, field{id: nvml.FI_DEV_RETIRED_PENDING}
	if values := c.fields(c.handle, single, double, pending); len(values) == 3 {
		c.Add(gpu.RetiredPages, values[single]+values[double])
		c.Add(gpu.RowRemapPending, min(values[pending], 1))
	}
}

// inforom validates the InfoROM rarely, because that reads the card's flash memory.
func (c *collection) inforom(state *healthState) {
	const validate = "nvmlDeviceValidateInforom"
	if now := time.Now(); !now.Before(state.inforomDue) && c.can(validate) {
		ret := c.handle.ValidateInforom()
		state.inforomDue, state.inforomBad = now.Add(time.Hour), ret == nvml.ERROR_CORRUPTED_INFOROM
		state.inforomKnown = state.inforomBad || ret == nvml.SUCCESS
	}
	corrupt := state.inforomBad || c.corruptInfoROM > 0
	if state.inforomKnown || corrupt {
		c.Add(gpu.InfoROMCorrupt, oneIf(corrupt))
	}
}

func oneIf(set bool) float64 {
	if set {
		return 1
	}
	return 0
}
