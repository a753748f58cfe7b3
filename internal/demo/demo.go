// Package demo simulates a node of eight GPUs, each with its own scene. The real
// sampler reads it, and nothing in it was measured.
package demo

import (
	"fmt"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// Model is the name of every simulated GPU.
const Model = "Simulated H100 PCIe"

// Driver is the simulated node.
type Driver struct{ devices [gpuCount]*device }

// New returns the node. The same seed and times give the same readings. Other
// seeds give other UUIDs too, so that several demos can make a fleet.
func New(clock gpu.Clock, seed uint64) *Driver {
	d := &Driver{}
	for index, scene := range scenes() {
		d.devices[index] = &device{
			index: index, nodeNumber: uint32(seed - 1), noiseSeed: seed*gpuCount + uint64(index),
			behaviour: scene.behaviour, clock: clock,
		}
	}
	return d
}

// Stories returns what each GPU shows, by index.
func Stories() []string {
	var stories []string
	for _, scene := range scenes() {
		stories = append(stories, scene.name)
	}
	return stories
}

// Source implements gpu.Driver.
func (*Driver) Source() gpu.Source {
	source := gpu.SampledSource("demo")
	source.Simulated = true
	return source
}

// Count implements gpu.Driver.
func (d *Driver) Count() (int, error) { return gpuCount, nil }

// Attach implements gpu.Driver.
func (d *Driver) Attach(index int, _ string) (gpu.Device, error) { return d.devices[index], nil }

type device struct {
	index int
	// nodeNumber makes the UUIDs differ between seeds.
	nodeNumber uint32
	noiseSeed  uint64
	behaviour  behaviour
	clock      gpu.Clock

	// Read and Collect run on different goroutines, so each has its own counters.
	readCounters, collectCounters counters
	// workloadCounters is a copy of collectCounters from when the workloads were last read.
	workloadCounters counters
	activityReadAt   time.Duration
	nextXid          time.Duration
}

func (d *device) truthAt(at time.Duration) truth {
	return d.behaviour(noise{seed: d.noiseSeed, at: at})
}

func (d *device) UUID() string {
	return fmt.Sprintf("GPU-%08x-0000-0000-0000-de300000000%d", d.nodeNumber, d.index)
}

func (d *device) Identify() (gpu.Identity, error) {
	return gpu.Identity{
		UUID: d.UUID(), Model: Model, Serial: fmt.Sprintf("SIMULATED%d", d.index),
		PCIBusID: fmt.Sprintf("00000000:%02X:00.0", 0x18+0x10*d.index), DriverVersion: "simulated",
		PowerSource: gpu.PowerInstant, MaxSMClockMHz: maxClockMHz,
	}, nil
}

// Xids reports every ten minutes that a client of MPS has used a bad address. That is no fault of the GPU.
func (d *device) Xids() ([]gpu.Xid, error) {
	const memoryPageFault = 31
	if d.index != mpsLimited || d.clock.Now() < d.nextXid {
		return nil, nil
	}
	d.nextXid += 10 * time.Minute
	return []gpu.Xid{{Code: memoryPageFault}}, nil
}
