package collector

import "github.com/gpupulse/gpupulse_exporter/internal/gpu"

func migFamilies() []family {
	byInstance := func(emit func(*scrape, gpu.MIGInstance)) func(*scrape) {
		return func(s *scrape) {
			for _, instance := range s.gpu.Instances {
				emit(s, instance)
			}
		}
	}
	return []family{
		gauge("mig_instance_info", "A MIG GPU instance. Always 1.",
			byInstance(func(s *scrape, in gpu.MIGInstance) { s.emit(1, in.ID, in.UUID, in.Profile) }), "mig_instance", "mig_uuid", "profile"),
		gauge("mig_memory_used_bytes", "Memory in use in a MIG instance.",
			byInstance(func(s *scrape, in gpu.MIGInstance) { s.emitIf(in.MemoryTotal > 0, in.MemoryUsed, in.ID) }), "mig_instance"),
		gauge("mig_memory_total_bytes", "Memory of a MIG instance.",
			byInstance(func(s *scrape, in gpu.MIGInstance) { s.emitIf(in.MemoryTotal > 0, in.MemoryTotal, in.ID) }), "mig_instance"),
	}
}
