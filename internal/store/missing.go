package store

import (
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/history"
)

// identifyPatience is how long the roll call waits for a GPU to tell its slot.
const identifyPatience = 4 * time.Second

// rollCall is one comparison of the GPUs that answer with those that should.
type rollCall struct {
	store *Store
	// drivers is what Options.PCIDrivers returned.
	drivers map[string]string
	// listed are the GPUs that the driver has named.
	listed []*GPU
	// unnamed are the GPUs that the driver counts, but cannot name.
	unnamed []*GPU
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

	r := rollCall{store: s}
	for _, g := range s.GPUs() {
		description := g.Description()
		isBeingIdentified := description.PCIBusID == "" && description.Model == "" && !g.isDown()
		switch {
		case description.Remembered:
			// A placeholder is not one of the driver's GPUs.
		case description.UUID == "":
			r.unnamed = append(r.unnamed, g)
		case isBeingIdentified && s.options.Clock.Now() < identifyPatience:
			// The sampler calls again.
			return
		default:
			r.listed = append(r.listed, g)
		}
	}
	if s.options.PCIDrivers != nil {
		r.drivers = s.options.PCIDrivers()
	}
	r.removePlaceholders()
	r.forgetAnotherMachine()
	r.forgetReplaced()
	r.showMissing()
	r.showNamedByKernel()
	r.hideExplained()
	s.countExpected(r.drivers)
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

// shouldAnswer tells that nothing explains the absence of a remembered GPU.
func (s *Store) shouldAnswer(known *Known, drivers map[string]string) bool {
	return !known.Excused && s.isSought(known) && !isHandedOver(drivers, known.PCIBusID)
}

// showHeldXids keeps a serious Xid in sight while the driver is down. Other GPUs are not lost, because the driver may yet load.
func (s *Store) showHeldXids(driverErr error) {
	for _, known := range slices.Clone(s.absent) {
		isHeld := func(i history.Incident) bool { return i.Holding && !i.Rule().Mild }
		if s.isSought(&known) && slices.ContainsFunc(known.Memory.Incidents, isHeld) {
			s.showPlaceholder(nil, known.Identity, driverErr)
		}
	}
}

// showPlaceholder shows a GPU that should be there and does not answer. If unnamed is not nil, that GPU becomes the placeholder.
func (s *Store) showPlaceholder(unnamed *GPU, identity gpu.Identity, fault error) {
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

// removePlaceholders removes each placeholder whose absence is explained, or whose slot has a GPU that answers.
func (r *rollCall) removePlaceholders() {
	for _, g := range r.store.GPUs() {
		description := g.Description()
		if !description.Remembered {
			continue
		}
		isExplained := g.isExcused() || isHandedOver(r.drivers, description.PCIBusID)
		if isExplained || r.inSlot(description.PCIBusID) != nil {
			r.store.remove(g)
		}
	}
}

func (g *GPU) isExcused() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.excused
}

// inSlot returns the GPU that answers at that address, or nil.
func (r *rollCall) inSlot(busID string) *GPU {
	for _, g := range r.listed {
		if busID != "" && g.slot == gpu.Slot(busID) && !g.isDown() {
			return g
		}
	}
	return nil
}

// forgetAnotherMachine drops the state of a disk that has moved: none of the remembered GPUs is here, and others are.
func (r *rollCall) forgetAnotherMachine() {
	r.store.mu.Lock()
	isStateOpen := !r.store.stateFile.Since.IsZero()
	r.store.mu.Unlock()
	if r.store.machineChecked || !isStateOpen {
		return
	}
	r.store.machineChecked = true
	isMissed := func(k Known) bool { return r.store.isSought(&k) && !isHandedOver(r.drivers, k.PCIBusID) }
	seesAllGPUs := len(r.store.options.Devices) == 0
	hasOnlyStrangers := len(r.listed) > 0 && !r.store.recognisedAny
	if seesAllGPUs && hasOnlyStrangers && slices.ContainsFunc(r.store.absent, isMissed) {
		r.store.options.Logger.Warn("None of the remembered GPUs is here, so this is another machine, and its state starts afresh")
		r.store.absent = nil
		r.store.setKnownSince(r.store.options.Clock.Origin())
	}
}

// forgetReplaced drops the remembered GPUs whose slot has another card, and those that were excused before this boot.
func (r *rollCall) forgetReplaced() {
	r.store.absent = slices.DeleteFunc(r.store.absent, func(known Known) bool {
		successor := r.inSlot(known.PCIBusID)
		if successor == nil {
			// Until a reboot, the record of an excused GPU keeps the kernel's lines about it from counting again.
			wasBeforeBoot := known.Memory.RepairedAt <= -r.store.Source().Uptime && known.Memory.LastLine == 0
			return known.Excused && wasBeforeBoot
		}
		if known.UUID == "" {
			// The GPU that only the kernel had named has now answered.
			successor.remember(&known)
			return true
		}
		newCard := successor.Description()
		r.store.options.Logger.Info("A GPU was replaced", "gpu", known.Index, "uuid", known.UUID, "serial", known.Serial, "by", newCard.UUID)
		if newCard.Model == known.Model {
			// A card of the same model should have links that are as good.
			successor.remember(&Known{Memory: history.Memory{Best: known.Memory.Best}})
		}
		return true
	})
}

// takeUnnamed returns a GPU that the driver counts and cannot name, at that index if there is one.
func (r *rollCall) takeUnnamed(index int) *GPU {
	if len(r.unnamed) == 0 {
		return nil
	}
	n := max(slices.IndexFunc(r.unnamed, func(g *GPU) bool { return g.Description().Index == index }), 0)
	g := r.unnamed[n]
	r.unnamed = slices.Delete(r.unnamed, n, n+1)
	return g
}

func notListed(what string) error {
	return &gpu.Fault{
		What: what, Class: gpu.ErrLost,
		Remedy: "Compare nvidia-smi -L with lspci, and look for Xid errors in dmesg. If it was taken out on purpose, run gpupulse_exporter repaired.",
	}
}

func (r *rollCall) showMissing() {
	for _, known := range slices.Clone(r.store.absent) {
		if r.store.shouldAnswer(&known, r.drivers) {
			r.store.options.Logger.Error("A GPU that this node had is missing", "gpu", known.Index, "uuid", known.UUID, "serial", known.Serial, "pci_bus_id", known.PCIBusID)
			r.store.showPlaceholder(r.takeUnnamed(known.Index), known.Identity, notListed("the driver does not list it"))
		}
	}
}

// hideExplained hides each GPU that left while it was being watched, if a virtual machine took it or an operator accepted that it is gone.
func (r *rollCall) hideExplained() {
	for _, g := range r.listed {
		wasTakenOut := g.isExcused() && r.store.driverCount < r.store.highestDriverCount
		g.setHidden(wasTakenOut || isHandedOver(r.drivers, g.Description().PCIBusID))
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
		if s.shouldAnswer(&known, drivers) {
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
		s.knownGPUs = expected
	}
}
