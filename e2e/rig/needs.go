package rig

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

const (
	// requireToolsVariable is set by .ci/run, which installs every program. A test then fails where it would skip for a program.
	requireToolsVariable = "GPUPULSE_REQUIRE_TOOLS"
	// omissionsVariable names the file from which `make test` tells what it left out. Each line has a reason, a tab and a test's name.
	omissionsVariable = "GPUPULSE_OMISSIONS"
)

// packageOf says where each program comes from that tests may ask for. .ci/run must install them all.
// Without asking, a test may use only go, gcc, make, sh, sed, grep and coreutils.
func packageOf(program string) (string, bool) {
	name, known := map[string]string{
		"bash":                    "Debian's package bash",
		"chromium":                "Debian's package chromium",
		"docker-compose":          "conda-forge's package docker-compose",
		"find":                    "Debian's package findutils",
		"flock":                   "Debian's package util-linux",
		"gzip":                    "Debian's package gzip",
		"helm":                    "conda-forge's package kubernetes-helm",
		"pdftotext":               "Debian's package poppler-utils",
		"prometheus-alertmanager": "Debian's package prometheus-alertmanager",
		"python3":                 "Debian's package python3",
		"systemd-analyze":         "Debian's package systemd",
		"vmagent":                 "Debian's package victoria-metrics",
		"zgrep":                   "Debian's package gzip",
	}[program]
	return name, known
}

// Program returns the path of a program that a machine may lack. Without the program, the test is skipped.
func Program(t testing.TB, name string) string {
	t.Helper()
	source, known := packageOf(name)
	if !known {
		t.Fatalf("Add the program %s to packageOf in e2e/rig, and to .ci/run.", name)
	}
	path, err := exec.LookPath(name)
	if err != nil {
		skipForTool(t, fmt.Sprintf("Skipped without %s. Install %s.", name, source))
	}
	return path
}

// Tool returns the path of a program that `make tools` builds. Without the program, the test is skipped.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(Root(), ".tools", name)
	if _, err := os.Stat(path); err != nil {
		skipForTool(t, fmt.Sprintf("Skipped without %s. Run `make tools`.", name))
	}
	return path
}

// Data returns the path of a file among the third-party GPU logs, which this
// project may not distribute. Without the file, the test is skipped.
func Data(t testing.TB, name string) string {
	t.Helper()
	dir := cmp.Or(os.Getenv("GPUPULSE_DATA"), filepath.Join(Root(), "..", "shared", "data"))
	path := filepath.Join(dir, name)
	if _, err := os.Stat(path); err != nil {
		t.Log(err)
		Skip(t, "Skipped without third-party logs. Set GPUPULSE_DATA to a folder with the files that CONTRIBUTING.md lists.")
	}
	return path
}

// OnlyInTarget skips a test that has a make target of its own. That target sets the variable, whose value is returned.
func OnlyInTarget(t testing.TB, target, variable string) string {
	t.Helper()
	value := os.Getenv(variable)
	if value == "" {
		Skip(t, fmt.Sprintf("Skipped here. Run `make %s`.", target))
	}
	return value
}

// Skip skips the test, and has `make test` name it under that reason, which is a whole sentence.
func Skip(t testing.TB, reason string) {
	t.Helper()
	noteOmission(t, reason)
	t.Skip(reason)
}

func skipForTool(t testing.TB, reason string) {
	t.Helper()
	failIfToolsAreRequired(t, reason)
	Skip(t, reason)
}

func failIfToolsAreRequired(t testing.TB, reason string) {
	t.Helper()
	if os.Getenv(requireToolsVariable) != "" {
		t.Fatalf("%s is set, so this must not happen: %s", requireToolsVariable, reason)
	}
}

// noteOmission writes to a file, because go test hides all that a passing package prints.
func noteOmission(t testing.TB, reason string) {
	t.Helper()
	path := os.Getenv(omissionsVariable)
	if path == "" {
		return
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	must(t, err)
	_, err = fmt.Fprintf(file, "%s\t%s\n", reason, t.Name())
	must(t, errors.Join(err, file.Close()))
}
