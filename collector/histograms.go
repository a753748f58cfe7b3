package collector

import (
	"math"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

func histogramFamilies() []family {
	return []family{
		histogram("sm_clock_busy_hertz", "SM clock while busy, weighted by time: buckets and _count are milliseconds, and _sum is hertz times milliseconds.",
			func(s *scrape) { s.emitHistogram(s.hasBusyClock(), &s.gpu.BusySMClock, nil) }),
		histogram("power_sampled_watts", "Power draw, weighted by time: buckets and _count are milliseconds, and _sum is watts times milliseconds.",
			func(s *scrape) { s.emitHistogram(s.has(aggregate.Power), &s.gpu.Power, nil) }),
		histogram("temperature_sampled_celsius", "GPU temperature, weighted by time: buckets and _count are milliseconds, and _sum is degrees times milliseconds.",
			func(s *scrape) { s.emitHistogram(s.has(aggregate.Temperature), &s.gpu.Temperature, nil) }),
		histogram("throttle_episode_duration_seconds", "Lengths of the throttle episodes that have ended. The latest are its exemplars.", func(s *scrape) {
			s.emitHistogram(s.has(aggregate.Reasons), &s.gpu.ThermalEpisodes, s.episodeExemplars(aggregate.Thermal), aggregate.Thermal.String())
			s.emitHistogram(s.has(aggregate.Reasons), &s.gpu.PowerCapEpisodes, s.episodeExemplars(aggregate.PowerCap), aggregate.PowerCap.String())
		}, "cause"),
	}
}

func (s *scrape) emitHistogram(known bool, h *aggregate.Histogram, exemplars []*dto.Exemplar, labels ...string) {
	if !known {
		return
	}
	if s.family.nativeOnly {
		h = new(*h)
		h.Bounds = nil
	}
	native, err := prometheus.NewConstNativeHistogram(s.family.desc, h.Count, h.Sum, h.Native, nil, h.Zero,
		h.Schema, h.ZeroThreshold, time.Time{}, s.labelValues(labels...)...)
	s.send(dualHistogram{Metric: native, source: h, exemplars: exemplars}, err)
}

// dualHistogram adds classic buckets to a native histogram, which no
// constructor of client_golang does.
type dualHistogram struct {
	prometheus.Metric
	source    *aggregate.Histogram
	exemplars []*dto.Exemplar
}

func (h dualHistogram) Write(out *dto.Metric) error {
	if err := h.Metric.Write(out); err != nil {
		return err
	}
	buckets := make([]dto.Bucket, len(h.source.Bounds))
	out.Histogram.Bucket = make([]*dto.Bucket, len(buckets))
	for i := range buckets {
		buckets[i].UpperBound = &h.source.Bounds[i]
		buckets[i].CumulativeCount = &h.source.Cumulative[i]
		out.Histogram.Bucket[i] = &buckets[i]
	}
	h.addExemplars(out.Histogram)
	// The constructor requires this timestamp, but the other counters have none.
	out.Histogram.CreatedTimestamp = nil
	return nil
}

// addExemplars gives the native histogram all of them. A classic bucket has
// room for one, and gets its latest.
func (h dualHistogram) addExemplars(out *dto.Histogram) {
	out.Exemplars = h.exemplars
	if len(out.Bucket) == 0 {
		return
	}
	for _, exemplar := range h.exemplars {
		i, _ := slices.BinarySearch(h.source.Bounds, exemplar.GetValue())
		if i == len(out.Bucket) {
			out.Bucket = append(out.Bucket, &dto.Bucket{UpperBound: new(math.Inf(1)), CumulativeCount: &h.source.Count})
		}
		out.Bucket[i].Exemplar = exemplar
	}
}
