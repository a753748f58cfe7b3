package gpu

import (
	"os"
	"path/filepath"
	"strings"
)

// IsPassThrough reports whether a kernel driver of that name hands its device to virtual machines.
func IsPassThrough(driver string) bool {
	return strings.Contains(driver, "vfio") || driver == "pci-stub" || driver == "pciback"
}

// PCIDrivers returns the name of the kernel driver of each NVIDIA GPU, by Slot. The name is empty for a GPU without a driver.
func PCIDrivers(sysfs string) map[string]string {
	drivers := map[string]string{}
	devices, _ := filepath.Glob(filepath.Join(sysfs, "bus/pci/devices/*.0"))
	for _, device := range devices {
		if !isNVIDIAGPU(device) {
			continue
		}
		link, _ := os.Readlink(filepath.Join(device, "driver")) // without a driver there is no link
		_, driver := filepath.Split(link)
		drivers[Slot(filepath.Base(device))] = driver
	}
	return drivers
}

// isNVIDIAGPU takes a device's directory in sysfs.
func isNVIDIAGPU(device string) bool {
	const (
		nvidiaVendor           = "0x10de"
		displayControllerClass = "0x03"
	)
	startsWith := func(file, prefix string) bool {
		text, _ := os.ReadFile(filepath.Join(device, file)) // a device that has just gone is no GPU
		return strings.HasPrefix(string(text), prefix)
	}
	return startsWith("vendor", nvidiaVendor) && startsWith("class", displayControllerClass)
}

// Slot returns a PCI address in a form that is the same in NVML, nvidia-smi and the kernel log.
// They differ in case, in the width of the domain, and in whether they give the function after a dot.
func Slot(busID string) string {
	slot, _, _ := strings.Cut(strings.ToLower(busID), ".")
	return strings.TrimLeft(slot, "0")
}
