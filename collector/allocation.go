package collector

import (
	"github.com/gpupulse/gpupulse_exporter/internal/allocation"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// WithAllocations returns a Collector of the same store that also tells who holds each GPU. answers must not block.
func (c *Collector) WithAllocations(answers func() []allocation.Answer) *Collector {
	other := *c
	other.allocations = answers
	return &other
}

func allocationFamilies() []family {
	return []family{
		gauge("allocation_info", "A container or Slurm job that holds the GPU or one of its MIG instances, whether or not it runs anything. Always 1.", func(s *scrape) {
			for _, holding := range allocation.HoldingsOf(allocatable(s.gpu), s.allocations) {
				holder := holding.Holder
				s.emit(1, holder.Namespace, holder.Pod, holder.Container, holder.SlurmJob, holding.MIGInstance)
			}
		}, "namespace", "pod", "container", "slurm_job", "mig_instance"),
	}
}

// allocationSourceFamilies are families of the node.
func allocationSourceFamilies() []family {
	return []family{
		gauge("allocation_source_up", "Whether a source of the GPUs' holders answers. Absent for a source that is not switched on.", func(s *scrape) {
			for _, answer := range s.allocations {
				s.emit(oneIf(answer.Up), answer.Source)
			}
		}, "source"),
		gauge("allocations_unmapped", "Number of a source's allocations that match no GPU that is served. Their holders are not named.", func(s *scrape) {
			var cards []allocation.GPU
			for i := range s.node.GPUs {
				cards = append(cards, allocatable(&s.node.GPUs[i]))
			}
			for _, answer := range s.allocations {
				s.emitIf(answer.Up, float64(answer.Unmapped(cards)), answer.Source)
			}
		}, "source"),
	}
}

func allocatable(state *store.GPUSnapshot) allocation.GPU {
	return allocation.GPU{Identity: state.Identity, Instances: state.Instances}
}
