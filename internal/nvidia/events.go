package nvidia

import (
	"errors"
	"strings"
	"sync"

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
		return d.inbox.take(), d.eventsErr
	}

	err := d.drain(old)
	if old != d.events {
		_ = old.Free()
		err = nil
	}
	return d.inbox.take(), errors.Join(err, d.eventsErr)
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

// drain gives each event to the GPU that it names, which need not be the one whose set has it.
func (d *Device) drain(set nvml.EventSet) error {
	for range maxXidsAtOnce {
		event, ret := set.Wait(0)
		if ret == nvml.ERROR_TIMEOUT {
			break
		}
		if ret != nvml.SUCCESS {
			return check("nvmlEventSetWait", ret)
		}
		if report, isFault := xidOf(event); isFault {
			if owner := d.ownerOf(event.Device); owner != nil {
				owner.inbox.put(report)
			}
		}
	}
	return nil
}

func xidOf(event nvml.EventData) (report gpu.Xid, isFault bool) {
	switch code, own := ownEventTypes[event.EventType]; {
	case event.EventType == nvml.EventTypeGpuUnavailableError:
		// The kernel passes the code, but nvml.h says that the data is 0, which is XidUnavailable.
		return gpu.Xid{Code: event.EventData, Route: gpu.ByOwnEvent}, true
	case own:
		return gpu.Xid{Code: code, Route: gpu.ByOwnEvent}, true
	default:
		return gpu.Xid{Code: event.EventData}, event.EventType&nvml.EventTypeXidCriticalError != 0
	}
}

// ownerOf returns nil for a GPU that this process does not watch. An event whose GPU cannot be told stays with d.
func (d *Device) ownerOf(handle nvml.Device) *Device {
	if handle == nil || handle == d.handle() {
		return d
	}
	// A GPU that is lost gives no UUID, so the handles come first.
	if owner := d.driver.findDevice(func(other *Device) bool { return other.handle() == handle }); owner != nil {
		return owner
	}
	uuid, ret := handle.GetUUID()
	if ret != nvml.SUCCESS || !strings.HasPrefix(uuid, "GPU-") {
		return d
	}
	return d.driver.findDevice(func(other *Device) bool { return other.uuid == uuid })
}

func (d *Driver) findDevice(matches func(*Device) bool) *Device {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, device := range d.devices {
		if matches(device) {
			return device
		}
	}
	return nil
}

// inbox has a GPU's events until its own goroutine asks for them. Any GPU's goroutine may add to it.
type inbox struct {
	mu      sync.Mutex
	reports []gpu.Xid
}

func (b *inbox) put(report gpu.Xid) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.reports) < maxXidsAtOnce {
		b.reports = append(b.reports, report)
	}
}

func (b *inbox) take() []gpu.Xid {
	b.mu.Lock()
	defer b.mu.Unlock()
	taken := b.reports
	b.reports = nil
	return taken
}
