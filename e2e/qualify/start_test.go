package qualify

import "testing"

func TestTheKitEndsWithAMessageIfDoctorGivesNoReport(t *testing.T) {
	// doctor prints no report, and exits with 1, if --devices names a GPU that does not exist.
	got := python[string](t, "-c", `
import json, sys, programs, qualify
programs.EXPORTER = "false"
try:
    qualify.main()
except SystemExit as end:
    print(json.dumps(end.code))`, "--out", t.TempDir())
	if want := "There is no GPU to measure: doctor exited with 1"; got != want {
		t.Errorf("the kit says %q, want %q", got, want)
	}
}
