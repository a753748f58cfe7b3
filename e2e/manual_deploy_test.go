package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/e2e/manual"
	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
	"github.com/gpupulse/gpupulse_exporter/internal/allocation/kubelettest"
)

// wantScrapeShown holds a page's example of `curl | grep` against a scrape.
func wantScrapeShown(t *testing.T, page, grep string, scrape rig.Metrics) {
	t.Helper()
	pattern := regexp.MustCompile(strings.Split(grep, "'")[1])
	var matching strings.Builder
	for line := range strings.Lines(scrape.Text) {
		if pattern.MatchString(line) {
			matching.WriteString(line)
		}
	}
	manual.Find(t, page, "curl -s localhost:10101/metrics | "+grep).Shows(t, matching.String())
}

func TestInstallPageShowsAFirstScrape(t *testing.T) {
	t.Parallel()
	exporter := build.Serve(t, build.Driver(t, "node gpus 2"), "--state.dir="+t.TempDir())
	scrape := await(t, exporter, time.Minute, 1, "state_saved")
	wantScrapeShown(t, "docs/install.md", "grep -E '^gpupulse_(driver_up|gpu_up|kernel_log_up|state_saved)'", scrape)
}

func TestHoldersPageShowsAPod(t *testing.T) {
	t.Parallel()
	kubelet := kubelettest.Start(t, kubelettest.Pod("research", "notebook", "GPU-57a9d190-0000-0000-0000-000000000000"))
	exporter := build.Serve(t, build.Driver(t, "node gpus 2"), "--kubelet.socket="+kubelet.Socket)
	scrape := await(t, exporter, time.Minute, 1, "allocation_info")
	wantScrapeShown(t, "docs/holders.md", "grep '^gpupulse_allocation'", scrape)
}

func TestHoldersPageShowsAJob(t *testing.T) {
	t.Parallel()
	jobs := t.TempDir()
	writeFile(t, filepath.Join(jobs, "0"), "4711\n")
	writeFile(t, filepath.Join(jobs, "1"), "4711\n")
	exporter := build.Serve(t, build.Driver(t, "node gpus 2"), "--slurm.job-dir="+jobs)
	scrape := await(t, exporter, time.Minute, 1, "allocation_info", gpu1)
	wantScrapeShown(t, "docs/holders.md", `grep 'slurm_job="4711"'`, scrape)
}

func TestClusterPageShowsAFaultAndItsRepair(t *testing.T) {
	t.Parallel()
	const page = "docs/cluster.md"
	gateFlags := []string{"--brief", "--expect-gpus=8"}
	var gates []manual.Example
	for _, example := range manual.Examples(t, page) {
		if example.Command == "gpupulse_exporter check --url=http://127.0.0.1:10101 "+strings.Join(gateFlags, " ") {
			gates = append(gates, example)
		}
	}
	if len(gates) != 2 {
		t.Fatalf("%s has %d examples of the gate, want a healthy one and a faulty one", page, len(gates))
	}

	driver := build.Driver(t, "node gpus 8")
	stateFlag := "--state.dir=" + t.TempDir()
	exporter := build.Serve(t, driver, stateFlag)
	gates[0].Shows(t, awaitStatus(t, exporter, 0, gateFlags...).stdout)

	const route = "/status/check?format=brief&expect-gpus=8"
	_, answer := exporter.Get(route)
	manual.Find(t, page, fmt.Sprintf("curl -s 'http://127.0.0.1:10101%s'", route)).Shows(t, answer)

	driver.Set("1 xid 48")
	gates[1].ShowsLike(t, awaitStatus(t, exporter, 3, gateFlags...).stdout)

	repaired := run(t, nil, "repaired", stateFlag, "--devices=1")
	manual.Find(t, page, "sudo gpupulse_exporter repaired --devices=1").Shows(t, repaired.stdout)
	awaitStatus(t, exporter, 0, gateFlags...)
}
