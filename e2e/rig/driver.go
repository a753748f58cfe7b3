package rig

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// Driver is the stand-in library with a script, which e2e/standin/README.md describes.
type Driver struct {
	// LibraryDir is where the exporter looks for the library.
	LibraryDir string

	t          testing.TB
	build      *Build
	scriptPath string
	lines      []string
}

// Driver returns the stand-in for a current driver, scripted with those lines.
func (b *Build) Driver(t testing.TB, lines ...string) *Driver {
	t.Helper()
	driver := b.MissingDriver(t, lines...)
	driver.Install("current")
	return driver
}

// MissingDriver returns a scripted stand-in whose library is not there until Install is called.
func (b *Build) MissingDriver(t testing.TB, lines ...string) *Driver {
	t.Helper()
	dir := t.TempDir()
	driver := &Driver{LibraryDir: dir, t: t, build: b, scriptPath: filepath.Join(dir, "script")}
	must(t, os.WriteFile(driver.KernelLog(), nil, 0o600))
	driver.lines = []string{"node stats " + driver.tallyPath(), "node kmsg " + driver.KernelLog()}
	driver.Set(lines...)
	return driver
}

// Install puts the library in place: "current", or "r470" with that driver's symbols only.
func (d *Driver) Install(variant string) {
	d.t.Helper()
	const library = "libnvidia-ml.so.1"
	staged := filepath.Join(d.LibraryDir, "staged")
	must(d.t, os.Symlink(filepath.Join(d.build.Dir, variant, library), staged))
	must(d.t, os.Rename(staged, filepath.Join(d.LibraryDir, library)))
}

// Set adds lines to the script. A library that is running sees them within 0.1 s.
func (d *Driver) Set(lines ...string) {
	d.t.Helper()
	d.lines = append(d.lines, lines...)
	// The library must never read half a script.
	staged := d.scriptPath + ".new"
	must(d.t, os.WriteFile(staged, []byte(strings.Join(d.lines, "\n")+"\n"), 0o600))
	must(d.t, os.Rename(staged, d.scriptPath))
}

// Env returns the environment in which a process loads this driver.
func (d *Driver) Env() []string {
	return []string{"LD_LIBRARY_PATH=" + d.LibraryDir, "STANDIN_SCRIPT=" + d.scriptPath, kernelLogVariable + "=" + d.KernelLog()}
}

// KernelLog returns the file that stands for /dev/kmsg.
func (d *Driver) KernelLog() string { return filepath.Join(d.LibraryDir, "kmsg") }

// Tally is what the library has counted, in all the processes that loaded it.
type Tally struct {
	Calls uint64
	// BySubject counts the calls for each subject of the script.
	BySubject map[string]uint64
	// Cue is when bursts, dips and recordings started. It is zero until then.
	Cue time.Time
}

// Tally reads the library's counts. A process must have loaded the library.
func (d *Driver) Tally() Tally {
	d.t.Helper()
	data, err := os.ReadFile(d.tallyPath())
	must(d.t, err)
	file := bytes.NewReader(data)
	var head struct{ Calls, LockNanoseconds, CueUnixNanoseconds uint64 }
	must(d.t, binary.Read(file, binary.NativeEndian, &head))
	tally := Tally{Calls: head.Calls, BySubject: map[string]uint64{}}
	if head.CueUnixNanoseconds != 0 {
		tally.Cue = time.Unix(0, int64(head.CueUnixNanoseconds))
	}
	for file.Len() > 0 {
		var subject struct {
			Name  [24]byte
			Calls uint64
		}
		must(d.t, binary.Read(file, binary.NativeEndian, &subject))
		tally.BySubject[strings.TrimRight(string(subject.Name[:]), "\x00")] = subject.Calls
	}
	return tally
}

// Cue starts what the line "node cue 0" has held back, and returns when it started.
func (d *Driver) Cue() time.Time {
	d.t.Helper()
	d.Set("node cue 1")
	Eventually(d.t, startLimit, func() error {
		if d.Tally().Cue.IsZero() {
			return errors.New("the library has not seen the cue")
		}
		return nil
	})
	return d.Tally().Cue
}

func (d *Driver) tallyPath() string { return filepath.Join(d.LibraryDir, "tally") }
