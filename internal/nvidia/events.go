package nvidia

import (
	"errors"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// maxXidsAtOnce limits one call, in case the driver never stops giving events.
const maxXidsAtOnce = 4096

// ownEventTypes has the types of event that the driver sends in place of an ordinary Xid event, or beside it.
var ownEventTypes = map[uint64]uint64{
	nvml.EventTypeDramRetirementEvent: 63, nvml.EventTypeDramRetirementFailure: 64, nvml.EventTypeSingleBitEccErrorStorm: 92,
	nvml.EventTypeNonFatalPoisonError: 94, nvml.EventTypeFatalPoisonError: 95, nvml.EventTypeGpuRecoveryAction: 154,
	nvml.EventTypeGpuUnavailableError: gpu.XidUnavailable,
}

// faultEventTypes leaves out those of clocks, states and single corrected errors, which can come many times a second.
func faultEventTypes() (types uint64) {
	for own := range ownEventTypes {
		types |= own
	}
	return types | nvml.EventTypeXidCriticalError
}

// Xids implements gpu.Device. Each GPU has its own event set, so that one that
// is lost cannot hide the events of another.
func (d *Device) Xids() ([]gpu.Xid, error) {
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

	reports, err := drain(old)
	if old != d.events {
		_ = old.Free()
		err = nil
	}
	return reports, errors.Join(err, d.eventsErr)
}

func (d *Device) subscribe(handle nvml.Device) (nvml.EventSet, error) {
	const register = "nvmlDeviceRegisterEvents"
	if !d.driver.has(register, "nvmlDeviceGetSupportedEventTypes", "nvmlEventSetCreate", "nvmlEventSetWait_v2", "nvmlEventSetFree") {
		return nil, check(register, nvml.ERROR_FUNCTION_NOT_FOUND)
	}
	supported, ret := handle.GetSupportedEventTypes()
	supported &= faultEventTypes()
	if ret == nvml.SUCCESS && supported == 0 {
		ret = nvml.ERROR_NOT_SUPPORTED
	}
	if ret != nvml.SUCCESS {
		return nil, probe("nvmlDeviceGetSupportedEventTypes", ret)
	}
	set, ret := d.driver.library.EventSetCreate()
	if ret != nvml.SUCCESS {
		return nil, probe("nvmlEventSetCreate", ret)
	}
	if ret := handle.RegisterEvents(supported, set); ret != nvml.SUCCESS {
		_ = set.Free()
		return nil, probe(register, ret)
	}
	return set, nil
}

func drain(set nvml.EventSet) ([]gpu.Xid, error) {
	var reports []gpu.Xid
	for range maxXidsAtOnce {
		event, ret := set.Wait(0)
		if ret == nvml.ERROR_TIMEOUT {
			break
		}
		if ret != nvml.SUCCESS {
			return reports, check("nvmlEventSetWait", ret)
		}
		switch code, own := ownEventTypes[event.EventType]; {
		case event.EventType == nvml.EventTypeGpuUnavailableError:
			// The kernel passes the code, but nvml.h says that the data is 0, which is XidUnavailable.
			reports = append(reports, gpu.Xid{Code: event.EventData, Route: gpu.ByOwnEvent})
		case own:
			reports = append(reports, gpu.Xid{Code: code, Route: gpu.ByOwnEvent})
		case event.EventType&nvml.EventTypeXidCriticalError != 0:
			reports = append(reports, gpu.Xid{Code: event.EventData})
		}
	}
	return reports, nil
}
