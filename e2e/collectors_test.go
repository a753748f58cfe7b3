package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func TestEveryXidIsCounted(t *testing.T) {
	t.Parallel()
	driver := build.Driver(t, "node gpus 2")
	s := build.ServeRaced(t, driver)
	driver.Set("0 xid 31", "0 xid 31", "0 xid 48", "0 xid 31", "1 xid 79", "1 fail"+gpuIsLost)
	await(t, s, slowRound, 1, "xid_errors_total", gpu1, `xid="79"`)
	m := await(t, s, slowRound, 3, "xid_errors_total", gpu0, `xid="31"`)
	m.Want(1, 0, "xid_errors_total", gpu0, `xid="48"`)
	m.Want(float64(time.Now().Unix()), 2*slowRound.Seconds(), "xid_last_timestamp_seconds", gpu0, `xid="48"`)

	driver.Set("1 fail 0")
	await(t, s, 10*time.Second, 1, "gpu_up", gpu1)
	driver.Set("1 xid 79")
	await(t, s, slowRound, 2, "xid_errors_total", gpu1, `xid="79"`)
}

func TestHealthAndLinks(t *testing.T) {
	t.Parallel()
	m := build.ServeRaced(t, build.Driver(t, "node gpus 2", "0 ecc_uncorrectable 2", "0 remap_failed 1", "0 tpc_repair 1", "0 recovery 2", "0 nvlinks_down 2", "1 nvlink5 1")).Scrape()
	m.Want(2, 0, "ecc_errors_total", gpu0, `type="uncorrectable"`)
	m.Want(1, 0, "row_remap_failed", gpu0)
	m.Want(1, 0, "repair_pending", gpu0)
	m.Want(0, 0, "repair_pending", gpu1)
	m.Want(2, 0, "recovery_action", gpu0)
	m.Want(16, 0, "nvlink_links", gpu0, `state="up"`)
	m.Want(18, 0, "nvlink_errors_total", gpu0, `type="crc"`)
	// Each of 18 links counts 10: KiB, and on NVLink 5 bytes.
	m.Want(18*10*1024, 0, "nvlink_bytes_total", gpu0, `direction="receive"`)
	m.Want(18*10, 0, "nvlink_bytes_total", gpu1, `direction="receive"`)
}

func TestEveryRecoveryCodeIsServed(t *testing.T) {
	t.Parallel()
	m := build.ServeRaced(t, build.Driver(t, "node gpus 4", "1 recovery 5", "2 recovery 6", "3 recovery 7")).Scrape()
	if codes := m.All("recovery_action"); !slices.Equal(codes, []float64{0, 5, 6, 7}) {
		t.Errorf("%v", codes)
	}
}

func TestEnginesAndReservedMemory(t *testing.T) {
	t.Parallel()
	m := build.ServeRaced(t, build.Driver(t, "node gpus 2", "0 encoder 12", "0 decoder 34", "0 memory_utilization 56", "1 mig 2")).Scrape()
	m.Want(0.12, 0, "encoder_utilization_ratio", gpu0)
	m.Want(0.34, 0, "decoder_utilization_ratio", gpu0)
	m.Want(0.56, 0, "memory_utilization_ratio", gpu0)
	m.Want(480<<20, 0, "memory_reserved_bytes", gpu0)
	m.WantAbsent(gpu1, "encoder_utilization_ratio", "decoder_utilization_ratio", "memory_utilization_ratio")
	m.Want(1, 0, "collector_success", gpu1, `collector="device"`)
}

func TestAReadingThatStopsIsAFailure(t *testing.T) {
	t.Parallel()
	driver := build.Driver(t, "node gpus 2", "1 fail.ecc"+notSupported)
	s := build.ServeRaced(t, driver)
	driver.Set("0 fail.ecc" + notSupported)
	await(t, s, patience, 0, "collector_success", gpu0, `collector="health"`).Want(1, 0, "collector_success", gpu1, `collector="health"`)
	wantLogged(t, s, 1, "no longer reports its ECC errors")
}

func TestWorkloadsNeedTheHostsPIDNamespace(t *testing.T) {
	t.Parallel()
	for inode, failures := range map[string]int{"4026531836": 0, "4026532101": 1} {
		procfs := t.TempDir()
		if err := errors.Join(
			os.MkdirAll(filepath.Join(procfs, "1", "ns"), 0o700),
			os.Symlink("1", filepath.Join(procfs, "self")),
			os.Symlink("pid:["+inode+"]", filepath.Join(procfs, "1", "ns", "pid")),
		); err != nil {
			t.Fatal(err)
		}
		s := build.ServeRaced(t, build.Driver(t), "--collector.workloads", "--path.procfs="+procfs)
		m := s.Scrape()
		m.Want(float64(1-failures), 0, "collector_success", `collector="workloads"`)
		wantLogged(t, s, failures, "hostPID: true")
		if m.Has("mps_clients") != (failures == 0) {
			t.Errorf("namespace %s: mps_clients is %v", inode, m.All("mps_clients"))
		}
	}
}

func TestMIGFollowsTheLayout(t *testing.T) {
	t.Parallel()
	driver := build.Driver(t, "0 mig 2")
	s := build.ServeRaced(t, driver)
	if m := s.Scrape(); len(m.All("mig_instance_info", `profile="3g.30gb"`)) != 2 || len(m.All("mig_sm_active_seconds_total")) != 2 {
		t.Errorf("want two instances with their activity:\n%s", m.Text)
	}
	driver.Set("0 mig 7", "0 mig_layout 1")
	if m := await(t, s, slowRound, 10<<30, "mig_memory_total_bytes", `mig_instance="11"`); len(m.All("mig_instance_info")) != 7 {
		t.Errorf("%d instances, want 7", len(m.All("mig_instance_info")))
	}
	driver.Set("0 mig 0", "0 mig_layout 2")
	await(t, s, slowRound, 0, "mig_enabled").WantAbsent(gpu0, "mig_instance_info", "mig_sm_active_seconds_total")
	await(t, s, 15*time.Second, 1, "signal_supported", `signal="utilization"`)
}

func TestWorkloads(t *testing.T) {
	t.Parallel()
	procfs := t.TempDir()
	for pid, cgroup := range map[string]string{
		"101": "0::/system.slice/slurmstepd.scope/job_4711/step_0", "102": "0::/system.slice/slurmstepd.scope/job_4711/step_1",
		"103": "5:memory:/kubepods/pod0a1b2c3d-1111-2222-3333-444455556666/abc",
	} {
		if err := os.Mkdir(filepath.Join(procfs, pid), 0o700); err != nil {
			t.Fatal(err)
		}
		writeFile(t, filepath.Join(procfs, pid, "comm"), "python\n")
		writeFile(t, filepath.Join(procfs, pid, "cgroup"), cgroup+"\n")
	}
	script := []string{"0 process c 101 100", "0 process g 101 100", "0 process c 102 50", "0 process m 103 7"}
	flags := []string{"--collector.workloads", "--path.procfs=" + procfs}

	m := build.ServeRaced(t, build.Driver(t, script...), flags...).Scrape()
	m.Want(150<<20, 0, "workload_memory_bytes", `command="python"`, `slurm_job="4711"`)
	m.Want(7<<20, 0, "workload_memory_bytes", `pod_uid="0a1b2c3d-1111-2222-3333-444455556666"`)
	m.Want(1, 0, "mps_clients")

	build.ServeRaced(t, build.Driver(t, script...)).Scrape().WantAbsent(gpu0, "workload_memory_bytes", "mps_clients")

	overrunning := build.ServeRaced(t, build.Driver(t, append(script, "node driver 535.54.03")...), flags...).Scrape()
	overrunning.WantAbsent(gpu0, "workload_memory_bytes")
	overrunning.Want(0, 0, "collector_success", `collector="workloads"`)
}

func TestChoosingCollectorsAndGPUs(t *testing.T) {
	t.Parallel()
	driver := build.Driver(t, "node gpus 4", "* fail.ecc"+unknownError)
	m := build.ServeRaced(t, driver, "--no-collector.links", "--devices=1,GPU-57a9d190-0000-0000-0000-000000000003", "--reference-clock-mhz=1=1755").Scrape()
	m.WantAbsent(gpu1, "pcie_link_width")
	m.Want(0, 0, "collector_success", gpu1, `collector="health"`)
	m.Want(0, 0, "row_remap_failed", gpu1)
	if references := m.All("sm_clock_reference_hertz"); !slices.Equal(references, []float64{1755e6, 1980e6}) || !m.Has("gpu_up", `gpu="3"`) {
		t.Errorf("the references are %v", references)
	}

	m = build.ServeRaced(t, driver, "--collector.disable-defaults", "--collector.device").Scrape()
	m.Want(1, 0, "collector_success", gpu0)
	m.Want(700, 0, "power_limit_watts", gpu0)
	m.WantAbsent(gpu0, "row_remap_failed", "sm_active_seconds_total")
}
