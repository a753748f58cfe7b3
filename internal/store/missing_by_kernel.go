package store

import (
	"fmt"
	"slices"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// showNamedByKernel adds the GPUs of which the kernel log tells a serious fault, and which the driver does not list.
func (r *rollCall) showNamedByKernel() {
	for _, line := range slices.Clone(r.store.waitingLines) {
		if !r.tellsOfAMissingGPU(&line) {
			continue
		}
		if r.seesOnlySome() {
			r.store.AddKernelNote(fmt.Sprintf("The kernel log tells of a fault of the GPU at %s, which is not one of this process's GPUs.", line.busID))
			continue
		}
		r.store.options.Logger.Error("The kernel log names a GPU that the driver does not list", "pci_bus_id", line.busID)
		identity := gpu.Identity{Index: r.freeIndex(), PCIBusID: line.busID + ".0"}
		wasInThatSlot := func(known Known) bool { return gpu.Slot(known.PCIBusID) == gpu.Slot(line.busID) }
		if n := slices.IndexFunc(r.store.absent, wasInThatSlot); n >= 0 {
			r.store.absent[n].Excused = false
			identity = r.store.absent[n].Identity
		}
		r.store.showPlaceholder(r.takeUnnamed(identity.Index), identity, notListed("the kernel log names it, and the driver does not list it"))
	}
}

func (r *rollCall) tellsOfAMissingGPU(line *kernelLine) bool {
	isSerious := line.failedToStart || diagnosis.XidAction(line.report) != diagnosis.None
	if line.busID == "" || !isSerious {
		return false
	}
	isSettled := slices.ContainsFunc(r.store.absent, line.isSettledBy)
	return !isSettled && !r.hasGPUIn(gpu.Slot(line.busID)) && !isHandedOver(r.drivers, line.busID)
}

// hasGPUIn tells that the store has a GPU in that slot, whether it answers or not.
func (r *rollCall) hasGPUIn(slot string) bool {
	return slices.ContainsFunc(r.store.GPUs(), func(g *GPU) bool { return g.slot == slot })
}

// isSettledBy tells that the line is about that GPU, and that it has been told before or repaired since.
func (l *kernelLine) isSettledBy(known Known) bool {
	wasRepaired := known.Memory.Repaired && l.at-l.report.Age <= known.Memory.RepairedAt
	return gpu.Slot(known.PCIBusID) == gpu.Slot(l.busID) && (wasRepaired || l.report.Line <= known.Memory.LastLine)
}

// seesOnlySome tells that the process was given only some of the node's GPUs, by a flag, a cgroup or a container.
func (r *rollCall) seesOnlySome() bool {
	r.store.mu.Lock()
	isLimited := len(r.store.options.Devices) > 0 || len(r.store.forbidden) > 0
	r.store.mu.Unlock()
	if isLimited {
		return true
	}
	// A GPU that the driver counts and cannot name could be in any slot.
	if len(r.unnamed) > 0 {
		return false
	}
	// A container shows as a GPU that the kernel's driver has, that this process does not see, and of which no fault is known.
	for slot, driver := range r.drivers {
		isInKernelLog := slices.ContainsFunc(r.store.waitingLines, func(line kernelLine) bool { return gpu.Slot(line.busID) == slot })
		if driver == "nvidia" && !r.hasGPUIn(slot) && !isInKernelLog {
			return true
		}
	}
	return false
}

func (r *rollCall) freeIndex() (index int) {
	for _, g := range r.store.GPUs() {
		index = max(index, g.Description().Index+1)
	}
	return index
}
