package e2e

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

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
