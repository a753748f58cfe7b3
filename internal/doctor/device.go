package doctor

import (
	"errors"
	"sync"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// device wraps a gpu.Device, and records its calls of Read, PowerRing and Collect.
type device struct {
	gpu.Device
	clock gpu.Clock

	mu sync.Mutex
	// watching is set during the faster run.
	watching   bool
	signals    [aggregate.NumSignals]signalRecord
	collectors [gpu.NumGroups]collectorRecord
	ring       ringRecord
}

// signalRecord has all the reads of one signal.
type signalRecord struct {
	call        string
	costs       []time.Duration
	failures    int
	implausible int
	lastErr     error
	values      valueLog
	resolution  time.Duration
}

// collectorRecord has the latest round of one collector.
type collectorRecord struct {
	wasRead  bool
	cost     time.Duration
	readings int
	err      error
}

type ringRecord struct {
	wasRead bool
	// newestStamp is the time of the newest entry so far, on the wall clock.
	newestStamp time.Duration
	err         error
	values      valueLog
}

// valueLog has the times at which a value was read, and those at which it had changed.
type valueLog struct {
	reads, changes  []time.Duration
	latest          aggregate.Reading
	lowest, highest float64
}

func (l *valueLog) add(at time.Duration, reading aggregate.Reading) {
	if len(l.reads) == 0 {
		l.lowest = reading.Value
		l.highest = reading.Value
	} else if reading != l.latest {
		l.changes = append(l.changes, at)
	}
	l.reads = append(l.reads, at)
	l.latest = reading
	l.lowest = min(l.lowest, reading.Value)
	l.highest = max(l.highest, reading.Value)
}

func (d *device) watchChanges() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for signal := range d.signals {
		d.signals[signal].values = valueLog{}
	}
	d.watching = true
}

func (d *device) takeResolution(state *store.GPUSnapshot) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for signal := range d.signals {
		d.signals[signal].resolution = state.Signals[signal].Resolution
	}
}

func (d *device) Read(signal aggregate.Signal) (aggregate.Reading, error) {
	start := d.clock.Now()
	reading, err := d.Device.Read(signal)
	cost := d.clock.Now() - start

	d.mu.Lock()
	defer d.mu.Unlock()
	record := &d.signals[signal]
	record.call = d.Call(signal)
	record.costs = append(record.costs, cost)
	switch {
	case err != nil:
		record.lastErr = err
		record.failures++
	case signal.Plausible(reading):
		record.values.add(start, reading)
	default:
		record.implausible++
	}
	return reading, err
}

func (d *device) PowerRing() ([]aggregate.PowerEntry, error) {
	entries, err := d.Device.PowerRing()

	d.mu.Lock()
	defer d.mu.Unlock()
	// The ring is compared with polled power over the same time, and its first read reaches back before that.
	if d.watching && d.ring.wasRead {
		d.ring.addNew(entries)
	}
	d.ring.wasRead = true
	if len(entries) > 0 {
		d.ring.newestStamp = entries[len(entries)-1].At
	}
	if !errors.Is(err, gpu.ErrNoData) {
		d.ring.err = err
	}
	return entries, err
}

// addNew logs the entries that the previous read did not have.
func (r *ringRecord) addNew(entries []aggregate.PowerEntry) {
	// An entry's stamp moves a little from one read to the next.
	const stampJitter = time.Millisecond
	for _, entry := range entries {
		reading := aggregate.Reading{Value: entry.Watts}
		if entry.At > r.newestStamp+stampJitter && aggregate.Power.Plausible(reading) {
			r.values.add(entry.At, reading)
		}
	}
}

func (d *device) Collect(group gpu.Group) (gpu.Telemetry, error) {
	start := d.clock.Now()
	telemetry, err := d.Device.Collect(group)
	cost := d.clock.Now() - start - telemetry.Waited
	readings := len(telemetry.Measures) + len(telemetry.Instances) + len(telemetry.Workloads)

	d.mu.Lock()
	defer d.mu.Unlock()
	d.collectors[group] = collectorRecord{wasRead: true, cost: cost, readings: readings, err: err}
	return telemetry, err
}
