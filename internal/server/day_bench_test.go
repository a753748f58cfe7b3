package server

import (
	"log/slog"
	"math/rand/v2"
	"net/http/httptest"
	"net/url"
	"runtime"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/check"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/history"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// badDays has eight noisy, power-capped GPUs. Each overheats for 40 s in every ten minutes.
func badDays(length time.Duration) *store.Store {
	const tick = 250 * time.Millisecond
	st := store.New(store.Options{
		Source: gpu.SampledSource("nvml"), Clock: stoppedClock(length), KeepIncidents: history.Day,
	})
	st.SetDriver(nil)
	st.SetReady()
	random := rand.New(rand.NewPCG(1, 1))
	var gpus []*store.GPU
	for index := range 8 {
		gpus = append(gpus, st.Add(gpu.Identity{Index: index, MaxSMClockMHz: 1980}))
	}
	var limits gpu.Telemetry
	limits.Add(gpu.PowerLimit, 700)
	limits.Add(gpu.PowerDefaultLimit, 700)
	for at := time.Duration(0); at <= length; at += tick {
		for _, g := range gpus {
			mhz, reasons := 1980.0, uint64(0)
			if at%(10*time.Minute) < 40*time.Second {
				mhz, reasons = float64(495+15*random.IntN(20)), 0x20
			} else if random.IntN(2) == 0 {
				mhz, reasons = float64(1500+15*random.IntN(30)), 0x4
			}
			sample := aggregate.Sample{At: at + time.Duration(random.IntN(20))*time.Millisecond}
			set := func(signal aggregate.Signal, value float64) {
				sample.Set(signal, aggregate.Reading{Value: value, Mask: reasons, Interval: tick})
			}
			set(aggregate.SMClock, mhz)
			set(aggregate.Reasons, 0)
			set(aggregate.Power, 400+float64(random.IntN(400_000))/1000)
			set(aggregate.Temperature, float64(70+random.IntN(18)))
			set(aggregate.Utilization, float64(min(random.IntN(40)*10, 100)))
			set(aggregate.SMActivity, 100*random.Float64())
			g.Add(&sample, store.Loop{Interval: tick, Samples: 1})
			if at%(5*time.Second) == 0 {
				g.Record(at, gpu.GroupDevice, limits, nil)
			}
		}
	}
	return st
}

func liveHeapMiB() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}

// BenchmarkADayOfIncidents gives the time to answer check --url --since=24h, and
// the memory of the store after five minutes and after more than a day.
func BenchmarkADayOfIncidents(b *testing.B) {
	empty := liveHeapMiB()
	young := badDays(aggregate.MaxWindow)
	withYoung := liveHeapMiB()
	st := badDays(history.Day + 119*time.Minute)
	withBoth := liveHeapMiB()
	runtime.KeepAlive(young)

	handler, err := NewHandler(st, Config{MetricsPath: "/", Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		b.Fatal(err)
	}
	server := httptest.NewServer(handler)
	defer server.Close()
	address, _ := url.Parse(server.URL)
	request := &check.Request{Format: check.JSON, Width: check.DefaultWidth}
	if err := request.Since.Set("24h"); err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		if outcome, _, err := check.Ask(b.Context(), server.Client(), address, request); outcome != check.Problem {
			b.Fatal(outcome, err)
		}
	}
	b.ReportMetric(withYoung-empty, "MiB-after-5min")
	b.ReportMetric(withBoth-withYoung, "MiB-after-a-day")
}
