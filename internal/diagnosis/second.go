package diagnosis

import (
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// Second is all that was read of a GPU in one second. As in package aggregate,
// it can stand for several seconds in which nothing changed.
type Second struct {
	Start, End time.Duration
	Totals     aggregate.Totals
	Extremes   aggregate.Extremes

	Card *Card
	// Interval is the time between two samples, and Periods that between two readings of each group.
	Interval time.Duration
	Periods  [gpu.NumGroups]time.Duration

	Gauges Gauges
	// LoadAt is the utilisation in percent when each group was last read, or NaN.
	LoadAt [gpu.NumGroups]float64
	// Gains has what the driver's counters have gained.
	Gains    []gpu.Measure
	Activity Activity
	Downtime Downtime
	Failed   Failures
}

// Downtime is the part of a second in which the GPU did not answer.
type Downtime struct {
	// Cause is nil if the GPU was not down.
	Cause error
	// Length is less than the time from Start to End if the GPU answered in between.
	Start, End, Length time.Duration
	// Begun counts the outages that began in this second.
	Begun int
	// GoesOn tells that the GPU was still down when the second ended.
	GoesOn bool
}

// Failures is the observed time in which each reading could not be read.
type Failures [gpu.NumReadings]time.Duration

// Activity sums the readings that tell what kind of work a GPU does.
type Activity struct {
	// These are shares of the time that ended when they were read.
	SM, Tensor, DRAM aggregate.Integral
	// Memory sums the readings of memory utilisation, and Kernels those of utilisation at the same instants.
	Memory, Kernels float64
	MemoryRead      bool
}

// Judged is what a Judge makes of one second.
type Judged struct {
	Account Account
	// Standings tells how far each symptom has come.
	Standings [NumSymptoms]Standing
	// Idle tells that no kernel ran, and Loaded that kernels ran most of the time.
	Idle, Loaded bool
}
