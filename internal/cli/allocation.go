package cli

import (
	"github.com/gpupulse/gpupulse_exporter/internal/allocation"
)

// allocationFlags say where the GPUs' holders are found.
type allocationFlags struct {
	kubeletSocket string
	slurmJobDir   string
}

func (f *allocationFlags) add(cmd flagAdder) {
	cmd.Flag("kubelet.socket", "Ask the kubelet at this pod-resources socket which pods hold the GPUs. The socket is usually /var/lib/kubelet/pod-resources/kubelet.sock.").
		PlaceHolder("PATH").StringVar(&f.kubeletSocket)
	cmd.Flag("slurm.job-dir", "Read from this directory which Slurm jobs hold the GPUs. Give the directory that gpupulse-prolog fills, or the one that dcgm-exporter uses for its job mapping.").
		PlaceHolder("DIR").StringVar(&f.slurmJobDir)
}

func (f *allocationFlags) sources() []allocation.Source {
	var sources []allocation.Source
	if f.kubeletSocket != "" {
		sources = append(sources, allocation.Kubelet{Path: f.kubeletSocket})
	}
	if f.slurmJobDir != "" {
		sources = append(sources, allocation.JobDir{Path: f.slurmJobDir})
	}
	return sources
}
