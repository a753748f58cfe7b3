package collector

func workloadFamilies() []family {
	return []family{
		gauge("workload_memory_bytes", "GPU memory held by the processes of one command, pod and job.", func(s *scrape) {
			for _, w := range s.gpu.Workloads {
				s.emit(w.Memory, w.Command, w.PodUID, w.SlurmJob, w.MIGInstance)
			}
		}, "command", "pod_uid", "slurm_job", "mig_instance"),
		counter("workload_utilization_seconds_total", "Time in which kernels of one command, pod and job ran. Absent under MIG.", func(s *scrape) {
			for _, w := range s.gpu.Workloads {
				s.emitIf(w.Used.Over > 0, w.Used.Sum, w.Command, w.PodUID, w.SlurmJob, w.MIGInstance)
			}
		}, "command", "pod_uid", "slurm_job", "mig_instance"),
	}
}
