package rig

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

const kernelLogVariable = "GPUPULSE_KMSG"

// Build is the exporter and the stand-in library, built for one test binary.
type Build struct {
	Dir    string
	Binary string

	// Each of these runs once, when the first test wants the exporter with the race detector.
	tryRaceDetector func() error
	compileRaced    func() error
}

// NewBuild builds the exporter and the stand-in into a new temporary folder.
func NewBuild() (*Build, error) {
	dir, err := os.MkdirTemp("", "gpupulse-rig-")
	if err != nil {
		return nil, err
	}
	build := &Build{Dir: dir, Binary: filepath.Join(dir, "gpupulse_exporter")}
	build.tryRaceDetector = sync.OnceValue(runTrivialProgramRaced)
	build.compileRaced = sync.OnceValue(func() error { return compile("-race", "-o", build.racedBinary()) })
	return build, errors.Join(
		// No test may read the machine's kernel log, or write to a state that is not its own.
		os.Setenv(kernelLogVariable, os.DevNull),
		os.Unsetenv("STATE_DIRECTORY"),
		compile("-o", build.Binary),
		run("make", "--no-print-directory", "standin", "STANDIN="+dir),
	)
}

// Remove deletes what was built.
func (b *Build) Remove() { _ = os.RemoveAll(b.Dir) }

// Command returns the exporter with those arguments. The driver may be nil.
func (b *Build) Command(driver *Driver, args ...string) *exec.Cmd {
	return command(b.Binary, driver, args)
}

// Serve starts the exporter, and waits until it is ready. The driver may be nil.
func (b *Build) Serve(t testing.TB, driver *Driver, args ...string) *Server {
	t.Helper()
	return Start(t, b.Command(driver, onAnyPort(args)...)).Ready()
}

func command(binary string, driver *Driver, args []string) *exec.Cmd {
	cmd := exec.Command(binary, args...)
	if driver != nil {
		cmd.Env = append(os.Environ(), driver.Env()...)
	}
	return cmd
}

func onAnyPort(args []string) []string {
	return append([]string{"--web.listen-address=127.0.0.1:0"}, args...)
}

// compile builds the exporter. It does not ask git, which refuses a clone that belongs to another user.
func compile(flags ...string) error {
	return run("go", append([]string{"build", "-buildvcs=false", "-ldflags=-s -w"}, flags...)...)
}

func run(name string, args ...string) error {
	cmd := exec.Command(name, args...)
	cmd.Dir = Root()
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}
