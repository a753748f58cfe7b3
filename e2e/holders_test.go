package e2e

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/allocation/kubelettest"
)

// These are names that the stand-in gives.
const (
	uuidOfGPU0           = "GPU-57a9d190-0000-0000-0000-000000000000"
	uuidOfFirstMIGOfGPU1 = "MIG-57a9d190-0000-0000-0001-000000000001"
	deviceFileOfGPU2     = "nvidia252"
)

const fromKubelet = `source="kubelet"`

func TestAPodThatRunsNothingHoldsItsGPU(t *testing.T) {
	t.Parallel()
	kubelet := kubelettest.Start(t,
		kubelettest.Pod("research", "notebook", uuidOfGPU0+"::0", uuidOfGPU0+"::1"),
		kubelettest.Pod("serving", "small", uuidOfFirstMIGOfGPU1),
		kubelettest.Pod("training", "on-gke", deviceFileOfGPU2))
	driver := build.Driver(t, "node gpus 4", "0 utilization 0", "1 mig 2")
	s := build.ServeRaced(t, driver, "--kubelet.socket="+kubelet.Socket, "--metrics.profile=lean")

	m := await(t, s, slowRound, 1, "allocation_info", gpu1, `namespace="serving"`, `mig_instance="1"`)
	m.Want(1, 0, "allocation_info", gpu0, `namespace="research"`, `pod="notebook"`, `container="main"`, `mig_instance=""`)
	m.Want(1, 0, "allocation_info", `gpu="2"`, `pod="on-gke"`)
	m.WantAbsent(`gpu="3"`, "allocation_info")
	m.Want(1, 0, "allocation_source_up", fromKubelet)
	m.Want(0, 0, "allocations_unmapped", fromKubelet)

	kubelet.SetPods(kubelettest.Pod("next", "job", uuidOfGPU0))
	await(t, s, slowRound, 1, "allocation_info", gpu0, `namespace="next"`).WantAbsent(gpu1, "allocation_info")
}

func TestAKubeletThatHangsCostsNeitherAScrapeNorTheOtherSource(t *testing.T) {
	t.Parallel()
	kubelet := kubelettest.Start(t)
	kubelet.Hang()
	jobs := t.TempDir()
	writeFile(t, filepath.Join(jobs, "0"), "4242\n")
	s := build.ServeRaced(t, build.Driver(t), "--kubelet.socket="+kubelet.Socket, "--slurm.job-dir="+jobs)

	m := await(t, s, slowRound, 1, "allocation_info", gpu0, `slurm_job="4242"`)
	m.Want(0, 0, "allocation_source_up", fromKubelet)
	m.Want(1, 0, "allocation_source_up", `source="slurm"`)
	m.Want(1, 0, "gpu_up", gpu0)
	if status := s.Terminate(time.Minute); status != 0 {
		t.Errorf("exit status %d", status)
	}
}
