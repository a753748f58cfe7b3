package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/gpupulse/gpupulse_exporter/e2e/manual"
	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

// The examples run in their order, because one replays the trace that another saves.
func TestTheExamplesOfCheckALog(t *testing.T) {
	t.Parallel()
	rig.Program(t, "zgrep")
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "gpu.csv"), readFile(t, "testdata/logs/gpu.csv"))
	writeFile(t, filepath.Join(dir, "syslog.txt"), readFile(t, "testdata/logs/syslog.txt"))
	writeFile(t, filepath.Join(dir, "gpu.txt"), readFile(t, "testdata/h100_580/nvidia-smi-q.txt"))
	for _, example := range manual.Examples(t, "docs/logs.md") {
		cmd := exec.Command("sh", "-c", `gpupulse_exporter() { "$0" "$@" 2>&1; }; `+example.Command, build.Binary)
		cmd.Dir = dir
		cmd.Env = append(os.Environ(), "TZ=UTC")
		output := finish(t, cmd).stdout
		if isLive := strings.Contains(example.Command, "run.csv.gz"); isLive {
			example.ShowsLike(t, output)
		} else {
			example.Shows(t, output)
		}
	}
}

// The row is made up, in the form that nvidia-smi gives those columns.
func TestTheManualsNvidiaSmiLineLogsAllThatAVerdictNeeds(t *testing.T) {
	t.Parallel()
	columns := regexp.MustCompile(`nvidia-smi .*--query-gpu=(\S+)`).FindStringSubmatch(readFile(t, "../docs/logs.md"))[1]
	const row = "2026/01/05 10:00:0S.000, 0, GPU-a, H100, 123, 00000000:18:00.0, 580.105.08, 1200 MHz, 1980 MHz, 0x0000000000000004, 349.10 W, 350.00 W, 700.00 W, 60, 100 %, 50 %, 40000 MiB, " +
		"65, 2619 MHz, 2619 MHz, 5, 5, 16, 16, 0\n"
	log := writeFile(t, filepath.Join(t.TempDir(), "gpu.csv"), columns+"\n"+strings.Replace(row, "S", "0", 1)+strings.Replace(row, "S", "1", 1))
	got := run(t, nil, "check", "--replay="+log)
	got.want(t, 3, "(00000000:18:00.0, serial 123)", "lowered to 350 of 700 W", "1200 of 1980", "Cost up to", "driver 580.105.08")
	if strings.Contains(got.stdout, "Note") {
		t.Errorf("the report has a caveat:\n%s", got.stdout)
	}
	run(t, nil, "check", "--replay="+log, "--verbose").want(t, 3, "39.1 GiB")
}
