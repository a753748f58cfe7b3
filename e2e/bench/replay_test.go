package bench

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
	"github.com/gpupulse/gpupulse_exporter/internal/smilog"
)

// writeLog writes 100 MB of rows.
func writeLog(b *testing.B, header string, row func(i int) string) string {
	log := bytes.NewBufferString(header + "\n")
	for i := 0; log.Len() < 100e6; i++ {
		log.WriteString(row(i) + "\n")
	}
	path := filepath.Join(b.TempDir(), "log.csv")
	must(b, os.WriteFile(path, log.Bytes(), 0o600))
	return path
}

func stamp(since time.Duration) string {
	return time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC).Add(since).Format(smilog.TimeLayout)
}

func cpuSeconds(b *testing.B, cmd *exec.Cmd) float64 {
	must(b, cmd.Run())
	return (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
}

// BenchmarkReplayAgainstPython lets `check --replay` take turns with Python's csv module, which only splits the rows.
func BenchmarkReplayAgainstPython(b *testing.B) {
	build, dice := newBuild(b), rand.New(rand.NewPCG(1, 2))
	compare := func(b *testing.B, path string) {
		var ours, ratios []float64
		for range 5 {
			cpu := cpuSeconds(b, build.Command(nil, "check", "--replay="+path))
			python := cpuSeconds(b, exec.Command(rig.Program(b, "python3"), "-c", "import csv, sys\nfor row in csv.reader(open(sys.argv[1], newline='')): pass", path))
			ours, ratios = append(ours, cpu), append(ratios, cpu/python)
		}
		report(b, map[string]float64{"CPU-s": median(ours), "ratio": median(ratios)})
	}
	b.Run("the_manuals_columns", func(b *testing.B) {
		compare(b, writeLog(b, regexp.MustCompile(`--query-gpu=(\S+)`).FindStringSubmatch(smilog.UsableLog)[1], func(i int) string {
			// As on an H100, the readings change every 100 ms, so at every other row.
			if i%8 == 0 {
				dice = rand.New(rand.NewPCG(1, uint64(i/16)))
			}
			return fmt.Sprintf("%s, %d, GPU-57a9d190-0000-0000-0000-00000000000%[2]d, NVIDIA H100 80GB HBM3, 165000000000%[2]d, 00000000:1%[2]d:00.0, 580.178.04, "+
				"%d MHz, 1980 MHz, 0x0000000000000004, %.2f W, 700.00 W, 700.00 W, %d, 100 %%, %d %%, 71000 MiB, 68, 2619 MHz, 2619 MHz, 5, 5, 16, 16, 0",
				stamp(time.Duration(i/8)*50*time.Millisecond), i%8, 1755-15*dice.IntN(8), 660+40*dice.Float64(), 64+dice.IntN(2), 40+dice.IntN(3))
		}))
	})
	// This log states no maximum clock, so it is read twice.
	b.Run("five_columns", func(b *testing.B) { compare(b, narrowLog(b, 10*time.Millisecond)) })
}

func narrowLog(b *testing.B, interval time.Duration) string {
	return writeLog(b, "timestamp, utilization.gpu [%], temperature.gpu, power.draw.instant [W], clocks.current.sm [MHz]", func(i int) string {
		return fmt.Sprintf("%s, 100 %%, 70, %d.25 W, %d MHz", stamp(time.Duration(i)*interval), 200+i*37%150, 1755-i%10*15)
	})
}

// BenchmarkReplayOfYears shows that the time which rows span adds no work: they span three years, and 69.
func BenchmarkReplayOfYears(b *testing.B) {
	build := newBuild(b)
	for _, interval := range []time.Duration{time.Minute, 20 * time.Minute} {
		b.Run(fmt.Sprint("a_row_every_", interval), func(b *testing.B) {
			report(b, map[string]float64{"CPU-s": cpuSeconds(b, build.Command(nil, "check", "--replay="+narrowLog(b, interval)))})
		})
	}
}

// BenchmarkTraceSize saves a trace of the recorded H100, plain and gzipped.
func BenchmarkTraceSize(b *testing.B) {
	const length = 40 * time.Second
	build := newBuild(b)
	for _, name := range []string{"csv", "csv.gz"} {
		path := filepath.Join(b.TempDir(), "trace."+name)
		must(b, build.Command(build.Driver(b, "* play "+rig.Recording("")), "check", "--duration="+length.String(), "--save="+path).Run())
		info, err := os.Stat(path)
		must(b, err)
		report(b, map[string]float64{"MB/GPU-hour-" + name: float64(info.Size()) / 1e6 / length.Hours()})
	}
}
