package store

import (
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// Description is all that says what a GPU is, and how it is read.
type Description struct {
	gpu.Identity
	// ReferenceMHz is the clock against which loss is counted, or zero.
	ReferenceMHz float64
	// Remembered marks a GPU that an earlier process knew, and that has not answered this one.
	Remembered bool
	// AssumeBusy is for a log that has clocks but nothing that tells busy from idle.
	AssumeBusy bool
	// Expected has the groups that will be read. Their readings count as failing until
	// then, so that a first read that hangs does not look like a card that lacks them.
	Expected [gpu.NumGroups]bool
}

// Journal is told everything that is written to one GPU, in order, so that it
// can be saved and played again. It is called with the GPU's lock held, so it
// holds up sampling, and must not call the GPU or keep its arguments.
type Journal interface {
	Describe(Description)
	Sample(*aggregate.Sample, Loop)
	Power([]aggregate.PowerEntry)
	Group(at time.Duration, group gpu.Group, telemetry gpu.Telemetry, err error)
	// Fault has a nil error when the GPU answers again.
	Fault(at time.Duration, err error)
	Xid(at time.Duration, report gpu.Xid)
	// XidError is called about once a second, with nil while Xids can be read.
	XidError(at time.Duration, err error)
	// BeginRun is called when the earlier time is to be left out of the run.
	BeginRun(at time.Duration)
	// Remove is called when the store forgets the GPU.
	Remove(at time.Duration)
}

// NoJournal returns a Journal that keeps nothing.
func NoJournal() Journal { return noJournal{} }

type noJournal struct{}

func (noJournal) Describe(Description)                                 {}
func (noJournal) Sample(*aggregate.Sample, Loop)                       {}
func (noJournal) Power([]aggregate.PowerEntry)                         {}
func (noJournal) Group(time.Duration, gpu.Group, gpu.Telemetry, error) {}
func (noJournal) Fault(time.Duration, error)                           {}
func (noJournal) Xid(time.Duration, gpu.Xid)                           {}
func (noJournal) XidError(time.Duration, error)                        {}
func (noJournal) BeginRun(time.Duration)                               {}
func (noJournal) Remove(time.Duration)                                 {}
