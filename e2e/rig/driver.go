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

	t      testing.TB
	build  *Build
	script string
	lines  []string
}

// Driver returns the stand-in for a current driver, scripted with those lines.
func (b *Build) Driver(t testing.TB, lines ...string) *Driver {
	t.Helper()
	d := b.MissingDriver(t, lines...)
	d.Install("current")
	return d
}

// MissingDriver is Driver before the library is installed.
func (b *Build) MissingDriver(t testing.TB, lines ...string) *Driver {
	t.Helper()
	dir := t.TempDir()
	d := &Driver{LibraryDir: dir, t: t, build: b, script: filepath.Join(dir, "script")}
	d.must(os.WriteFile(d.KernelLog(), nil, 0o600))
	d.Set(append([]string{"node stats " + d.statsPath(), "node kmsg " + d.KernelLog()}, lines...)...)
	return d
}

// Install puts the library in place: "current", or "r470" with that driver's symbols only.
func (d *Driver) Install(variant string) {
	d.t.Helper()
	const library = "libnvidia-ml.so.1"
	staged := filepath.Join(d.LibraryDir, "staged")
	d.must(os.Symlink(filepath.Join(d.build.Dir, variant, library), staged))
	d.must(os.Rename(staged, filepath.Join(d.LibraryDir, library)))
}

// Set adds lines to the script. A library that is running sees them within 0.1 s.
func (d *Driver) Set(lines ...string) {
	d.t.Helper()
	d.lines = append(d.lines, lines...)
	d.must(os.WriteFile(d.script+".new", []byte(strings.Join(d.lines, "\n")+"\n"), 0o600))
	d.must(os.Rename(d.script+".new", d.script))
}

// Env returns the environment in which a process loads this driver.
func (d *Driver) Env() []string {
	return []string{"LD_LIBRARY_PATH=" + d.LibraryDir, "STANDIN_SCRIPT=" + d.script, kernelLogVariable + "=" + d.KernelLog()}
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
	data, err := os.ReadFile(d.statsPath())
	d.must(err)
	file := bytes.NewReader(data)
	var head struct{ Calls, LockNanoseconds, CueUnixNanoseconds uint64 }
	d.must(binary.Read(file, binary.NativeEndian, &head))
	tally := Tally{Calls: head.Calls, BySubject: map[string]uint64{}}
	if head.CueUnixNanoseconds != 0 {
		tally.Cue = time.Unix(0, int64(head.CueUnixNanoseconds))
	}
	for file.Len() > 0 {
		var subject struct {
			Name  [24]byte
			Calls uint64
		}
		d.must(binary.Read(file, binary.NativeEndian, &subject))
		tally.BySubject[strings.TrimRight(string(subject.Name[:]), "\x00")] = subject.Calls
	}
	return tally
}

// Cue starts what the line "node cue 0" has held back, and returns when it started.
func (d *Driver) Cue() (at time.Time) {
	d.t.Helper()
	d.Set("node cue 1")
	Eventually(d.t, startLimit, func() error {
		if at = d.Tally().Cue; at.IsZero() {
			return errors.New("the library has not seen the cue")
		}
		return nil
	})
	return at
}

func (d *Driver) statsPath() string { return filepath.Join(d.LibraryDir, "tally") }

func (d *Driver) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}
