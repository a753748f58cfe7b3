package gpu

import (
	"slices"
	"time"
)

// Key names one series of a GPU.
type Key struct {
	Reading Reading
	Label   string
}

// Measure is one value of a slow reading, in base units. NaN says that this read failed.
type Measure struct {
	Key
	// Part identifies one of several counters in the driver that add up to one series, such as
	// the counter of each link. Each part can reset or stop answering by itself.
	Part  uint32
	Value float64
	// Over is the time that a share covers.
	Over time.Duration
}

// MIGInstance is one GPU instance of a partitioned GPU.
type MIGInstance struct {
	ID, UUID, Profile string
	// Both are zero where the instance's memory cannot be read.
	MemoryUsed, MemoryTotal float64
}

// Owner identifies who holds a part of a GPU's memory. What is not known is empty.
type Owner struct{ Command, PodUID, SlurmJob, MIGInstance string }

// Workload is all the processes of one owner.
type Workload struct {
	Owner
	// Memory is in bytes.
	Memory float64
	// Utilization is the share of Over in which its kernels ran. Over is zero where that is not known.
	Utilization float64
	Over        time.Duration
}

// Telemetry is what one read of a group gave.
type Telemetry struct {
	Measures  []Measure
	Instances []MIGInstance
	Workloads []Workload
	// Withheld has the readings that the driver keeps from this process just now, for a reason that is no fault.
	Withheld []Reading
	// Waited is time that the read spent asleep, and not in the driver.
	Waited time.Duration
}

// Has reports whether there is a measure of the reading, with any label.
func (t *Telemetry) Has(reading Reading) bool {
	return slices.ContainsFunc(t.Measures, func(m Measure) bool { return m.Reading == reading })
}

// Add appends a measure that has no label.
func (t *Telemetry) Add(reading Reading, value float64) { t.AddLabelled(reading, "", value) }

// AddLabelled appends a measure.
func (t *Telemetry) AddLabelled(reading Reading, label string, value float64) {
	t.Measures = append(t.Measures, Measure{Key: Key{reading, label}, Value: value})
}
