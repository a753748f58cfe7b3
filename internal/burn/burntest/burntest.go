// Package burntest has a scripted load, which speaks the burn's protocol without Python or a GPU.
package burntest

import (
	_ "embed" // for the script
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

//go:embed load.sh
var script string

// Probe stands for the UUID of the load that only looks for PyTorch.
const Probe = "probe"

// Load is a healthy GPU's load, until On says otherwise.
type Load struct {
	// Python is the path to give as the interpreter.
	Python string

	t      testing.TB
	folder string
}

// New writes the load into a temporary folder.
func New(t testing.TB) *Load {
	t.Helper()
	folder := t.TempDir()
	return &Load{Python: Interpreter(t, folder, script), t: t, folder: folder}
}

// On has that GPU's load run shell commands before it answers a step, or its "greeting".
// They can set amount and wrong, call answer or hang, or exit.
func (l *Load) On(uuid, step, commands string) {
	l.t.Helper()
	if err := os.WriteFile(filepath.Join(l.folder, uuid+"."+step), []byte(commands+"\n"), 0o600); err != nil {
		l.t.Fatal(err)
	}
}

// Steps returns what that GPU's load has been asked so far, beginning with "greeting".
func (l *Load) Steps(uuid string) []string { return l.words(uuid + ".steps") }

// Running returns the ids of the loads and their children that have not ended.
func (l *Load) Running() []string {
	var running []string
	for _, pid := range l.words("pids") {
		// A zombie has no command line.
		if command, _ := os.ReadFile("/proc/" + pid + "/cmdline"); len(command) > 0 {
			running = append(running, pid)
		}
	}
	return running
}

// Interpreter writes a script into the folder, and returns the path by which to run it.
func Interpreter(t testing.TB, folder, text string) string {
	t.Helper()
	// A process that another test forks meanwhile would hold the file open for writing, and then it cannot be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	path := filepath.Join(folder, "python")
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

func (l *Load) words(file string) []string {
	text, _ := os.ReadFile(filepath.Join(l.folder, file)) // a load that never ran has no file
	return strings.Fields(string(text))
}
