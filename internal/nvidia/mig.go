package nvidia

import (
	"slices"
	"strconv"
	"strings"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// instance is a GPU instance under MIG. One that is split into compute instances has
// several MIG devices, which share its memory. The first of them stands for all.
type instance struct {
	id            int
	uuid, profile string
}

// maxMIGDevices bounds the search if the driver's count is nonsense.
const maxMIGDevices = 64

// mig is a round of the MIG collector. It takes the instances of the previous round, and returns the present ones.
// It reads the whole layout each time, because handles become invalid when the layout changes.
func (c *collection) mig(known []instance) []instance {
	enabled, ok := c.migEnabled()
	if ok {
		c.result.Add(gpu.MIGEnabled, oneIf(enabled))
	}
	if !enabled {
		return nil
	}

	var found []instance
	slots, _ := get(c.calls, "nvmlDeviceGetMaxMigDeviceCount", c.handle.GetMaxMigDeviceCount)
	for slot := range min(slots, maxMIGDevices) {
		handle, ok := get(c.calls, "nvmlDeviceGetMigDeviceHandleByIndex", func() (nvml.Device, nvml.Return) {
			return c.handle.GetMigDeviceHandleByIndex(slot)
		})
		if !ok {
			continue
		}
		next, ok := c.instanceOf(handle, known)
		if !ok || slices.ContainsFunc(found, func(other instance) bool { return other.id == next.id }) {
			continue
		}
		found = append(found, next)
		c.addInstance(next, handle)
	}
	return found
}

func (c *collection) migEnabled() (enabled, ok bool) {
	return get(c.calls, "nvmlDeviceGetMigMode", func() (bool, nvml.Return) {
		current, _, ret := c.handle.GetMigMode()
		return current == nvml.DEVICE_MIG_ENABLE, ret
	})
}

// instanceOf returns the GPU instance of a MIG device. It saves a call if the profile of that UUID is known.
func (c *collection) instanceOf(handle nvml.Device, known []instance) (instance, bool) {
	id, ok := get(c.calls, "nvmlDeviceGetGpuInstanceId", handle.GetGpuInstanceId)
	if !ok {
		return instance{}, false
	}
	uuid, _ := get(c.calls, "nvmlDeviceGetUUID", handle.GetUUID)
	for _, old := range known {
		complete := old.uuid != "" && old.profile != ""
		if complete && old.id == id && old.uuid == uuid {
			return old, true
		}
	}
	name, _ := get(c.calls, "nvmlDeviceGetName", handle.GetName)
	return instance{id: id, uuid: uuid, profile: profileOf(name)}, true
}

// profileOf returns the GPU instance's profile from a MIG device's name. For
// "NVIDIA A100 MIG 1c.3g.20gb" that is "3g.20gb", because "1c." belongs to the compute instance.
func profileOf(name string) string {
	_, profile, _ := strings.Cut(name, "MIG ")
	if _, rest, found := strings.Cut(profile, "c."); found {
		return rest
	}
	return profile
}

func (c *collection) addInstance(found instance, handle nvml.Device) {
	served := gpu.MIGInstance{ID: strconv.Itoa(found.id), UUID: gpu.Printable(found.uuid), Profile: gpu.Printable(found.profile)}
	if memory, ok := c.memoryOf(handle); ok {
		served.MemoryUsed = memory.used
		served.MemoryTotal = memory.total
	}
	c.result.Instances = append(c.result.Instances, served)
}
