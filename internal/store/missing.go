package store

import (
	"fmt"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/history"
)

// identifyPatience is how long the search waits for a GPU to tell its slot.
const identifyPatience = 4 * time.Second

// search is one comparison of the GPUs that answer with those that should.
type search struct {
	*Store
	// drivers is as in Options.PCIDrivers.
	drivers map[string]string
	// listed are the GPUs that the driver has named, and unnamed those that it only counts.
	listed, unnamed []*GPU
}

// reconcile shows each GPU that should be there and is not as lost. The state and the kernel log tell which should.
func (s *Store) reconcile() {
	if !s.searched {
		return
	}
	s.mu.Lock()
	driverErr := s.driverErr
	s.mu.Unlock()
	if driverErr != nil {
		s.showHeldXids(driverErr)
		s.countExpected(nil)
		return
	}

	c := search{Store: s}
	for _, g := range s.GPUs() {
		switch d := g.Description(); {
		case d.Remembered:
		case d.UUID == "":
			c.unnamed = append(c.unnamed, g)
		case d.PCIBusID == "" && d.Model == "" && !g.isDown() && s.options.Clock.Now() < identifyPatience:
			return // the sampler calls again
		default:
			c.listed = append(c.listed, g)
		}
	}
	if s.options.PCIDrivers != nil {
		c.drivers = s.options.PCIDrivers()
	}
	c.withdrawStandIns()
	c.forgetAnotherMachine()
	c.forgetReplaced()
	c.showMissing()
	c.showNamedByKernel()
	c.hideExplained()
	s.countExpected(c.drivers)
}

func (g *GPU) isDown() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.fault != nil
}

// isHandedOver tells that a virtual machine has the GPU in that slot.
func isHandedOver(drivers map[string]string, busID string) bool {
	return gpu.IsPassThrough(drivers[gpu.Slot(busID)])
}

// isSought tells that this process should see the GPU.
func (s *Store) isSought(known *Known) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.options.Devices.Includes(known.Identity) && s.forbidden[known.Index] == nil
}

// showHeldXids keeps a serious Xid in sight while the driver is down. Other GPUs are not lost, because the driver may yet load.
func (s *Store) showHeldXids(driverErr error) {
	for _, known := range slices.Clone(s.absent) {
		isHeld := func(i history.Incident) bool { return i.Holding && !i.Rule().Mild }
		if s.isSought(&known) && slices.ContainsFunc(known.Memory.Incidents, isHeld) {
			s.standIn(nil, known.Identity, driverErr)
		}
	}
}

// standIn shows a GPU that does not answer. It uses unnamed if that is not nil.
func (s *Store) standIn(unnamed *GPU, identity gpu.Identity, fault error) {
	g := unnamed
	if g == nil {
		g = s.add(gpu.Identity{Index: identity.Index})
		g.SetFault(s.options.Clock.Now(), fault)
	}
	g.describe(func(d *Description) { d.Remembered = true })
	g.setIdentity(identity)
	s.recognise(g)
	s.placeInSlot(g, identity.PCIBusID)
}

// withdrawStandIns removes those whose absence is explained, or whose slot has a GPU that answers.
func (c *search) withdrawStandIns() {
	for _, g := range c.GPUs() {
		d := g.Description()
		if d.Remembered && (g.isExcused() || isHandedOver(c.drivers, d.PCIBusID) || c.inSlot(d.PCIBusID) != nil) {
			c.remove(g)
		}
	}
}

func (g *GPU) isExcused() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.excused
}

// inSlot returns the GPU that answers at that address, or nil.
func (c *search) inSlot(busID string) *GPU {
	for _, g := range c.listed {
		if busID != "" && g.slot == gpu.Slot(busID) && !g.isDown() {
			return g
		}
	}
	return nil
}

// forgetAnotherMachine is for a disk that has moved: none of the remembered GPUs is here, and others are.
func (c *search) forgetAnotherMachine() {
	c.mu.Lock()
	isOpen := !c.kept.Since.IsZero()
	c.mu.Unlock()
	if c.compared || !isOpen {
		return
	}
	c.compared = true
	isMissed := func(k Known) bool { return c.isSought(&k) && !isHandedOver(c.drivers, k.PCIBusID) }
	if len(c.listed) > 0 && len(c.options.Devices) == 0 && !c.recognisedAny && slices.ContainsFunc(c.absent, isMissed) {
		c.options.Logger.Warn("None of the remembered GPUs is here, so this is another machine, and its state starts afresh")
		c.absent = nil
		c.setKnownSince(c.options.Clock.Origin())
	}
}

func (c *search) forgetReplaced() {
	c.absent = slices.DeleteFunc(c.absent, func(known Known) bool {
		successor := c.inSlot(known.PCIBusID)
		if successor == nil {
			// Until a reboot, the record of an excused GPU keeps the kernel's lines about it from counting again.
			wasBeforeBoot := known.Memory.RepairedAt <= -c.Source().Uptime && known.Memory.LastLine == 0
			return known.Excused && wasBeforeBoot
		}
		d := successor.Description()
		if known.UUID == "" {
			successor.remember(&known) // it is the GPU that only the kernel had named
			return true
		}
		c.options.Logger.Info("A GPU was replaced", "gpu", known.Index, "uuid", known.UUID, "serial", known.Serial, "by", d.UUID)
		if d.Model == known.Model {
			successor.remember(&Known{Memory: history.Memory{Best: known.Memory.Best}})
		}
		return true
	})
}

// takeUnnamed returns a GPU that the driver counts and cannot name, at that index if there is one.
func (c *search) takeUnnamed(index int) *GPU {
	if len(c.unnamed) == 0 {
		return nil
	}
	n := max(slices.IndexFunc(c.unnamed, func(g *GPU) bool { return g.Description().Index == index }), 0)
	g := c.unnamed[n]
	c.unnamed = slices.Delete(c.unnamed, n, n+1)
	return g
}

func notListed(what string) error {
	return &gpu.Fault{
		What: what, Class: gpu.ErrLost,
		Remedy: "Compare nvidia-smi -L with lspci, and look for Xid errors in dmesg. If it was taken out on purpose, run gpupulse_exporter repaired.",
	}
}

func (c *search) showMissing() {
	for _, known := range slices.Clone(c.absent) {
		if !known.Excused && c.isSought(&known) && !isHandedOver(c.drivers, known.PCIBusID) {
			c.options.Logger.Error("A GPU that this node had is missing", "gpu", known.Index, "uuid", known.UUID, "serial", known.Serial, "pci_bus_id", known.PCIBusID)
			c.standIn(c.takeUnnamed(known.Index), known.Identity, notListed("the driver does not list it"))
		}
	}
}

// showNamedByKernel adds the GPUs of which the kernel log tells a serious fault, and which the driver does not list.
func (c *search) showNamedByKernel() {
	for _, line := range slices.Clone(c.waiting) {
		slot := gpu.Slot(line.busID)
		isSerious := line.failedToStart || diagnosis.XidAction(line.report) != diagnosis.None
		isShown := slices.ContainsFunc(c.GPUs(), func(g *GPU) bool { return g.slot == slot })
		isSettled := slices.ContainsFunc(c.absent, line.isSettledBy)
		switch {
		case line.busID == "" || !isSerious || isShown || isSettled || isHandedOver(c.drivers, line.busID):
		case c.seesOnlySome():
			c.AddKernelNote(fmt.Sprintf("The kernel log tells of a fault of the GPU at %s, which is not one of this process's GPUs.", line.busID))
		default:
			c.options.Logger.Error("The kernel log names a GPU that the driver does not list", "pci_bus_id", line.busID)
			identity := gpu.Identity{Index: c.freeIndex(), PCIBusID: line.busID + ".0"}
			if n := slices.IndexFunc(c.absent, func(k Known) bool { return gpu.Slot(k.PCIBusID) == slot }); n >= 0 {
				c.absent[n].Excused = false
				identity = c.absent[n].Identity
			}
			c.standIn(c.takeUnnamed(identity.Index), identity, notListed("the kernel log names it, and the driver does not list it"))
		}
	}
}

// isSettledBy tells that the line is about that GPU, and that it has been told before or repaired since.
func (l *kernelLine) isSettledBy(known Known) bool {
	wasRepaired := known.Memory.Repaired && l.at-l.report.Age <= known.Memory.RepairedAt
	return gpu.Slot(known.PCIBusID) == gpu.Slot(l.busID) && (wasRepaired || l.report.Line <= known.Memory.LastLine)
}

// seesOnlySome tells that the process was given only some of the node's GPUs, by a flag, a cgroup or a container.
func (c *search) seesOnlySome() bool {
	c.mu.Lock()
	isLimited := len(c.options.Devices) > 0 || len(c.forbidden) > 0
	c.mu.Unlock()
	for slot, driver := range c.drivers {
		isShown := slices.ContainsFunc(c.GPUs(), func(g *GPU) bool { return g.slot == slot })
		isNamed := slices.ContainsFunc(c.waiting, func(line kernelLine) bool { return gpu.Slot(line.busID) == slot })
		isLimited = isLimited || driver == "nvidia" && !isShown && !isNamed && len(c.unnamed) == 0
	}
	return isLimited
}

func (c *search) freeIndex() (index int) {
	for _, g := range c.GPUs() {
		index = max(index, g.Description().Index+1)
	}
	return index
}

// hideExplained is for a GPU that went while it was being watched: to a virtual machine, or out of the node with an operator's word.
func (c *search) hideExplained() {
	for _, g := range c.listed {
		wasTakenOut := g.isExcused() && c.count < c.highestCount
		g.setHidden(wasTakenOut || isHandedOver(c.drivers, g.Description().PCIBusID))
	}
}

func (g *GPU) setHidden(hidden bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if hidden == g.hidden {
		return
	}
	g.hidden = hidden
	// The time in which it is away is no outage.
	fault := g.fault
	if hidden {
		fault = nil
	}
	g.judging.noteFault(g.options.Clock.Now(), fault)
}

func (g *GPU) isHidden() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.hidden
}

// countExpected sets Node.KnownGPUs and Node.HandedOver.
func (s *Store) countExpected(drivers map[string]string) {
	var expected, handedOver int
	for _, driver := range drivers {
		if gpu.IsPassThrough(driver) {
			handedOver++
		}
	}
	for _, known := range s.absent {
		if !known.Excused && s.isSought(&known) && !isHandedOver(drivers, known.PCIBusID) {
			expected++
		}
	}
	for _, g := range s.GPUs() {
		if !g.isHidden() {
			expected++
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handedOver = handedOver
	if s.options.HasState {
		s.expected = expected
	}
}
