// Package bench measures the built exporter against the stand-in driver
// library. Each benchmark is one long measurement: run them with `make bench`.
package bench

import (
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
)

func newBuild(b *testing.B) *rig.Build {
	b.Helper()
	build, err := rig.NewBuild()
	must(b, err)
	b.Cleanup(build.Remove)
	return build
}

// otherBuilds are the binaries to compare with, which BENCH_AGAINST lists by their paths.
func otherBuilds(build *rig.Build) map[string]*rig.Build {
	others := map[string]*rig.Build{}
	for path := range strings.FieldsSeq(os.Getenv("BENCH_AGAINST")) {
		others[filepath.Base(path)] = &rig.Build{Dir: build.Dir, Binary: path}
	}
	return others
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

// subject is a running process that has loaded the stand-in.
type subject struct {
	*rig.Server // nil for a bare loop
	b           *testing.B
	process     *os.Process
	stats       string
	driver      *rig.Driver
}

// prepare scripts every GPU with bursts, so that no part of the arithmetic is idle.
func prepare(b *testing.B, build *rig.Build, gpus int, script []string) (*subject, []string) {
	s := &subject{b: b, stats: filepath.Join(b.TempDir(), "stats")}
	s.driver = build.Driver(b, append([]string{
		fmt.Sprint("node gpus ", gpus), "node stats " + s.stats, "* burst_every 1000", "* burst_length 70", "* burst_power 250",
	}, script...)...)
	return s, slices.Concat(os.Environ(), s.driver.Env(), []string{"STANDIN_FIXED=1"})
}

func startExporter(b *testing.B, build *rig.Build, gpus int, script ...string) *subject {
	return startWithFlags(b, build, gpus, script)
}

func startWithFlags(b *testing.B, build *rig.Build, gpus int, script []string, flags ...string) *subject {
	s, env := prepare(b, build, gpus, script)
	cmd := build.Command(nil, append(flags, "--web.listen-address=127.0.0.1:0")...)
	cmd.Env = env
	s.Server = rig.Start(b, cmd).Ready()
	s.process = cmd.Process
	time.Sleep(time.Second)
	return s
}

// startLoop starts one of the bare loops that `make bench` builds, with eight GPUs.
func startLoop(b *testing.B, build *rig.Build, name string, script []string) *subject {
	s, env := prepare(b, build, 8, script)
	cmd := exec.Command(filepath.Join(rig.Root(), ".tools", name))
	cmd.Env = env
	must(b, cmd.Start())
	go func() { _ = cmd.Wait() }()
	s.process = cmd.Process
	b.Cleanup(s.stop)
	time.Sleep(time.Second)
	return s
}

func (s *subject) stop() { _ = s.process.Kill() }

// usage is running totals, or their gain each second.
type usage struct{ cpu, calls, lock float64 }

func (s *subject) totals() usage {
	// The process's CPU clock counts nanoseconds, where /proc/PID/stat has ticks of 10 ms.
	var cpu unix.Timespec
	must(s.b, unix.ClockGettime(int32(^s.process.Pid<<3|2), &cpu))
	tally, err := os.ReadFile(s.stats)
	must(s.b, err)
	return usage{float64(cpu.Nano()) / 1e9, float64(binary.NativeEndian.Uint64(tally)), float64(binary.NativeEndian.Uint64(tally[8:])) / 1e9}
}

// traffic is a request that is made again and again. The zero value is none.
type traffic struct {
	path, accept string
	every        time.Duration
}

// watch returns the usage for each second of that time.
func (s *subject) watch(duration time.Duration, t traffic) usage {
	before, start := s.totals(), time.Now()
	for at := time.Duration(0); t.every > 0 && at < duration; at += t.every {
		// The odd step takes requests through every phase of the sampler's tick.
		time.Sleep(time.Until(start.Add(at + at/t.every%10*time.Millisecond)))
		s.fetch(t)
	}
	time.Sleep(time.Until(start.Add(duration)))
	after, seconds := s.totals(), time.Since(start).Seconds()
	return usage{(after.cpu - before.cpu) / seconds, (after.calls - before.calls) / seconds, (after.lock - before.lock) / seconds}
}

// fetch asks for gzip, as Prometheus does.
func (s *subject) fetch(t traffic) {
	request, err := http.NewRequest(http.MethodGet, s.URL+t.path, nil)
	must(s.b, err)
	request.Header.Set("Accept", t.accept)
	request.Header.Set("Accept-Encoding", "gzip")
	response, err := http.DefaultClient.Do(request)
	must(s.b, err)
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err != nil || response.StatusCode != http.StatusOK {
		s.b.Fatal(response.Status, err)
	}
}

// gains runs during, and returns a function that tells what a counter gained in it, summed over the series that match.
func (s *subject) gains(during func()) func(name string, labels ...string) float64 {
	before := s.Scrape()
	during()
	after := s.Scrape()
	return func(name string, labels ...string) (gain float64) {
		was := before.All(name, labels...)
		for i, value := range after.All(name, labels...) {
			gain += value - was[i]
		}
		return gain
	}
}

func (s *subject) status() procfs.ProcStatus {
	process, err := procfs.NewProc(s.process.Pid)
	must(s.b, err)
	status, err := process.NewStatus()
	must(s.b, err)
	return status
}

func (s *subject) residentMiB() (now, peak float64) {
	status := s.status()
	return mebibytes(status.VmRSS), mebibytes(status.VmHWM)
}

func dropFromPageCache(b *testing.B, path string) {
	file, err := os.Open(path)
	must(b, err)
	defer file.Close()
	must(b, file.Sync())
	must(b, unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED))
}

func mebibytes(bytes uint64) float64 { return float64(bytes) / (1 << 20) }

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func report(b *testing.B, figures map[string]float64) {
	b.ReportMetric(0, "ns/op")
	for unit, value := range figures {
		b.ReportMetric(value, unit)
	}
}

func reportMedians(b *testing.B, figures map[string][]float64) {
	for unit, values := range figures {
		report(b, map[string]float64{unit: median(values)})
	}
}
