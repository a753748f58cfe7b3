package bench

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/e2e/rig"
	"github.com/gpupulse/gpupulse_exporter/internal/replay"
	"github.com/gpupulse/gpupulse_exporter/internal/smilog"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// deepDipMHz is far under the 1000 MHz at which the power cap holds the logged GPU.
const deepDipMHz = 700

// reading is a row of the log.
type reading struct {
	at         time.Duration
	mhz, watts float64
	busy       bool
}

// BenchmarkWhatEachRateSees samples a recorded H100 log at each interval, from
// 101 evenly spread starts, and gives the median of what those see.
func BenchmarkWhatEachRateSees(b *testing.B) {
	log := readLog(b, rig.Data(b, "logs/h100pcie_bursts.csv"))
	for _, interval := range []time.Duration{time.Millisecond, 10 * time.Millisecond, 100 * time.Millisecond, time.Second, 15 * time.Second} {
		b.Run(strings.Replace(fmt.Sprint(interval), "1ms", "every_row", 1), func(b *testing.B) {
			var lowest, peak, dips []float64
			for start := range time.Duration(101) {
				mhz, watts, count := see(log, interval*start/101, interval)
				lowest, peak, dips = append(lowest, mhz), append(peak, watts), append(dips, count)
			}
			report(b, map[string]float64{"lowest-busy-MHz": median(lowest), "peak-W": median(peak), "dips": median(dips)})
		})
	}
}

func see(log []reading, start, interval time.Duration) (lowestMHz, peakWatts, dips float64) {
	lowestMHz, row, inDip := 5000.0, 0, false
	for now := start; now <= log[len(log)-1].at; now += interval {
		for row+1 < len(log) && log[row+1].at <= now {
			row++
		}
		r := log[row]
		if peakWatts = max(peakWatts, r.watts); r.busy {
			lowestMHz = min(lowestMHz, r.mhz)
		}
		was := inDip
		if inDip = r.busy && r.mhz < deepDipMHz; inDip && !was {
			dips++
		}
	}
	return lowestMHz, peakWatts, dips
}

// rows is a store.Journal that keeps each row of a log. The log has nothing but samples.
type rows struct {
	store.Journal
	log []reading
}

func (*rows) Describe(store.Description) {}

func (r *rows) Sample(sample *aggregate.Sample, _ store.Loop) {
	if clock, read := sample.Get(aggregate.SMClock); read {
		power, _ := sample.Get(aggregate.Power)
		utilization, _ := sample.Get(aggregate.Utilization)
		r.log = append(r.log, reading{sample.At, clock.Value, power.Value, utilization.Value > 0})
	}
}

func readLog(b *testing.B, path string) []reading {
	file, err := os.Open(path)
	must(b, err)
	defer file.Close()
	journal := &rows{}
	to := store.NewReplay(store.Options{NewJournal: func(*store.Store) store.Journal { return journal }}, nil, 0)
	_, err = replay.Play(b.Context(), file, to, smilog.Options{})
	must(b, err)
	return journal.log
}
