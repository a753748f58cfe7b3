package nvidia

import (
	"errors"
	"math"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

func (c *collection) health() {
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

	// Under MIG the driver refuses this. A remapping still raises Xid 63, and a failed one Xid 64.
	const remap = "nvmlDeviceGetRemappedRows"
	if c.can(remap) {
		if correctable, uncorrectable, pending, failed, ret := c.handle.GetRemappedRows(); c.ok(remap, ret) {
			c.AddLabelled(gpu.RemappedRows, gpu.Correctable, float64(correctable))
			c.AddLabelled(gpu.RemappedRows, gpu.Uncorrectable, float64(uncorrectable))
			c.Add(gpu.RowRemapPending, oneIf(pending))
			c.Add(gpu.RowRemapFailed, oneIf(failed))
		}
	}

	if status, ok := get(&c.attempt, "nvmlDeviceGetRepairStatus", c.handle.GetRepairStatus); ok {
		c.Add(gpu.RepairPending, oneIf(status.BChannelRepairPending != 0 || status.BTpcRepairPending != 0))
	}

	action := field{id: nvml.FI_DEV_GET_GPU_RECOVERY_ACTION}
	if code, ok := c.fields(c.handle, action)[action]; ok {
		c.Add(gpu.RecoveryAction, code.value)
	}
}

func oneIf(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

// maxXidsAtOnce limits one call, in case the driver never stops giving events.
const maxXidsAtOnce = 4096

// Xids implements gpu.Device. Each GPU has its own event set, so that one that
// is lost cannot hide the events of another.
func (d *Device) Xids() ([]uint64, error) {
	old := d.events
	if current := d.attachment.Load(); current != d.eventsFor {
		// A GPU that has been away may have forgotten its registration.
		set, err := d.subscribe(current.handle)
		if err == nil {
			d.events = set
		}
		if err == nil || errors.Is(err, gpu.ErrUnsupported) {
			d.eventsFor = current
		}
		d.eventsErr = err
	}
	if old == nil {
		return nil, d.eventsErr
	}

	codes, err := drain(old)
	if old != d.events {
		_ = old.Free()
		err = nil
	}
	return codes, errors.Join(err, d.eventsErr)
}

func (d *Device) subscribe(handle nvml.Device) (nvml.EventSet, error) {
	const register = "nvmlDeviceRegisterEvents"
	if !d.driver.has(register, "nvmlDeviceGetSupportedEventTypes", "nvmlEventSetCreate", "nvmlEventSetWait_v2", "nvmlEventSetFree") {
		return nil, check(register, nvml.ERROR_FUNCTION_NOT_FOUND)
	}
	supported, ret := handle.GetSupportedEventTypes()
	if ret == nvml.SUCCESS && supported&nvml.EventTypeXidCriticalError == 0 {
		ret = nvml.ERROR_NOT_SUPPORTED
	}
	if ret != nvml.SUCCESS {
		return nil, probe("nvmlDeviceGetSupportedEventTypes", ret)
	}
	set, ret := d.driver.library.EventSetCreate()
	if ret != nvml.SUCCESS {
		return nil, probe("nvmlEventSetCreate", ret)
	}
	if ret := handle.RegisterEvents(nvml.EventTypeXidCriticalError, set); ret != nvml.SUCCESS {
		_ = set.Free()
		return nil, probe(register, ret)
	}
	return set, nil
}

func drain(set nvml.EventSet) ([]uint64, error) {
	var codes []uint64
	for range maxXidsAtOnce {
		event, ret := set.Wait(0)
		if ret == nvml.ERROR_TIMEOUT {
			break
		}
		if ret != nvml.SUCCESS {
			return codes, check("nvmlEventSetWait", ret)
		}
		if event.EventType&nvml.EventTypeXidCriticalError != 0 {
			codes = append(codes, event.EventData)
		}
	}
	return codes, nil
}
