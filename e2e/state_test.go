package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

// node is a machine whose exporter has a state, and can be restarted.
type node struct {
	t *testing.T
	*rig.Server
	driver        *rig.Driver
	state, procfs string
	flags         []string
}

func newNode(t *testing.T, script ...string) *node {
	t.Helper()
	n := &node{t: t, driver: build.Driver(t, script...), state: filepath.Join(t.TempDir(), "state"), procfs: t.TempDir()}
	if err := os.MkdirAll(n.procfs+"/sys/kernel/random", 0o700); err != nil {
		t.Fatal(err)
	}
	n.boot("first")
	return n
}

func (n *node) boot(id string) { writeFile(n.t, n.procfs+"/sys/kernel/random/boot_id", id+"\n") }

func (n *node) start() *node {
	n.t.Helper()
	n.Server = build.ServeRaced(n.t, n.driver, append([]string{"--state.dir=" + n.state, "--path.procfs=" + n.procfs}, n.flags...)...)
	return n
}

// restart changes the script while no exporter runs.
func (n *node) restart(script ...string) *node {
	n.t.Helper()
	if status := n.Terminate(10 * time.Second); status != 0 {
		n.t.Errorf("exit status %d", status)
	}
	n.driver.Set(script...)
	return n.start()
}

func (n *node) kill() {
	n.t.Helper()
	sendSignal(n.t, n.Cmd, syscall.SIGKILL)
	n.Exit(10 * time.Second)
}

func (n *node) ask(flags ...string) result { return ask(n.t, n.URL, append(flags, "--brief")...) }

func (n *node) repaired(flags ...string) result {
	return run(n.t, nil, append([]string{"repaired", "--state.dir=" + n.state}, flags...)...)
}

func (n *node) awaitSaved(text string) {
	n.t.Helper()
	rig.Eventually(n.t, time.Minute, func() error {
		if saved, err := os.ReadFile(n.state + "/state.json"); !strings.Contains(string(saved), text) {
			return fmt.Errorf("the state lacks %q (%w):\n%s", text, err, saved)
		}
		return nil
	})
}

func TestASeriousXidHoldsUntilItIsRepaired(t *testing.T) {
	t.Parallel()
	n := newNode(t, "node gpus 2").start()
	if got := n.ask(); got.stdout != "No problem found (2 GPUs)\n" {
		t.Errorf("an exporter that sees and keeps everything says %q", got.stdout)
	}
	n.driver.Set("0 xid 48", "1 xid 119")
	awaitStatus(t, n.Server, 3, "--devices=0")
	awaitStatus(t, n.Server, 3, "--devices=1")
	n.restart().ask().wantLine(t, 3, "GPUs 0, 1 serious_xid (reset)")
	n.Scrape().Want(1, 0, "xid_errors_total", gpu0, `xid="48"`)

	n.repaired("--devices=7").want(t, 1, "GPU 7")
	n.repaired("--devices=0").want(t, 0, "GPU 0", "has taken note")
	n.ask().wantLine(t, 3, "GPU 1 serious_xid", "Xid 119")
	n.Terminate(10 * time.Second)
	n.repaired().want(t, 0, "not running")
	n.start().ask().wantLine(t, 0, "No problem found")
	n.ask("--since=1h").wantLine(t, 3, "serious_xid")

	n.driver.Set("1 xid 119")
	awaitStatus(t, n.Server, 3).want(t, 3, "Xid 119", "until the node reboots")
	n.restart().ask().wantLine(t, 3, "GPU 1 serious_xid")
	n.Scrape().Want(2, 0, "xid_errors_total", gpu1, `xid="119"`)
}

func TestARebootEndsAnXidAndKeepsItsCount(t *testing.T) {
	t.Parallel()
	n := newNode(t).start()
	for count := range 3 {
		n.ask().wantLine(t, 0, "No problem found")
		n.driver.Set("0 xid 79")
		awaitStatus(t, n.Server, 3, "--brief").wantLine(t, 3, "(reboot)")
		n.Terminate(10 * time.Second)
		n.boot(fmt.Sprint("boot ", count))
		n.driver = build.Driver(t)
		n.start().Scrape().Want(float64(count+1), 0, "xid_errors_total", gpu0, `xid="79"`)
	}
}

func TestAnXidWhileTheExporterIsDownIsFoundOnce(t *testing.T) {
	t.Parallel()
	n := newNode(t, "node gpus 2").start()
	n.Terminate(10 * time.Second)
	writeFile(t, n.procfs+"/uptime", "9000.00 1.00\n")
	writeFile(t, n.driver.KernelLog(), "4,7,1000000,-;NVRM: Xid (PCI:0000:10:00): 62, old\n"+
		"12,8,8800000000,-;NVRM: Xid (PCI:0000:10:00): 79, from a program\n4,9,8900000000,-;NVRM: Xid (PCI:0000:11:00): 120, pid=1, name=x, new\n")
	for range 2 {
		n.start().ask().wantLine(t, 3, "GPU 1 serious_xid", "Xid 120")
		m := n.Scrape()
		m.Want(1, 0, "condition_info", gpu0, `condition="serious_xid"`, `severity="notice"`)
		m.Want(1, 0, "xid_errors_total", gpu0)
		m.Want(1, 0, "xid_errors_total", gpu1)
		n.Terminate(10 * time.Second)
	}
}

func TestTheNodeIsComparedWithItsBest(t *testing.T) {
	t.Parallel()
	n := newNode(t, "node gpus 4").start()
	n.restart("* nvlinks_down 4").ask().wantLine(t, 3, "GPUs 0, 1, 2, 3 nvlink_down")
	n.repaired().want(t, 0)
	n.ask().wantLine(t, 0, "No problem found")
	n.restart().ask().wantLine(t, 0, "No problem found")

	const last = `uuid="GPU-57a9d190-0000-0000-0000-000000000003"`
	for range 2 {
		n.restart("node gpus 3").ask().want(t, 3, "GPU 3 no_answer", "missing")
		m := n.Scrape()
		m.Want(1, 0, "gpu_info", last, `serial="STANDIN0003"`)
		m.Want(0, 0, "gpu_up", last)
		m.Want(4, 0, "gpus_expected")
	}
	n.driver.Set("node gpus 4")
	await(t, n.Server, time.Minute, 1, "gpu_up", last).Want(4, 0, "gpus")

	n.restart("3 fail 15").Scrape().Want(0, 0, "gpu_up", `gpu="3"`, last)
	n.restart("node gpus 3").repaired().want(t, 0)
	n.ask().wantLine(t, 0, "(3 GPUs)")
	n.restart().Scrape().Want(3, 0, "gpus_expected")

	n.flags = []string{"--expect-gpus=8"}
	n.restart().ask().wantLine(t, 3, "5 GPUs missing")
	n.Scrape().Want(8, 0, "gpus_expected")
}

func TestAnotherCardOrMachineIsNoFault(t *testing.T) {
	t.Parallel()
	n := newNode(t, "node gpus 2", "1 xid 48").start()
	awaitStatus(t, n.Server, 3)
	n.driver = build.Driver(t, "node gpus 2")
	n.restart("1 id 9", "1 slot 1").ask().wantLine(t, 0, "(2 GPUs)")
	wantLogged(t, n.Server, 1, "A GPU was replaced")
	n.restart("node gpus 1", "0 id 20").ask().wantLine(t, 0, "(1 GPU)")
	wantLogged(t, n.Server, 1, "another machine")
}

func TestADriverThatIsDownMakesTheStateForgetNothing(t *testing.T) {
	t.Parallel()
	n := newNode(t, "node gpus 2", "1 xid 48").start()
	awaitStatus(t, n.Server, 3)
	n.restart("node fail.init 9").Scrape().Want(2, 0, "gpus_expected")
	n.restart("node fail.init 0").ask().wantLine(t, 3, "GPU 1 serious_xid")
}

func TestNoProblemIsLostToAKill(t *testing.T) {
	t.Parallel()
	dice := rand.New(rand.NewPCG(79, 119))
	faults := []struct{ raise, end, condition string }{
		{"xid 48", "", "serious_xid"}, {"fail 15", "fail 0", "no_answer"}, {"reasons 136", "reasons 0", "power_brake"}, {"nvlinks_down 2", "", "nvlink_down"},
		{"xid 79", "", "serious_xid"}, {"reasons 72", "reasons 0", "thermal"},
	}
	n := newNode(t, fmt.Sprint("node gpus ", len(faults))).start()
	for gpu, fault := range faults {
		n.driver.Set(fmt.Sprint(gpu, " ", fault.raise))
		// Some kills come before the exporter can know of the fault, or in the midst of saving it.
		time.Sleep(time.Duration(dice.IntN(1200)) * time.Millisecond)
		n.kill()
		n.flags = nil
		awaitStatus(t, n.start().Server, 3, fmt.Sprint("--devices=", gpu))
		// Once it has been told and the disk has had a moment, it must be there.
		time.Sleep(time.Duration(1500+dice.IntN(500)) * time.Millisecond)
		n.kill()
		if fault.end != "" {
			n.driver.Set(fmt.Sprint(gpu, " ", fault.end))
		}
		n.flags = []string{"--path.kmsg="} // so only the state can know
		n.start()
		for earlier, fault := range faults[:gpu+1] {
			n.ask(fmt.Sprint("--devices=", earlier), "--since=1h").wantLine(t, 3, fault.condition)
		}
		// Only an outage ends as soon as its cause has gone.
		if fault.condition != "no_answer" {
			n.ask(fmt.Sprint("--devices=", gpu)).wantLine(t, 3, fault.condition)
		}
		wantLogged(t, n.Server, 0, "set aside")
	}
}

func TestAKillAtAnyMomentLosesNoXidOfTheKernelLog(t *testing.T) {
	t.Parallel()
	dice := rand.New(rand.NewPCG(62, 140))
	const gpus = 12
	n := newNode(t, fmt.Sprint("node gpus ", gpus)).start()
	var lines string
	for gpu := range gpus {
		lines += fmt.Sprintf("4,%d,1,-;NVRM: Xid (PCI:0000:%02x:00): 62, halt\n", gpu, 0x10+gpu)
		writeFile(t, n.driver.KernelLog(), lines)
		time.Sleep(time.Duration(dice.IntN(300)) * time.Millisecond)
		n.kill()
		m := n.start().Scrape()
		if held, counts := m.All("condition_info", `condition="serious_xid"`, `severity="problem"`), m.All("xid_errors_total"); len(held) != gpu+1 || len(counts) != gpu+1 {
			t.Fatalf("after %d Xids: %v, %v", gpu+1, held, counts)
		}
	}
}

func TestABadDiskStopsNothing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		prepare      func(file string) error
		logged, says string
	}{
		"damaged":   {func(file string) error { return os.WriteFile(file, []byte(`{"format": 1, "gpus": [`), 0o600) }, "set aside", "No problem"},
		"hung":      {func(file string) error { return syscall.Mkfifo(file, 0o600) }, "does not answer", "keeps no state"},
		"read-only": {func(file string) error { return os.MkdirAll(file+".new/in-the-way", 0o700) }, "cannot be saved", "cannot save its state"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := newNode(t)
			if err := cmp.Or(os.Mkdir(n.state, 0o700), c.prepare(n.state+"/state.json")); err != nil {
				t.Fatal(err)
			}
			n.start()
			rig.Eventually(t, time.Minute, func() error {
				if !strings.Contains(n.Log(), c.logged) {
					return fmt.Errorf("the log lacks %q", c.logged)
				}
				return nil
			})
			ask(t, n.URL).want(t, 0, c.says)
			if status := n.Terminate(10 * time.Second); status != 0 {
				t.Errorf("exit status %d", status)
			}
		})
	}
}

func TestTheStateOfFormat1Opens(t *testing.T) {
	t.Parallel()
	n := newNode(t, "node gpus 2", "0 nvlinks_down 1", "1 nvlinks_down 1")
	if err := os.Mkdir(n.state, 0o700); err != nil {
		t.Fatal(err)
	}
	writeFile(t, n.state+"/state.json", readFile(t, "released/testdata/state_format1.json"))
	got := ask(t, n.start().URL, "--json")
	got.want(t, 3, `"known_since": "2026-01-05T10:00:00Z"`, "Xid 119 (the GSP firmware did not answer), last raised at 2026-01-05 11:00:00 UTC", "had more at other times", "STANDIN0002")
	n.Scrape().Want(3, 0, "xid_errors_total", gpu1, `xid="119"`)
	n.awaitSaved(`"no_answer"`)
	n.awaitSaved(`"held": true`)
}

func TestTheStateOfFormat2Opens(t *testing.T) {
	t.Parallel()
	n := newNode(t, "node gpus 2")
	if err := os.Mkdir(n.state, 0o700); err != nil {
		t.Fatal(err)
	}
	writeFile(t, n.state+"/state.json", readFile(t, "released/testdata/state_format2.json"))
	n.start().ask().wantLine(t, 3, "GPU 1 serious_xid", "Xid 119")
	ask(t, n.URL, "--json", "--since=3650d").want(t, 3, `"condition": "thermal"`, `"min_mhz": 495`, `"condition": "no_answer"`)
	n.Scrape().Want(1, 0, "incidents_total", gpu0, `condition="thermal"`)
}

func TestAHealthyRebootIsNoProblem(t *testing.T) {
	t.Parallel()
	n := newNode(t, "node gpus 2").start()
	n.awaitSaved(`"nvlinks": 18`)
	n.boot("second")
	writeFile(t, n.procfs+"/uptime", "40.00 1.00\n")
	n.restart("* nvlinks_down 18", "* fabric_state 2").ask().wantLine(t, 1, "starting")
	n.Scrape().Want(1, 0, "condition_info", gpu0, `condition="starting"`, `severity="unknown"`)
	n.driver.Set("* nvlinks_down 0", "* fabric_state 3")
	awaitStatus(t, n.Server, 0)
	n.ask("--since=1h").wantLine(t, 0, "No problem found")
	if counted := n.Scrape().All("incidents_total"); len(counted) > 0 {
		t.Error(counted)
	}
}

func TestAGPUThatOnlyTheKernelNamesIsLostUnlessAVirtualMachineHasIt(t *testing.T) {
	t.Parallel()
	n := newNode(t, "node gpus 2")
	writeFile(t, n.driver.KernelLog(), "4,7,1,-;NVRM: Xid (PCI:0000:de:00): 143, failed to start\n")
	n.start().ask().wantLine(t, 3, "GPU 0000:de:00.0 no_answer")

	sysfs := t.TempDir()
	device := sysfs + "/bus/pci/devices/0000:de:00.0"
	if err := cmp.Or(os.MkdirAll(device, 0o700), os.Symlink("../../drivers/vfio-pci", device+"/driver")); err != nil {
		t.Fatal(err)
	}
	writeFile(t, device+"/vendor", "0x10de\n")
	writeFile(t, device+"/class", "0x030200\n")
	n.flags = []string{"--path.sysfs=" + sysfs}
	n.restart().ask("--expect-gpus=3").wantLine(t, 0, "(2 GPUs)")
	n.Scrape().Want(2, 0, "gpus_expected")
}

func TestWithoutAStateEveryAnswerSaysSinceWhen(t *testing.T) {
	t.Parallel()
	s := build.ServeRaced(t, build.Driver(t, "0 mig 2"), "--path.kmsg=/nonexistent")
	ask(t, s.URL).want(t, 0, "keeps no state, and has watched only since 20", "Not seen: the kernel log", "Not seen: row remapping, Xid errors")
	ask(t, s.URL, "--brief").want(t, 0, "Known only since 20", "Xid errors, kernel log.")
	ask(t, s.URL, "--json").want(t, 0, `"known_since": "20`, `"not_seen": [`, `"kernel log"`)
	m := s.Scrape()
	m.Want(0, 0, "kernel_log_up")
	m.Want(1, 0, "not_seen_info", `reading="Xid errors"`)
	if _, page := s.Get("/status"); !strings.Contains(page, "Not seen: the kernel log") || !strings.Contains(page, "keeps no state") {
		t.Error("the page does not say what it cannot know")
	}
}
