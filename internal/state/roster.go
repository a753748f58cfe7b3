package state

import (
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/history"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// identifyPatience is how long the comparison waits for a GPU to tell its slot.
const identifyPatience = 4 * time.Second

// Searched implements store.Keeper. It shows each remembered GPU that is not there as one that is lost.
func (k *Keeper) Searched(st *store.Store) {
	k.searching.Lock()
	defer k.searching.Unlock()
	present := map[*store.GPU]gpu.Identity{}
	standIns, unnamed := map[string]*store.GPU{}, map[int]*store.GPU{}
	for _, g := range st.GPUs() {
		switch d := g.Description(); {
		case d.Remembered:
			standIns[d.UUID] = g
		case d.UUID == "":
			unnamed[d.Index] = g
		case d.PCIBusID == "" && d.Model == "" && !g.Down() && k.clock.Now() < identifyPatience:
			return // the store calls again
		default:
			present[g] = d.Identity
		}
	}

	missing, forgotten := k.compare(st, present)
	for _, uuid := range forgotten {
		if g := standIns[uuid]; g != nil {
			st.Remove(g)
		}
	}
	for _, id := range missing {
		if standIns[id.UUID] != nil {
			continue
		}
		k.logger.Error("A GPU that this node had is missing", "gpu", id.Index, "uuid", id.UUID, "serial", id.Serial, "pci_bus_id", id.PCIBusID)
		g := unnamed[id.Index]
		if g == nil {
			g = st.Add(gpu.Identity{Index: id.Index})
			g.SetFault(k.clock.Now(), &gpu.Fault{
				What: "the driver does not list it", Class: gpu.ErrLost,
				Remedy: "Compare nvidia-smi -L with lspci, and look for Xid errors in dmesg. If it was taken out on purpose, run gpupulse_exporter repaired.",
			})
		}
		delete(unnamed, id.Index)
		g.StandInFor(id)
	}
}

// compare returns the remembered GPUs that should be there and are not, and forgets those that need not be.
func (k *Keeper) compare(st *store.Store, present map[*store.GPU]gpu.Identity) (missing []gpu.Identity, forgotten []string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	byUUID, bySlot := map[string]bool{}, map[string]*store.GPU{}
	for g, id := range present {
		byUUID[id.UUID] = true
		if id.PCIBusID != "" && !g.Down() {
			bySlot[gpu.Slot(id.PCIBusID)] = g
		}
	}
	known := map[string]bool{}
	for _, r := range k.file.GPUs {
		known[r.UUID] = true
	}
	sought := func(r record) bool { return st.Devices().Includes(r.identity()) && !st.Forbidden(r.Index) }
	anotherMachine := !k.searched && len(present) > 0 && slices.ContainsFunc(k.file.GPUs, sought) &&
		!slices.ContainsFunc(k.file.GPUs, func(r record) bool { return byUUID[r.UUID] })
	if anotherMachine {
		k.logger.Warn("None of the remembered GPUs is here, so this is another machine, and its state starts afresh")
		k.file.Since = k.timeline().wall(0)
	}
	k.searched = true

	k.file.GPUs = slices.DeleteFunc(k.file.GPUs, func(r record) bool {
		successor := bySlot[gpu.Slot(r.PCIBusID)]
		switch {
		case anotherMachine:
		case byUUID[r.UUID] || !sought(r):
			return false
		case successor != nil:
			k.logger.Info("A GPU was replaced", "gpu", r.Index, "uuid", r.UUID, "serial", r.Serial, "by", present[successor].UUID)
			if present[successor].Model == r.Model && !known[present[successor].UUID] {
				successor.Remember(history.Memory{Best: history.Best(r.Best)}, nil)
			}
		case !r.MayBeGone:
			missing = append(missing, r.identity())
			return false
		}
		forgotten = append(forgotten, r.UUID)
		return true
	})
	return missing, forgotten
}
