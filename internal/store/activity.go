package store

import (
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// addActivity takes a reading that tells what kind of work a GPU does. load is the utilisation at that instant.
func addActivity(a *diagnosis.Activity, m gpu.Measure, load aggregate.Range) {
	switch m.Reading {
	case gpu.SMActive:
		a.SM.Merge(shareOf(m.Value, m.Over))
	case gpu.TensorActive:
		a.Tensor.Merge(shareOf(m.Value, m.Over))
	case gpu.DRAMActive:
		a.DRAM.Merge(shareOf(m.Value, m.Over))
	case gpu.MemoryUtilization:
		a.Memory += m.Value
		a.Kernels += load.Max / 100
		a.MemoryRead = true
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
		sum := g.kernelTime[w.Owner]
		if w.Utilization >= 0 && w.Over > 0 {
			sum.Merge(shareOf(w.Utilization, w.Over))
		}
		used[w.Owner] = sum
	}
	g.kernelTime = used
}
