package store

import (
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// Journal is told everything that is written to a GPU, after it is written, so
// that it can be saved and played again. The calls for one GPU never overlap,
// and come in the order of the writes. A call may use the GPU's getters. It
// must not keep its arguments, and it holds up sampling while it runs.
type Journal interface {
	Sample(g *GPU, sample *aggregate.Sample)
	Power(g *GPU, entries []aggregate.PowerEntry)
	Group(g *GPU, at time.Duration, group gpu.Group, telemetry gpu.Telemetry, err error)
	// Fault has a nil error when the GPU answers again.
	Fault(g *GPU, at time.Duration, err error)
	Xid(g *GPU, at time.Duration, code uint64)
	// XidError is called about once a second, with nil while Xids can be read.
	XidError(g *GPU, at time.Duration, err error)
	// Remove is called when the store forgets the GPU.
	Remove(g *GPU)
}

// NoJournal ignores everything.
type NoJournal struct{}

// Sample implements Journal.
func (NoJournal) Sample(*GPU, *aggregate.Sample) {}

// Power implements Journal.
func (NoJournal) Power(*GPU, []aggregate.PowerEntry) {}

// Group implements Journal.
func (NoJournal) Group(*GPU, time.Duration, gpu.Group, gpu.Telemetry, error) {}

// Fault implements Journal.
func (NoJournal) Fault(*GPU, time.Duration, error) {}

// Xid implements Journal.
func (NoJournal) Xid(*GPU, time.Duration, uint64) {}

// XidError implements Journal.
func (NoJournal) XidError(*GPU, time.Duration, error) {}

// Remove implements Journal.
func (NoJournal) Remove(*GPU) {}
