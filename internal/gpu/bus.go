package gpu

import (
	"os"
	"path/filepath"
	"strings"
)

// IsPassThrough tells that a driver of the kernel hands its device to virtual machines.
func IsPassThrough(driver string) bool {
	return strings.Contains(driver, "vfio") || driver == "pci-stub" || driver == "pciback"
}

// PCIDrivers returns the kernel's driver for each of NVIDIA's GPUs, by Slot. It is empty for a GPU that has none.
func PCIDrivers(sysfs string) map[string]string {
	const nvidia, displayController = "0x10de", "0x03"
	startsWith := func(path, prefix string) bool {
		text, _ := os.ReadFile(path) // a device that has just gone is no GPU
		return strings.HasPrefix(string(text), prefix)
	}
	drivers := map[string]string{}
	devices, _ := filepath.Glob(filepath.Join(sysfs, "bus/pci/devices/*.0"))
	for _, device := range devices {
		if startsWith(device+"/vendor", nvidia) && startsWith(device+"/class", displayController) {
			link, _ := os.Readlink(device + "/driver")
			_, drivers[Slot(filepath.Base(device))] = filepath.Split(link)
		}
	}
	return drivers
}
