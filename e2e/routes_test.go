package e2e

import (
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestAFaultThatComesByTwoRoutesCountsOnce(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"with the kernel log": nil, "by events alone": {"--path.kmsg="}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			driver := build.Driver(t, "node gpus 2", "1 channels 0")
			s := build.ServeRaced(t, driver, flags...)
			driver.Set("0 xid 95", "0 xid 79", "0 xid 154", "1 xid 79", "0 xid 94", "0 xid 94")
			await(t, s, slowRound, 2, "xid_errors_total", gpu0, `xid="94"`)
			// Events are fetched once a second.
			awaitCalls(t, driver, "xid", 4)
			m := s.Scrape()
			for _, code := range []string{"95", "79", "154"} {
				m.Want(1, 0, "xid_errors_total", gpu0, `xid="`+code+`"`)
			}
			m.Want(2, 0, "xid_errors_total", gpu0, `xid="94"`)
			m.Want(1, 0, "xid_errors_total", gpu1)
		})
	}
}

func TestALostGPUHasTheActionOfItsXid(t *testing.T) {
	t.Parallel()
	driver := build.Driver(t)
	s := build.ServeRaced(t, driver)
	driver.Set("0 xid 79", "0 fail"+gpuIsLost)
	await(t, s, slowRound, 1, "verdict_info", `verdict="lost"`, `action="reboot"`)
	ask(t, s.URL, "--brief").wantLine(t, 3, "GPU 0 no_answer (reboot)", "Xid 79")
}

func TestAFatalSXidHoldsForEveryGPU(t *testing.T) {
	t.Parallel()
	run(t, build.Driver(t, "node gpus 3", "0 sxid 20034 Fatal"), "check", "--brief", "--duration=1s").wantLine(t, 3, "GPUs 0, 1, 2 switch_error (check_link)")
}

func TestAnEventCountsForTheGPUThatItNames(t *testing.T) {
	t.Parallel()
	driver := build.Driver(t, "node gpus 2", "0 events_name 1")
	s := build.ServeRaced(t, driver, "--path.kmsg=")
	driver.Set("0 xid 48")
	await(t, s, slowRound, 1, "xid_errors_total", gpu1, `xid="48"`).WantAbsent(gpu0, "xid_errors_total")
}

func TestAFailureOfGPMHidesNoLink(t *testing.T) {
	t.Parallel()
	run(t, build.Driver(t, "0 fail.gpm 999", "0 nvlinks 0"), "check", "--brief", "--duration=2s").wantLine(t, 0)
}

func TestWhatPassesIsNoProblem(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ first, then string }{
		"MIG is switched on":        {"", "0 mig 2; 0 fail.remap 3; 0 fail.nvlink 3"},
		"MIG is switched off":       {"0 mig 2; 0 nvlinks_down 18", "0 mig 0; 0 nvlinks_down 0"},
		"MIG takes down the links":  {"node gpus 4", "* nvlinks_down 6; 0 mig 1; 0 nvlinks_down 18"},
		"the ECC count was cleared": {"0 ecc_uncorrectable 1", "0 ecc_uncorrectable 0"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			driver := build.Driver(t, strings.Split(c.first, "; ")...)
			s := build.ServeRaced(t, driver)
			driver.Set(strings.Split(c.then, "; ")...)
			// Each round asks each GPU twice.
			awaitCalls(t, driver, "ecc", 4*uint64(s.Scrape().Value("gpus")))
			awaitStatus(t, s, 0)
		})
	}
}

func TestErrorsThatGrowAreSeen(t *testing.T) {
	t.Parallel()
	driver := build.Driver(t, "node gpus 5", "4 nvlink5 1")
	s := build.ServeRaced(t, driver)
	driver.Set("1 ecc_correctable 5000", "2 pcie_replays 400", "3 nvlink_replays 2", "4 nvlink_receive_errors 3")
	for _, gpu := range []string{gpu1, `gpu="2"`, `gpu="3"`, `gpu="4"`} {
		await(t, s, time.Minute, 1, "condition_info", gpu, `condition="errors_rising"`).WantAbsent(gpu0, "condition_info")
	}
}

func TestARequestForRecoveryHoldsUntilItIsTakenBack(t *testing.T) {
	t.Parallel()
	n := newNode(t).start()
	n.driver.Set("0 xid 154 0x2")
	awaitStatus(t, n.Server, 3, "--brief").wantLine(t, 3, "serious_xid (reboot)")
	n.restart().ask().wantLine(t, 3, "serious_xid (reboot)")
	n.driver.Set("0 xid 154 0x0")
	awaitStatus(t, n.Server, 0)
	n.restart().ask().wantLine(t, 0, "No problem found")
}

func TestLinesOfTheKernelThatAreNoXids(t *testing.T) {
	t.Parallel()
	for line, c := range map[string]struct {
		status int
		says   string
	}{
		"NVRM: GPU 0000:de:00.0: RmInitAdapter failed! (0x62:0x40:1860)":                                      {3, "0000:de:00.0"},
		`NVRM: The NVIDIA GPU 0000:de:00.0\x0aNVRM: installed in this system has\x0aNVRM: fallen off the bus`: {3, "0000:de:00.0"},
		"nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 26006, SOE HALTED":                                        {3, "NVSwitch halted"},
		"NVRM: GPU0 has had a fatal mishap":                                                                   {0, "a fatal mishap"},
	} {
		t.Run(line, func(t *testing.T) {
			t.Parallel()
			driver := build.Driver(t)
			// No host has run for as long as this stamp says, so the line is never an old one.
			writeFile(t, driver.KernelLog(), "4,7,4000000000000000,-;"+line+"\n")
			trace := filepath.Join(t.TempDir(), "trace.csv")
			run(t, driver, "check", "--json", "--duration=1s", "--path.sysfs="+t.TempDir(), "--save="+trace).want(t, c.status, c.says)
			run(t, nil, "check", "--json", "--replay="+trace).want(t, c.status, c.says)
		})
	}
}
