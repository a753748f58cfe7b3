package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
)

// ServeRaced is Serve with an exporter that has the race detector. A data race fails the test, however the exporter ends.
//
// The race detector does not work with every kernel and processor. On such a
// machine the test gets the ordinary exporter, and `make test` says so.
func (b *Build) ServeRaced(t testing.TB, driver *Driver, args ...string) *Server {
	t.Helper()
	if err := b.tryRaceDetector(); err != nil {
		t.Log(err)
		const reason = "Ran without the race detector, which does not work on this machine."
		failIfToolsAreRequired(t, reason)
		noteOmission(t, reason)
		return b.Serve(t, driver, args...)
	}
	must(t, b.compileRaced())

	// The detector writes each report at once, so a kill loses none. This clean-up runs after the one that ends the exporter.
	reportDir := t.TempDir()
	t.Cleanup(func() { failForEachReport(t, reportDir) })

	cmd := command(b.racedBinary(), driver, onAnyPort(args))
	// By default the detector delays each exit by a second.
	options := fmt.Sprintf("GORACE=log_path='%s/race' atexit_sleep_ms=0", reportDir)
	cmd.Env = append(cmd.Environ(), options)
	return Start(t, cmd).Ready()
}

func (b *Build) racedBinary() string { return b.Binary + "-raced" }

// runTrivialProgramRaced does not use the exporter, because a race in the exporter would look like a detector that does not work.
func runTrivialProgramRaced() error { return run("go", "run", "-race", "./e2e/rig/omissions") }

func failForEachReport(t testing.TB, reportDir string) {
	entries, err := os.ReadDir(reportDir)
	must(t, err)
	for _, entry := range entries {
		report, err := os.ReadFile(filepath.Join(reportDir, entry.Name()))
		must(t, err)
		t.Errorf("The exporter's race detector reports:\n%s", report)
	}
}
