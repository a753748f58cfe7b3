package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gpupulse/gpupulse_exporter/e2e/manual"
	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
	"github.com/gpupulse/gpupulse_exporter/internal/burn/burntest"
)

// burnPageShell runs the commands of docs/burn.md as they are written, in a folder of its own.
type burnPageShell struct {
	t      *testing.T
	driver *rig.Driver
	folder string
}

// newBurnPageShell makes python3 stand for that command.
func newBurnPageShell(t *testing.T, driver *rig.Driver, python string) burnPageShell {
	t.Helper()
	folder := t.TempDir()
	// The script takes its own folder off the front of PATH, so that it cannot call itself.
	wrapper := burntest.Interpreter(t, folder, "#!/bin/sh\nPATH=${PATH#*:}\nexec "+python+" \"$@\"\n")
	if err := os.Symlink(wrapper, filepath.Join(folder, "python3")); err != nil {
		t.Fatal(err)
	}
	return burnPageShell{t: t, driver: driver, folder: folder}
}

// run returns the page's example of a command, and what the command prints.
func (s burnPageShell) run(command string, status int) (manual.Example, string) {
	s.t.Helper()
	cmd := build.Command(s.driver, strings.Fields(command)[1:]...)
	cmd.Dir = s.folder
	cmd.Env = append(cmd.Env, "PATH="+s.folder+":"+os.Getenv("PATH"))
	got := finish(s.t, cmd)
	got.want(s.t, status)
	return manual.Find(s.t, "docs/burn.md", command), got.stdout + got.stderr
}

func TestTheManualShowsAnIdleMachine(t *testing.T) {
	t.Parallel()
	shell := newBurnPageShell(t, idleNode(t, 2, "1 pcie_width 4"), "false")
	example, output := shell.run("gpupulse_exporter check --duration=5s", 0)
	example.Shows(t, output)
}

func TestTheManualShowsABurnAndItsReplay(t *testing.T) {
	t.Parallel()
	n := newBurnNode(t)
	n.on(1, "products", "wrong=1")
	shell := newBurnPageShell(t, n.driver, n.load.Python)
	example, output := shell.run("gpupulse_exporter check --burn --duration=5s --save=burn.csv.gz", 3)
	example.ShowsLike(t, output)
	example, output = shell.run("gpupulse_exporter check --replay=burn.csv.gz", 3)
	example.Shows(t, output)
}

func TestTheManualShowsABurnThatIsRefused(t *testing.T) {
	t.Parallel()
	n := newBurnNode(t, "1 memory_used 1073741824")
	example, output := newBurnPageShell(t, n.driver, n.load.Python).run("gpupulse_exporter check --burn --devices=0,1", 1)
	example.Shows(t, output)
}

func TestTheManualShowsABurnWithoutPyTorch(t *testing.T) {
	t.Parallel()
	rig.Program(t, "python3")
	// The option -S hides every package from the script, whatever this machine has.
	example, output := newBurnPageShell(t, idleNode(t, 1), "python3 -E -S").run("gpupulse_exporter check --burn", 1)
	example.Shows(t, output)
}
