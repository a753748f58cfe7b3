package store

import (
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// GPUs returns the GPUs in the order in which they were added.
func (s *Store) GPUs() []*GPU {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.gpus)
}

// Add returns a new GPU, which snapshots show from its first sample or fault
// on. The caller ensures that no two share both index and UUID.
func (s *Store) Add(identity gpu.Identity) *GPU {
	s.roster.Lock()
	defer s.roster.Unlock()
	for _, other := range s.GPUs() {
		description := other.Description()
		isItsPlaceholder := description.Remembered && description.UUID != "" && description.UUID == identity.UUID
		if isItsPlaceholder {
			s.remove(other)
		}
	}
	return s.add(identity)
}

func (s *Store) add(identity gpu.Identity) *GPU {
	g := newGPU(s, identity)
	if uptime := s.Source().Uptime; uptime > 0 {
		g.noteStart(-uptime)
	}
	if s.driverLoadedAt != nil {
		g.noteStart(*s.driverLoadedAt)
	}
	s.recognise(g)
	s.power.Join(g.aggregator)
	s.placeInSlot(g, identity.PCIBusID)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.gpus = append(s.gpus, g)
	return g
}

// noteStart records a boot or a load of the driver.
func (g *GPU) noteStart(at time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.history.NoteStart(at)
}

// Remove takes a GPU away.
func (s *Store) Remove(g *GPU) {
	s.roster.Lock()
	defer s.roster.Unlock()
	s.remove(g)
}

// remove takes a GPU away. What a placeholder knows goes back to the absent GPUs.
func (s *Store) remove(g *GPU) {
	if !slices.Contains(s.GPUs(), g) {
		return
	}
	if g.Description().Remembered {
		s.absent = append(s.absent, g.known())
	}
	s.power.Leave(g.aggregator)
	g.journal.Remove(s.options.Clock.Now())
	s.mu.Lock()
	defer s.mu.Unlock()
	s.gpus = slices.DeleteFunc(s.gpus, func(other *GPU) bool { return other == g })
}

// Searched tells the store that the driver lists count GPUs, and that each has been tried. The sampler calls it after every search.
func (s *Store) Searched(count int) {
	s.roster.Lock()
	defer s.roster.Unlock()
	s.searched = true
	s.driverCount = count
	s.highestDriverCount = max(s.highestDriverCount, count)
	s.reconcile()
}
