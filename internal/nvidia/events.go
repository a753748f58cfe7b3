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

// ownEventTypes has the Xid of each type of event that stands for one code.
// The driver sends such an event in place of an ordinary Xid event, or beside it.
var ownEventTypes = map[uint64]uint64{
	nvml.EventTypeDramRetirementEvent:    63,
	nvml.EventTypeDramRetirementFailure:  64,
	nvml.EventTypeSingleBitEccErrorStorm: 92,
	nvml.EventTypeNonFatalPoisonError:    94,
	nvml.EventTypeFatalPoisonError:       95,
	nvml.EventTypeGpuRecoveryAction:      gpu.XidRecoveryAction,
}

// faultEventTypes returns the mask of the events that report a fault. It leaves out the
// events of clocks, states and single corrected errors, which can come many times a second.
func faultEventTypes() uint64 {
	var mask uint64 = nvml.EventTypeXidCriticalError | nvml.EventTypeGpuUnavailableError
	for eventType := range ownEventTypes {
		mask |= eventType
	}
	return mask
}

// subscription is a GPU's registration for events. Each GPU has its own event
// set, so that a GPU that is lost cannot hide the events of another.
type subscription struct {
	// set is nil until a registration has succeeded.
	set nvml.EventSet
	// settledFor is the attachment for which the registration succeeded, or was found unsupported.
	settledFor *attachment
	// err is the error of the latest registration.
	err error
}

// Xids implements gpu.Device.
func (d *Device) Xids() ([]gpu.Xid, error) {
	// The new set is made before the old one is emptied, so that no event falls between the two.
	oldSet := d.subscription.set
	d.renewSubscription()
	if oldSet == nil {
		return d.inbox.take(), d.subscription.err
	}

	drainErr := d.drain(oldSet)
	if replaced := oldSet != d.subscription.set; replaced {
		_ = oldSet.Free()
		drainErr = nil // the new set works
	}
	return d.inbox.take(), errors.Join(drainErr, d.subscription.err)
}

// renewSubscription registers once for each attachment, because a GPU that has
// been away may have forgotten its registration. After a failure, the next call tries again.
func (d *Device) renewSubscription() {
	current := d.attachment.Load()
	if current == d.subscription.settledFor {
		return
	}
	set, err := d.subscribe(current.handle)
	d.subscription.err = err
	if err == nil {
		d.subscription.set = set
	}
	if err == nil || errors.Is(err, gpu.ErrUnsupported) {
		d.subscription.settledFor = current
	}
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
		return nil, checkOptional("nvmlDeviceGetSupportedEventTypes", ret)
	}
	set, ret := d.driver.library.EventSetCreate()
	if ret != nvml.SUCCESS {
		return nil, checkOptional("nvmlEventSetCreate", ret)
	}
	if ret := handle.RegisterEvents(supported, set); ret != nvml.SUCCESS {
		_ = set.Free()
		return nil, checkOptional(register, ret)
	}
	return set, nil
}

// drain empties the set. Each event goes to the inbox of the GPU that it names, which can be another GPU.
func (d *Device) drain(set nvml.EventSet) error {
	for range maxXidsAtOnce {
		event, ret := set.Wait(0)
		if ret == nvml.ERROR_TIMEOUT {
			break
		}
		if ret != nvml.SUCCESS {
			return check("nvmlEventSetWait", ret)
		}
		xid, isFault := xidOf(event)
		if !isFault {
			continue
		}
		if owner := d.ownerOf(event.Device); owner != nil {
			owner.inbox.put(xid)
		}
	}
	return nil
}

func xidOf(event nvml.EventData) (xid gpu.Xid, isFault bool) {
	if event.EventType == nvml.EventTypeGpuUnavailableError {
		// The kernel passes the Xid as the event's data, but nvml.h says that the data is 0.
		// Both are right here, because 0 is gpu.XidUnavailable.
		return gpu.Xid{Code: event.EventData, Route: gpu.ByOwnEvent}, true
	}
	if code, found := ownEventTypes[event.EventType]; found {
		return gpu.Xid{Code: code, Route: gpu.ByOwnEvent}, true
	}
	return gpu.Xid{Code: event.EventData, Route: gpu.ByEvent}, event.EventType&nvml.EventTypeXidCriticalError != 0
}

// ownerOf returns the GPU that an event names, or nil if this process does not watch that GPU.
// An event whose GPU cannot be told stays with d.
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
	mu   sync.Mutex
	xids []gpu.Xid
}

func (b *inbox) put(xid gpu.Xid) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.xids) < maxXidsAtOnce {
		b.xids = append(b.xids, xid)
	}
}

func (b *inbox) take() []gpu.Xid {
	b.mu.Lock()
	defer b.mu.Unlock()
	taken := b.xids
	b.xids = nil
	return taken
}
