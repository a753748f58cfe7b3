// Package doctor tells what a machine's GPUs can measure, how fast, and at what cost.
package doctor

import (
	"errors"
	"sync"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// Recorder is a gpu.Driver that times the calls made through it. The real
// sampler uses it, so it finds what serve would find, and the budget and the
// watchdog still apply. It keeps every call's time, so it is for short runs.
type Recorder struct {
	gpu.Driver
	clock gpu.Clock

	mu      sync.Mutex
	devices map[string]*device
}

// NewRecorder returns a Recorder of the calls to driver.
func NewRecorder(driver gpu.Driver, clock gpu.Clock) *Recorder {
	return &Recorder{Driver: driver, clock: clock, devices: map[string]*device{}}
}

// Attach implements gpu.Driver.
func (r *Recorder) Attach(index int, uuid string) (gpu.Device, error) {
	attached, err := r.Driver.Attach(index, uuid)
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

// WatchChanges forgets the changes so far, before a faster run measures them.
func (r *Recorder) WatchChanges() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, d := range r.devices {
		d.mu.Lock()
		for signal := range d.signals {
			d.signals[signal].trace = trace{}
		}
		d.watching = true
		d.mu.Unlock()
	}
}

// TakeResolution keeps the resolution that the faster run has found.
func (r *Recorder) TakeResolution(node store.Node) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range node.GPUs {
		if d := r.devices[node.GPUs[i].UUID]; d != nil {
			d.mu.Lock()
			for signal := range d.signals {
				d.signals[signal].resolution = node.GPUs[i].Signals[signal].Resolution
			}
			d.mu.Unlock()
		}
	}
}

type device struct {
	gpu.Device
	clock gpu.Clock

	mu       sync.Mutex
	watching bool
	signals  [aggregate.NumSignals]signalRecord
	groups   [gpu.NumGroups]groupRecord
	ring     ringRecord
}

type signalRecord struct {
	call        string
	costs       []time.Duration
	failures    int
	implausible int
	err         error
	trace       trace
	resolution  time.Duration
}

type groupRecord struct {
	read     bool
	cost     time.Duration
	readings int
	err      error
}

type ringRecord struct {
	read   bool
	newest time.Duration
	err    error
	trace  trace
}

// trace is when a value was read, and when it had changed.
type trace struct {
	reads, changes []time.Duration
	latest         aggregate.Reading
	low, high      float64
}

func (t *trace) add(at time.Duration, reading aggregate.Reading) {
	if len(t.reads) == 0 {
		t.low, t.high = reading.Value, reading.Value
	} else if reading != t.latest {
		t.changes = append(t.changes, at)
	}
	t.reads, t.latest = append(t.reads, at), reading
	t.low, t.high = min(t.low, reading.Value), max(t.high, reading.Value)
}

func (d *device) Read(signal aggregate.Signal) (aggregate.Reading, error) {
	start := d.clock.Now()
	reading, err := d.Device.Read(signal)
	end := d.clock.Now()

	d.mu.Lock()
	defer d.mu.Unlock()
	record := &d.signals[signal]
	record.call, record.costs = d.Call(signal), append(record.costs, end-start)
	switch {
	case err != nil:
		record.err = err
		record.failures++
	case signal.Plausible(reading):
		record.trace.add(start, reading)
	default:
		record.implausible++
	}
	return reading, err
}

// PowerRing notes the entries that are new since the previous call.
func (d *device) PowerRing() ([]aggregate.PowerEntry, error) {
	entries, err := d.Device.PowerRing()

	d.mu.Lock()
	defer d.mu.Unlock()
	// The ring's first entries are older than the readings that it is compared with.
	counts := d.watching && d.ring.read
	d.ring.read = true
	if !errors.Is(err, gpu.ErrNoData) {
		d.ring.err = err
	}
	// An entry's stamp moves a little from one read to the next.
	seen := d.ring.newest + time.Millisecond
	for _, entry := range entries {
		if reading := (aggregate.Reading{Value: entry.Watts}); counts && entry.At > seen && aggregate.Power.Plausible(reading) {
			d.ring.trace.add(entry.At, reading)
		}
		d.ring.newest = entry.At
	}
	return entries, err
}

func (d *device) Collect(group gpu.Group) (gpu.Telemetry, error) {
	start := d.clock.Now()
	telemetry, err := d.Device.Collect(group)
	cost := d.clock.Now() - start - telemetry.Waited

	d.mu.Lock()
	defer d.mu.Unlock()
	d.groups[group] = groupRecord{read: true, cost: cost, readings: len(telemetry.Measures) + len(telemetry.Instances) + len(telemetry.Workloads), err: err}
	return telemetry, err
}
