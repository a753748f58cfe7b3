package store

import (
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// Activity sums the readings that tell what kind of work a GPU does.
type Activity struct {
	// These are shares of the time that ended when they were read.
	SM, Tensor, DRAM aggregate.Integral
	// Memory sums the readings of memory utilisation, and Kernels those of utilisation at the same instants.
	Memory, Kernels float64
	MemoryRead      bool
}

func (a *Activity) add(m gpu.Measure, load aggregate.Range) {
	switch m.Reading {
	case gpu.SMActive:
		a.SM.Merge(shareOf(m.Value, m.Over))
	case gpu.TensorActive:
		a.Tensor.Merge(shareOf(m.Value, m.Over))
	case gpu.DRAMActive:
		a.DRAM.Merge(shareOf(m.Value, m.Over))
	case gpu.MemoryUtilization:
		a.Memory, a.Kernels, a.MemoryRead = a.Memory+m.Value, a.Kernels+load.Max/100, true
	}
}

func shareOf(share float64, over time.Duration) aggregate.Integral {
	return aggregate.Integral{Sum: min(share, 1) * over.Seconds(), Over: over}
}

// Workload is an owner as it was last read.
type Workload struct {
	gpu.Workload
	// Used has the seconds in which its kernels ran, since it was first seen.
	Used aggregate.Integral
}

// noteWorkloads forgets the owners that are gone. A read that fails does not show that.
func (g *GPU) noteWorkloads(present []gpu.Workload, complete bool) {
	if !complete && len(present) == 0 {
		return
	}
	used := make(map[gpu.Owner]aggregate.Integral, len(present))
	for _, w := range present {
		sum := g.used[w.Owner]
		if w.Utilization >= 0 && w.Over > 0 {
			sum.Merge(shareOf(w.Utilization, w.Over))
		}
		used[w.Owner] = sum
	}
	g.used = used
}
