package server

import (
	"log/slog"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"syscall"
	"testing"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

type stoppedClock time.Duration

func (stoppedClock) Origin() time.Time    { return time.Date(2026, 1, 5, 10, 0, 0, 0, time.UTC) }
func (c stoppedClock) Now() time.Duration { return time.Duration(c) }

// restlessStore is the costliest case to draw: a full window in which every
// signal of eight GPUs keeps changing, with many episodes of two causes.
func restlessStore() *store.Store {
	const tick = 50 * time.Millisecond
	st := store.New(store.Options{Source: gpu.SampledSource("nvml"), Clock: stoppedClock(aggregate.MaxWindow)})
	st.SetDriver(nil)
	random := rand.New(rand.NewPCG(1, 1))
	var gpus []*store.GPU
	for index := range 8 {
		gpus = append(gpus, st.Add(gpu.Identity{Index: index, MaxSMClockMHz: 1980}))
	}
	for at := time.Duration(0); at <= aggregate.MaxWindow; at += tick {
		for _, g := range gpus {
			sample := aggregate.Sample{At: at}
			for signal, top := range map[aggregate.Signal]float64{aggregate.SMClock: 1980, aggregate.Power: 700, aggregate.Temperature: 90, aggregate.Utilization: 100} {
				sample.Set(signal, aggregate.Reading{Value: top * (1 - random.Float64()*0.8), Interval: tick})
			}
			sample.Set(aggregate.Reasons, aggregate.Reading{Mask: []uint64{0, 0, 0x1, 0x4, 0x20}[random.IntN(5)], Interval: tick})
			g.Add(&sample, store.Loop{Interval: tick, Samples: 1})
		}
	}
	return st
}

// BenchmarkOpenStatusPage gives the share of a core that one open page costs:
// the process's CPU time to draw and compress it, once every statusRefresh.
func BenchmarkOpenStatusPage(b *testing.B) {
	st := restlessStore()
	cpu := func() time.Duration {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			b.Fatal(err)
		}
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	b.ReportAllocs()
	before, sent := cpu(), 0
	for b.Loop() {
		// A new handler has no page to reuse.
		handler, err := NewHandler(st, Config{MetricsPath: "/", Logger: slog.New(slog.DiscardHandler)})
		if err != nil {
			b.Fatal(err)
		}
		request, response := httptest.NewRequest(http.MethodGet, "/status", nil), httptest.NewRecorder()
		request.Header.Set("Accept-Encoding", "gzip")
		handler.ServeHTTP(response, request)
		if sent = response.Body.Len(); response.Code != http.StatusOK {
			b.Fatal(response.Code)
		}
	}
	b.ReportMetric(100*(cpu()-before).Seconds()/float64(b.N)/statusRefresh.Seconds(), "%core")
	b.ReportMetric(float64(sent)/1024, "KiB-sent")
}
