// Package doctor tells what a machine's GPUs can measure, how fast, and at what cost.
package doctor

import (
	"sync"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// Recorder is a gpu.Driver that times the calls made through it. The real
// sampler uses it, so it finds what serve would find, and the budget and the
// watchdog still apply. It keeps every call's time, so it is for short runs.
type Recorder struct {
	driver gpu.Driver
	clock  gpu.Clock

	mu sync.Mutex
	// devices has each GPU by its UUID, in the printable form that the store has.
	devices map[string]*device
	// lateFaults has, by index, why a GPU was down at the end of the faster run.
	lateFaults map[int]error
}

// NewRecorder returns a Recorder of the calls to driver.
func NewRecorder(driver gpu.Driver, clock gpu.Clock) *Recorder {
	return &Recorder{driver: driver, clock: clock, devices: map[string]*device{}, lateFaults: map[int]error{}}
}

// Source implements gpu.Driver.
func (r *Recorder) Source() gpu.Source { return r.driver.Source() }

// Count implements gpu.Driver.
func (r *Recorder) Count() (int, error) { return r.driver.Count() }

// Attach implements gpu.Driver.
func (r *Recorder) Attach(index int, uuid string) (gpu.Device, error) {
	attached, err := r.driver.Attach(index, uuid)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	key := gpu.Printable(attached.UUID())
	if r.devices[key] == nil {
		r.devices[key] = &device{Device: attached, clock: r.clock}
	}
	return r.devices[key], nil
}

// WatchChanges forgets the changes of values so far. Call it before the faster run that measures them.
func (r *Recorder) WatchChanges() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, recorded := range r.devices {
		recorded.watchChanges()
	}
}

// TakeFasterRun keeps what the faster run has found: the resolution of each signal, and any GPU that has gone down.
func (r *Recorder) TakeFasterRun(node store.Node) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range node.GPUs {
		state := &node.GPUs[i]
		r.lateFaults[state.Index] = state.Fault
		if recorded := r.devices[state.UUID]; recorded != nil {
			recorded.takeResolution(state)
		}
	}
}
