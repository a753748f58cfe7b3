package fleet_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/gpupulse/gpupulse_exporter/collector"
	"github.com/gpupulse/gpupulse_exporter/internal/demo"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/sampler"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

const gpusPerNode = 8

// recording is every scrape of the demo node, with the default collectors.
type recording struct {
	scrapes int
	series  map[model.Fingerprint]*recorded
	// The size of the last scrape in the text format.
	textBytes, gzipBytes int
}

type recorded struct {
	labels model.Metric
	// values is by scrape.
	values map[int]model.SampleValue
}

// recordDemo runs the real sampler and collector on a fake clock, so that an
// hour of realistic values takes only seconds.
func recordDemo(t *testing.T, length time.Duration, lean bool) *recording {
	t.Helper()
	r := &recording{scrapes: int(length / scrapeInterval), series: map[model.Fingerprint]*recorded{}}
	synctest.Test(t, func(t *testing.T) {
		config := sampler.Config{Interval: 10 * time.Millisecond, Budget: 0.25, Logger: slog.New(slog.DiscardHandler)}
		for group := range gpu.NumGroups {
			if group != gpu.GroupWorkloads {
				config.Groups = append(config.Groups, group)
			}
		}
		clock := gpu.NewLiveClock()
		driver := demo.New(clock, 1)
		st := store.New(store.Options{Source: driver.Source(), Clock: clock})
		ctx, stop := context.WithCancel(t.Context())
		var sampling sync.WaitGroup
		defer sampling.Wait()
		defer stop()
		sampling.Go(func() { _ = sampler.New(driver, st, config).Run(ctx) })

		gpus := collector.New(st, time.Minute)
		if lean {
			gpus = gpus.Lean()
		}
		registry := prometheus.NewRegistry()
		registry.MustRegister(gpus)
		for scrape := range r.scrapes {
			time.Sleep(scrapeInterval)
			families, err := registry.Gather()
			if err != nil {
				t.Fatal(err)
			}
			r.keep(t, scrape, families)
			if scrape == r.scrapes-1 {
				r.weigh(t, families)
			}
		}
	})
	return r
}

func (r *recording) keep(t *testing.T, scrape int, families []*dto.MetricFamily) {
	t.Helper()
	samples, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, families...)
	if err != nil {
		t.Fatal(err)
	}
	for _, sample := range append(samples, &model.Sample{Metric: model.Metric{"__name__": "up"}, Value: 1}) {
		key := sample.Metric.Fingerprint()
		if r.series[key] == nil {
			r.series[key] = &recorded{labels: sample.Metric, values: map[int]model.SampleValue{}}
		}
		r.series[key].values[scrape] = sample.Value
	}
}

func (r *recording) weigh(t *testing.T, families []*dto.MetricFamily) {
	t.Helper()
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped) // as promhttp does
	for _, family := range families {
		n, err := expfmt.MetricFamilyToText(zipper, family)
		if err != nil {
			t.Fatal(err)
		}
		r.textBytes += n
	}
	if err := zipper.Close(); err != nil {
		t.Fatal(err)
	}
	r.gzipBytes = zipped.Len()
}

// store gives each of the nodes the recording, under UUIDs of its own, with the
// last scrape at end.
func (r *recording) store(s *storage, nodes int, end model.Time) {
	const scrapesPerSlice = int(40 * time.Minute / scrapeInterval)
	var samples []model.SamplePair
	for first := 0; first < r.scrapes; first += scrapesPerSlice {
		for _, series := range r.series {
			samples = samples[:0]
			for scrape := first; scrape < first+scrapesPerSlice; scrape++ {
				if value, scraped := series.values[scrape]; scraped {
					samples = append(samples, model.SamplePair{Timestamp: end.Add(-time.Duration(r.scrapes-1-scrape) * scrapeInterval), Value: value})
				}
			}
			for node := range nodes {
				labels := series.labels.Clone()
				labels["job"] = "gpupulse"
				labels["instance"] = model.LabelValue(fmt.Sprintf("node%04d:10101", node))
				labels["rack"] = model.LabelValue(fmt.Sprintf("rack%03d", node/4))
				labels["uuid"] = model.LabelValue(strings.Replace(string(labels["uuid"]), "00000000", fmt.Sprintf("%08d", node), 1))
				s.add(labels, samples)
				if labels["__name__"] == "gpupulse_gpu_info" {
					// One process holds each GPU all the time, and each rack runs one job.
					s.add(model.Metric{
						"__name__": "gpupulse_workload_memory_bytes", "slurm_job": model.LabelValue(strconv.Itoa(node / 4)),
						"job": labels["job"], "instance": labels["instance"], "rack": labels["rack"], "gpu": labels["gpu"], "uuid": labels["uuid"],
					}, samples)
				}
			}
		}
		s.flush()
	}
}
