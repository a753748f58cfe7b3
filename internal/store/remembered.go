package store

import (
	"maps"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/history"
)

// Keeper gives a store what earlier processes knew. It is called without any of the store's locks.
type Keeper interface {
	// Added is called for each GPU before anything is written to it.
	Added(*GPU)
	// Searched is called whenever every GPU that the driver lists has been tried, and so before the store is ready.
	Searched(*Store)
	Remembers() Kept
}

// Kept is what a Keeper says of itself.
type Kept struct {
	// Since is when it began to remember the node.
	Since time.Time
	// GPUs is how many the node should have.
	GPUs int
	// SaveErr says why the latest state could not be saved.
	SaveErr error
}

// Searched tells the Keeper, if there is one.
func (s *Store) Searched() {
	s.mu.Lock()
	driverUp := s.driverErr == nil
	s.mu.Unlock()
	if s.options.Keeper != nil && driverUp {
		s.options.Keeper.Searched(s)
	}
}

// GPUs returns the GPUs in the order in which they were added.
func (s *Store) GPUs() []*GPU {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.gpus)
}

// Forbidden tells whether this process may not use the GPU at that index.
func (s *Store) Forbidden(index int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.forbidden[index] != nil
}

// StandInFor makes a GPU that has never answered, and has no name, the one that is remembered.
// Store.Add removes it when the real one comes.
func (g *GPU) StandInFor(identity gpu.Identity) {
	g.mu.Lock()
	g.description.Remembered = true
	g.description.UUID = identity.UUID
	g.mu.Unlock()
	g.options.Keeper.Added(g)
	g.SetIdentity(identity)
}

// Remember gives a new GPU what an earlier process knew of it, with its counts of Xid errors.
func (g *GPU) Remember(memory history.Memory, xids map[uint64]Xid) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.history.Remember(memory)
	maps.Copy(g.xids, xids)
}

// Repair declares the GPU sound as it was at that time.
func (g *GPU) Repair(at time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.history.Repair(at)
	g.options.tellChanged()
}

// Down tells whether the GPU has a fault now.
func (g *GPU) Down() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.fault != nil
}
