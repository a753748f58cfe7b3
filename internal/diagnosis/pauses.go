package diagnosis

import (
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// pauses tells the pauses of a job from the time between jobs. Its times are in seconds.
type pauses struct {
	// memoryTells is set once memory has been seen in use. Some drivers give none, whatever runs.
	memoryTells bool
	// wasBusy tells that there was work before the present pause, which has lasted for length.
	wasBusy bool
	length  float64
	// expected is how long a pause of this job can be. It is zero until work has resumed after one.
	expected float64

	// jobWorked tells that the job which holds the GPU has done more than probe it.
	jobWorked bool
	// waiting is the time that the second has in StateWaiting.
	waiting float64
	// doubtful is its time in what may be the first pause of a job, or its end. That is booked as idle.
	doubtful float64
}

// longestRecurring keeps the nights between jobs from passing for pauses, where memory does not tell.
const longestRecurring = 10 * time.Minute

// pausingPart returns how much of the second's time without kernels a job held the GPU.
func (j *Judge) pausingPart(rest float64) (pausing float64) {
	p := &j.pauses
	if j.busy > 0 {
		p.resume()
	}
	holdsMemory := j.holdsMemory()
	p.memoryTells = p.memoryTells || holdsMemory
	p.doubtful = 0
	switch {
	case holdsMemory:
		pausing = rest
	case p.memoryTells && j.second.Gauges.Known(MemoryBytes):
	case p.expected > 0:
		pausing = min(max(p.expected-p.length, 0), rest)
	case p.wasBusy:
		p.doubtful = min(max(aggregate.MaxIdleGap.Seconds()-p.length, 0), rest)
	}

	p.length += rest
	if j.busy >= j.observed/2 && j.mayWorkAtLeast(j.limits.MinBusyShare) {
		p.jobWorked = true
	}
	return pausing
}

// resume ends a pause, and expects the next one to be like it.
func (p *pauses) resume() {
	const littleLonger = 1.1
	switch {
	case p.length > longestRecurring.Seconds():
		p.expected = 0
	case p.wasBusy && p.length > 0:
		p.expected = max(aggregate.MaxIdleGap.Seconds(), littleLonger*p.length)
	}
	p.wasBusy = true
	p.length = 0
}

// holdsMemory tells whether the memory in use shows a job.
func (j *Judge) holdsMemory() bool {
	gauges := &j.second.Gauges
	inUse := gauges[MemoryBytes] >= j.limits.MemoryInUseMiB*gpu.BaseUnits("MiB")
	// An older driver counts what it keeps of a vGPU's memory as used.
	if j.second.Card.Model.Virtual && !gauges.Known(ReservedBytes) {
		const mostReserved = 0.2
		return inUse && gauges[MemoryBytes] >= mostReserved*gauges[TotalBytes]
	}
	return inUse
}
