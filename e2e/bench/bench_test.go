package bench

import (
	"cmp"
	"fmt"
	"os"
	"testing"
	"time"
)

const (
	openMetrics = "application/openmetrics-text;version=1.0.0"
	protobuf    = "application/vnd.google.protobuf;proto=io.prometheus.client.MetricFamily;encoding=delimited"
)

// BenchmarkSampling lets the exporter, a bare C loop, a bare Go loop and any
// other builds take turns, and gives the medians of nine rounds.
func BenchmarkSampling(b *testing.B) {
	build := newBuild(b)
	for _, c := range []struct {
		name   string
		script []string
	}{
		{"free_calls", nil},
		{"calls_as_on_an_H100", []string{"node real_costs 1", "* page 100"}},
	} {
		b.Run(c.name, func(b *testing.B) {
			starts := map[string]func() *subject{
				"C-loop":  func() *subject { return startLoop(b, build, "baseline", c.script) },
				"Go-loop": func() *subject { return startLoop(b, build, "goloop", c.script) },
			}
			for name, other := range otherBuilds(build) {
				starts[name] = func() *subject { return startExporter(b, other, 8, c.script...) }
			}
			figures := map[string][]float64{}
			for range 9 {
				ours := startExporter(b, build, 8, c.script...)
				cpu := ours.watch(5*time.Second, traffic{}).cpu
				ours.stop()
				figures["%core"] = append(figures["%core"], 100*cpu)
				for name, start := range starts {
					s := start()
					figures["times-"+name] = append(figures["times-"+name], cpu/s.watch(5*time.Second, traffic{}).cpu)
					s.stop()
				}
			}
			reportMedians(b, figures)
		})
	}
}

func BenchmarkTicks(b *testing.B) {
	s := startExporter(b, newBuild(b), 8)
	for _, c := range []struct {
		name string
		traffic
	}{
		{"quiet", traffic{}},
		{"ten_scrapes_a_second", traffic{"/metrics", openMetrics, 100 * time.Millisecond}},
	} {
		b.Run(c.name, func(b *testing.B) { reportTicks(b, s, c.traffic) })
	}
}

func reportTicks(b *testing.B, s *subject, t traffic) {
	var used usage
	gain := s.gains(func() { used = s.watch(30*time.Second, t) })
	taken := gain("sampler_samples_total")
	// Against the clock, so that a longer interval counts as loss too.
	report(b, map[string]float64{"%taken": 100 * min(taken/gain("observed_seconds_total")/100, 1), "calls/GPU-s": used.calls / 8, "%core": 100 * used.cpu})
}

// BenchmarkScrape waits until the five minutes of history are full. Then both profiles and any other builds take turns.
func BenchmarkScrape(b *testing.B) {
	build := newBuild(b)
	subjects := map[string]*subject{"full": startExporter(b, build, 8), "lean": startWithFlags(b, build, 8, nil, "--metrics.profile=lean")}
	for name, other := range otherBuilds(build) {
		subjects[name] = startExporter(b, other, 8)
	}
	time.Sleep(5 * time.Minute)
	for _, c := range []struct{ name, accept string }{{"openmetrics", openMetrics}, {"protobuf", protobuf}} {
		b.Run(c.name, func(b *testing.B) {
			const every = 50 * time.Millisecond
			figures := map[string][]float64{}
			for range 11 {
				for name, s := range subjects {
					extra := s.watch(time.Second, traffic{"/metrics", c.accept, every}).cpu - s.watch(time.Second, traffic{}).cpu
					figures["CPU-ms-"+name] = append(figures["CPU-ms-"+name], 1000*extra*every.Seconds())
				}
			}
			reportMedians(b, figures)
		})
	}
}

// BenchmarkResident reads the memory after 60 gzipped scrapes. How much of the
// binary the kernel maps depends on how the file got into the page cache.
func BenchmarkResident(b *testing.B) {
	build := newBuild(b)
	measure := func(b *testing.B) {
		s := startExporter(b, build, 8)
		s.watch(15*time.Second, traffic{"/metrics", openMetrics, 250 * time.Millisecond})
		status := s.status()
		report(b, map[string]float64{"MiB": mebibytes(status.VmRSS), "MiB-from-files": mebibytes(status.RssFile), "MiB-peak": mebibytes(status.VmHWM)})
	}
	b.Run("binary_just_written", measure)
	b.Run("binary_read_from_disk", func(b *testing.B) {
		dropFromPageCache(b, build.Binary)
		measure(b)
	})
}

// BenchmarkLongRun scrapes each second for five minutes, which fills the ring,
// or for BENCH_LONG_RUN. Then it leaves /status open.
func BenchmarkLongRun(b *testing.B) {
	length, err := time.ParseDuration(cmp.Or(os.Getenv("BENCH_LONG_RUN"), "5m"))
	must(b, err)
	s := startExporter(b, newBuild(b), 8)
	b.Run("memory", func(b *testing.B) {
		figures := map[string]float64{}
		for fifth := range 5 {
			s.watch(length/5, traffic{"/metrics", openMetrics, time.Second})
			figures[fmt.Sprintf("MiB-at-%d/5", fifth+1)], figures["MiB-peak"] = s.residentMiB()
		}
		report(b, figures)
	})
	b.Run("status_open", func(b *testing.B) {
		page := traffic{"/status", "text/html", 5 * time.Second}
		reportTicks(b, s, page)
		b.ReportMetric(100*(s.watch(time.Minute, page).cpu-s.watch(time.Minute, traffic{}).cpu), "%core-for-page")
		_, peak := s.residentMiB()
		b.ReportMetric(peak, "MiB-peak")
	})
}

func BenchmarkScaling(b *testing.B) {
	build := newBuild(b)
	for _, gpus := range []int{1, 8, 64} {
		b.Run(fmt.Sprint(gpus, "_GPUs"), func(b *testing.B) {
			s := startExporter(b, build, gpus)
			sampling := s.watch(10*time.Second, traffic{}).cpu
			scraped := s.watch(10*time.Second, traffic{"/metrics", openMetrics, 500 * time.Millisecond}).cpu
			resident, _ := s.residentMiB()
			report(b, map[string]float64{"%core": 100 * sampling, "CPU-ms/scrape": 500 * (scraped - sampling), "MiB": resident})
		})
	}
}

func BenchmarkSlowCalls(b *testing.B) {
	build := newBuild(b)
	for _, c := range []struct {
		name   string
		script []string
	}{
		{"1ms", []string{"* latency 1"}},
		{"4ms", []string{"* latency 4"}},
		{"1ms_on_one_lock", []string{"* latency 1", "node shared_lock 1"}},
		{"field_calls_40ms_on_one_lock", []string{"* latency.fields 40", "node shared_lock 1"}},
		{"one_GPU_at_20ms", []string{"7 latency 20"}},
	} {
		b.Run(c.name, func(b *testing.B) {
			s := startExporter(b, build, 8, c.script...)
			time.Sleep(20 * time.Second)
			var used usage
			gain := s.gains(func() { used = s.watch(time.Minute, traffic{}) })
			const first = `gpu="0"`
			observed := gain("observed_seconds_total", first)
			report(b, map[string]float64{
				"%in-calls": 100 * gain("driver_call_seconds_total", first) / observed, "%lock-held": 100 * used.lock, "%core": 100 * used.cpu,
				"%throttled-of-7": 100 * gain("throttled_seconds_total", first) / observed, "ms/sample": 1000 * observed / gain("sampler_samples_total", first),
			})
		})
	}
}
