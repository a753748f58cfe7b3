package deploy_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

func TestUnitVerifies(t *testing.T) {
	t.Parallel()
	analyze := rig.Program(t, "systemd-analyze")
	// The program has to exist, whichever it is.
	unit := strings.Replace(read(t, "deploy/systemd/gpupulse_exporter.service"), "/usr/bin/gpupulse_exporter", analyze, 1)
	// For a mistyped setting it only prints a warning.
	out, err := exec.Command(analyze, "verify", write(t, t.TempDir(), "gpupulse_exporter.service", unit)).CombinedOutput()
	if err != nil || strings.Contains(string(out), "gpupulse_exporter") {
		t.Errorf("systemd-analyze verify: %v\n%s", err, out)
	}
}

func TestUnitRunsAsThePackagesUser(t *testing.T) {
	t.Parallel()
	equal(t, "user",
		submatch(t, `\nUser=(\S+)`, read(t, "deploy/systemd/gpupulse_exporter.service")),
		submatch(t, `^u (\S+)`, read(t, "deploy/systemd/gpupulse_exporter.sysusers")))
}
