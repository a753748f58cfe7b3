package smilog_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
)

func faultCase(t *testing.T, name string) string { return readFile(t, "testdata/faults/"+name) }

// problems names each GPU that has one, with its slot, verdict and action.
func problems(node played) string {
	var found []string
	for i, result := range verdict.Of(&node.Node, verdict.Options{}) {
		if state := &node.GPUs[i]; result.Problem() {
			found = append(found, fmt.Sprint(state.Index, " ", gpu.Slot(state.PCIBusID), " ", result.Verdict, " ", result.Action))
		}
	}
	return strings.Join(found, "; ")
}

func TestFilesOfAGPUThatHasDied(t *testing.T) {
	const xid = "[1.2] NVRM: Xid (PCI:0000:21:00): "
	const asks = xid + "154, GPU recovery action changed from "
	const failed = "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver.\n"
	unreachable := faultCase(t, "one_gpu_unreachable.txt")
	_, threeGPUs, _ := strings.Cut(unreachable, "\n")
	elsewhere := strings.Replace(xid, ":21:", ":e1:", 1)
	for name, c := range map[string]struct{ file, want, note string }{
		"a kernel log alone":             {faultCase(t, "kernel_log_alone.txt"), "0 :5f:00 hardware reset", "only the GPUs that its messages name"},
		"two addresses":                  {xid + "13, x\n" + elsewhere + "79, x\n", "1 :e1:00 lost reboot", "only the GPUs that its messages name"},
		"a switch alone":                 {"nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 10006, x\n", "0 :05:00 hardware check_cooling", ""},
		"beside plain tables":            {oneTable(t) + oneTable(t) + xid + "48, x\n", "0 :21:00 hardware reset", ""},
		"under a stray unit":             {"Name (_ADR, Zero)\n" + xid + "48, x\n", "0 :21:00 hardware reset", ""},
		"nvidia-smi finds no handle":     {faultCase(t, "bug_report_gpu_dead.txt"), "0 :81:00 lost reboot", ""},
		"nvidia-smi has failed":          {xid + "119, x\n" + elsewhere + "31, x\n" + failed, "0 :21:00 lost reset", ""},
		"nvidia-smi was not run":         {faultCase(t, "bug_report_safe_mode.txt"), "", "no readings from nvidia-smi"},
		"the bug report hung":            {"Start of NVIDIA bug report log file.\n" + xid + "119, x\n", "0 :21:00 hardware reset", "cut off in line 2"},
		"it failed to start":             {faultCase(t, "gpu_failed_to_start.txt"), "7 :de:00 lost reset", ""},
		"it fell off at the boot":        {faultCase(t, "fell_off_the_bus_at_boot.txt"), "1 :b3:00 lost reset", ""},
		"it started at a second try":     {"NVRM: GPU 0000:21:00.0: RmInitAdapter failed!\n" + threeGPUs, "", "once could not start GPU 0"},
		"the last is unreachable":        {unreachable, "3 :c1:00 lost reset", ""},
		"the second is unreachable":      {strings.Replace(unreachable, "GPU3", "GPU1", 1) + "NVRM: Xid (PCI:0000:81:00): 48, x\n", "1 :c1:00 lost reset; 3 :81:00 hardware reset", ""},
		"it is not listed":               {elsewhere + "143, x\n" + threeGPUs, "3 :e1:00 lost reset", ""},
		"only some are listed":           {elsewhere + "48, x\n" + strings.Replace(threeGPUs, ": 3\n", ": 8\n", 1), "3 :e1:00 hardware reset", "3 of the node's 8 GPUs"},
		"a harmless Xid of another":      {elsewhere + "31, x\n" + threeGPUs, "", "Xid 31 for 0000:e1:00"},
		"the driver asks for reboot":     {faultCase(t, "xid_154_asks_for_reboot.txt"), "0 :21:00 hardware reboot", ""},
		"and takes that back":            {asks + "0x0 (None) to 0x1 (x)\n" + asks + "0x1 (x) to 0x0 (None)\n" + threeGPUs, "", ""},
		"a line that is not known":       {"NVRM: GPU0 has had a fatal mishap\n" + threeGPUs, "", `was not understood (1 in all): "NVRM: GPU0 has had a fatal mishap"`},
		"a line of another program":      {"Feb  3 09:00:00 host bash[1]: " + xid + "79, x\n" + threeGPUs, "", "Line 1 has a fault, but does not count"},
		"a process's name":               {threeGPUs + "    Processes\n        Name : NVRM: Xid (PCI:0000:21:00): 79, x\n", "", "does not count"},
		"in colours":                     {"\x1b[32m[1.2] \x1b[0m\x1b[33mNVRM\x1b[0m: Xid (PCI:0000:21:00): 48, x\n", "0 :21:00 hardware reset", ""},
		"indented":                       {strings.ReplaceAll("\n"+unreachable, "\n", "\n    "), "3 :c1:00 lost reset", ""},
		"beside a log without addresses": {xid + "48, x\n" + clean(t), "1  thermal check_cooling; 2 :21:00 hardware reset", "may be one of the log's GPUs"},
		"in a whole dmesg under a log":   {clean(t) + strings.Repeat("[1.0] usb 1-4: new device\n", 1500) + xid + "48, x\n", "1  thermal check_cooling; 2 :21:00 hardware reset", ""},
		"after much other output":        {strings.Repeat("other output\n", 120_000) + xid + "48, x\n", "0 :21:00 hardware reset", ""},
		"before too much other space":    {xid + "48, x\n" + strings.Repeat("\n", 2_100_000), "0 :21:00 hardware reset", "Reading stopped at line 2000000"},
	} {
		node, notes, err := play(strings.NewReader(c.file), "")
		if got := problems(node); err != nil || got != c.want || !strings.Contains(notes, c.note) {
			t.Errorf("%s: got %q, want %q; error %v, notes %q", name, got, c.want, err, notes)
		}
	}
	node, _ := mustPlay(t, faultCase(t, "dmesg_decoded.txt"))
	if got := problems(node); strings.Count(got, "hardware check_link") != 8 {
		t.Errorf("a fatal SXid: %s", got)
	}
}

func TestAKernelLogOfSeveralHostsIsRefused(t *testing.T) {
	line := func(host, message string) string { return "Feb  3 09:00:00 " + host + " kernel: " + message + "\n" }
	xid := func(host, code string) string { return line(host, "NVRM: Xid (PCI:0000:21:00): "+code+", x") }
	var cluster string
	for number := range 2000 {
		cluster += xid(fmt.Sprint("n", number), "79")
	}
	for name, c := range map[string]struct{ file, refusal string }{
		"with one address": {xid("a", "13") + xid("b", "79") + xid("c", "48"), "With a serious fault: b and c.\nWith other Xids only: a.\nPick one host"},
		"with a switch":    {xid("a", "13") + line("b", "nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20034, Fatal, x"), "With a serious fault: b."},
		"beside readings":  {clean(t) + xid("a", "79") + xid("b", "79"), "Leave out the hosts"},
		"of a cluster":     {cluster, "n19 and 1004 more."},
	} {
		if _, _, err := play(strings.NewReader(c.file), ""); err == nil || !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s: %v", name, err)
		}
	}

	dmesg := "[1.2] NVRM: Xid (PCI:0000:21:00): 48, x\n"
	healthy := line("a", "NVRM: loading NVIDIA UNIX x86_64 Kernel Module")
	node, notes := mustPlay(t, healthy+dmesg+xid("localhost", "48")+xid("b", "48")+xid("b.example.org", "48"))
	if got := problems(node); got != "0 :21:00 hardware reset" || !strings.Contains(notes, "are from b.") {
		t.Errorf("one host under several names: %q, notes %q", got, notes)
	}
}

func TestABugReportWithoutAGPUTellsWhatNvidiaSmiSaid(t *testing.T) {
	_, _, err := play(strings.NewReader(faultCase(t, "bug_report_over_100000_lines.log.gz")), "")
	if err == nil || !strings.Contains(err.Error(), "couldn't communicate with the NVIDIA driver") {
		t.Error(err)
	}
}

// endlessLines never ends, so only a limit can end its reading.
type endlessLines struct{}

func (endlessLines) Read(p []byte) (int, error) { return copy(p, strings.Repeat("\n", len(p))), nil }

func TestNothingButNewlinesIsRefused(t *testing.T) {
	if _, _, err := play(endlessLines{}, ""); err == nil || !strings.Contains(err.Error(), "Reading stopped") {
		t.Error(err)
	}
}

func TestAPackedFileThatIsCutOffSaysSo(t *testing.T) {
	_, notes := mustPlay(t, faultCase(t, "cut_short.csv.gz"))
	if want := "The file is cut off in line 1677. Its times end at 2026-02-03 10:27:54."; notes != want {
		t.Errorf("notes %q", notes)
	}
}

func TestColumnsReplaceTheHeader(t *testing.T) {
	node, notes, err := play(strings.NewReader(faultCase(t, "own_names_in_mb.csv")), "timestamp,utilization.gpu,memory.used,temperature.gpu")
	if err != nil || notes != "" {
		t.Fatalf("%v, notes %q", err, notes)
	}
	if state := node.GPUs[0]; state.Loop.Samples != 30 || state.Run.Extremes.Temperature.Max != 61 {
		t.Errorf("%d samples, %v", state.Loop.Samples, state.Run.Extremes)
	}
}

func TestRowsInGroupsAreGPUsByTheirOrder(t *testing.T) {
	for name, c := range map[string]struct {
		// apart is the milliseconds between the rows of a poll, and missing a row that is left out.
		apart, missing int
		note           string
	}{
		"a millisecond apart": {apart: 1, missing: -1, note: "read as 3 GPUs"},
		"with the same stamp": {apart: 0, missing: -1, note: "read as 3 GPUs"},
		"begun within a poll": {apart: 7, missing: 0, note: "Skipped 2 of"},
		"with a row left out": {apart: 7, missing: 100, note: "Skipped 2 of"},
		"ended within a poll": {apart: 7, missing: 149, note: "Skipped 2 of"},
	} {
		log := "timestamp, name, power.draw\n"
		for row := range 150 {
			millis := row/3*200 + row%3*c.apart
			if row != c.missing {
				log += fmt.Sprintf("2026/01/05 10:00:%02d.%03d, Model %d, %d\n", millis/1000, millis%1000, row%3, 100+row%3)
			}
		}
		node, notes := mustPlay(t, log)
		if len(node.GPUs) != 3 || !strings.Contains(notes, c.note) {
			t.Fatalf("%s: %d GPUs, notes %q", name, len(node.GPUs), notes)
		}
		for _, state := range node.GPUs {
			if power := state.Run.Extremes.Power; power.Min != float64(100+state.Index) || power.Max != power.Min {
				t.Errorf("%s: GPU %d drew %v", name, state.Index, power)
			}
		}
	}
}
