package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpupulse/gpupulse_exporter/e2e/manual"
	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

// A shell runs each example as the page gives it, in a folder that has the files which the pages name.
func TestTheManualShowsWhatCheckPrints(t *testing.T) {
	t.Parallel()
	madeUpLogs := filepath.Join(rig.Root(), "internal/verdict/testdata/cases")
	folder := t.TempDir()
	for name, target := range map[string]string{
		"gpupulse_exporter":   build.Binary,
		"e2e":                 filepath.Join(rig.Root(), "e2e"),
		"hot.csv.gz":          filepath.Join(madeUpLogs, "hot_for_2_of_12_hours.csv.gz"),
		"recovery_action.csv": filepath.Join(madeUpLogs, "recovery_action.csv"),
	} {
		if err := os.Symlink(target, filepath.Join(folder, name)); err != nil {
			t.Fatal(err)
		}
	}
	for _, page := range []string{"README.md", "docs/check.md", "docs/json.md", "docs/conditions.md"} {
		checked := 0
		for _, example := range manual.Examples(t, page) {
			if !strings.Contains(example.Command, "gpupulse_exporter check ") {
				continue
			}
			shell := exec.Command("sh", "-c", example.Command)
			shell.Dir = folder
			shell.Env = append(os.Environ(), "TZ=UTC", "PATH="+folder)
			example.Shows(t, finish(t, shell).stdout)
			checked++
		}
		if checked == 0 {
			t.Errorf("%s has no example of check", page)
		}
	}
}
