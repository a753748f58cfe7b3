// Package rig runs the built exporter, the stand-in driver library and a real
// Prometheus for tests. Every server that it starts binds loopback.
package rig

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"
)

// Root returns the top of the repository.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Tool returns the path of a program that `make tools` builds. Without it the
// test is skipped, except under `make test`, where that is a failure.
func Tool(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(Root(), ".tools", name)
	if _, err := os.Stat(path); err != nil {
		if os.Getenv("GPUPULSE_REQUIRE_TOOLS") != "" {
			t.Fatal(err)
		}
		Skip(t, "it needs "+name+", which `make tools` builds")
	}
	return path
}

// Data returns the path of a file among the third-party GPU logs, which this
// project may not distribute. Without it the test is skipped.
func Data(t testing.TB, name string) string {
	t.Helper()
	dir := os.Getenv("GPUPULSE_DATA")
	if dir == "" {
		dir = filepath.Join(Root(), "..", "shared", "data")
	}
	path := filepath.Join(dir, name)
	if _, err := os.Stat(path); err != nil {
		Skip(t, "it needs the third-party file "+name+"; set GPUPULSE_DATA to the folder that holds it")
	}
	return path
}

// Skip skips the test, and says so even without -v: go test hides all that a
// passing package prints, so the line goes to the go command's own stderr.
func Skip(t testing.TB, why string) {
	t.Helper()
	stderr := fmt.Sprintf("/proc/%d/fd/2", os.Getppid())
	// In a regular file the go command would write over the line.
	if info, err := os.Stat(stderr); err == nil && !info.Mode().IsRegular() && !testing.Verbose() {
		if out, err := os.OpenFile(stderr, os.O_WRONLY, 0); err == nil {
			_, _ = fmt.Fprintf(out, "SKIP %s: %s\n", t.Name(), why)
			_ = out.Close()
		}
	}
	t.Skip(why)
}

const kernelLogVariable = "GPUPULSE_KMSG"

// Build is the exporter and the stand-in library, built for one test binary.
type Build struct {
	Dir    string
	Binary string
}

// NewBuild builds the exporter and the stand-in into a new temporary folder.
func NewBuild() (*Build, error) {
	dir, err := os.MkdirTemp("", "gpupulse-rig-")
	if err != nil {
		return nil, err
	}
	b := &Build{Dir: dir, Binary: filepath.Join(dir, "gpupulse_exporter")}
	return b, errors.Join(
		// No test may read the machine's kernel log, or write to a state that is not its own.
		os.Setenv(kernelLogVariable, os.DevNull), os.Unsetenv("STATE_DIRECTORY"),
		run("go", "build", "-ldflags=-s -w", "-o", b.Binary, "."),
		run("make", "--no-print-directory", "standin", "STANDIN="+dir),
	)
}

// Remove deletes what was built.
func (b *Build) Remove() { _ = os.RemoveAll(b.Dir) }

func run(name string, args ...string) error {
	cmd := exec.Command(name, args...)
	cmd.Dir = Root()
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, out)
	}
	return nil
}

// Eventually fails the test unless check returns nil within the limit.
func Eventually(t testing.TB, limit time.Duration, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(limit); ; time.Sleep(50 * time.Millisecond) {
		late := time.Now().After(deadline)
		err := check()
		if err == nil {
			return
		}
		if late {
			t.Fatalf("after %s: %v", limit, err)
		}
	}
}
