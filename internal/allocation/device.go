package allocation

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// GPU has all the names by which a scheduler may refer to a GPU or to its MIG instances.
type GPU struct {
	Identity  gpu.Identity
	Instances []gpu.MIGInstance
}

// Device is a GPU or a MIG instance, as a scheduler names it.
type Device struct {
	// name is a UUID of a GPU or of a MIG device, a GPU's index, or a device file such as nvidia0.
	// It is empty if the scheduler's name does not tell which GPU it is.
	name string
	// instance is the id of a GPU instance within the GPU of that name.
	instance string
}

const uuidDigits = `[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}`

// These are the forms in which schedulers name a device. The first group of a form is the Device's name.
// The second group, if there is one, is its instance. A form must match the whole name: HAMi's names,
// such as "GPU-UUID-3", begin with a UUID that need not be that of the GPU which the pod gets.
var (
	// uuidForm is that of NVIDIA's device plugin. With time-slicing or MPS, "::N" numbers the shares.
	uuidForm = regexp.MustCompile(`(?i)^((?:GPU|MIG)-` + uuidDigits + `)(?:::\d+)?$`)
	// oldMIGForm is a MIG device before R470. It ends in the GPU instance and the compute instance.
	oldMIGForm = regexp.MustCompile(`(?i)^MIG-(GPU-` + uuidDigits + `)/(\d+)/\d+(?:::\d+)?$`)
	// deviceFileForm is that of GKE's device plugin.
	deviceFileForm = regexp.MustCompile(`^(nvidia\d+)(?:/gi(\d+))?(?:/vgpu\d+)?$`)
	// indexForm is that of dcgm-exporter's job mapping.
	indexForm = regexp.MustCompile(`^(\d+)(?:\.(\d+))?$`)
)

// parseDevice reads a name in the first of the forms that fits.
func parseDevice(name string, forms ...*regexp.Regexp) (Device, bool) {
	for _, form := range forms {
		groups := form.FindStringSubmatch(name)
		if groups == nil {
			continue
		}
		device := Device{name: groups[1]}
		if len(groups) > 2 {
			device.instance = groups[2]
		}
		return device, true
	}
	return Device{}, false
}

// locateOn tells whether the device is that GPU or a part of it. For a MIG instance, it also returns the instance's id.
func (d Device) locateOn(card GPU) (instance string, found bool) {
	if d.name == "" {
		return "", false
	}
	// Kubernetes has names in lower case, and the driver has "GPU-" in upper case.
	for _, name := range []string{card.Identity.UUID, card.Identity.DeviceFile, strconv.Itoa(card.Identity.Index)} {
		if strings.EqualFold(d.name, name) {
			return d.instance, true
		}
	}
	for _, candidate := range card.Instances {
		if strings.EqualFold(d.name, candidate.UUID) {
			return candidate.ID, true
		}
	}
	return "", false
}

func (d Device) isOn(card GPU) bool {
	_, found := d.locateOn(card)
	return found
}
