package collector

import (
	"cmp"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// scrape is a snapshot on its way into one family.
type scrape struct {
	node   *store.Node
	window time.Duration
	errs   prometheus.MultiError

	family *family
	out    *dto.MetricFamily
	// first is where the present GPU's series begin in out.
	first int

	// These are of one GPU, and nil for the families of the node.
	*store.State
	diagnosis *diagnosis.Result
	common    []*dto.LabelPair // gpu and uuid
}

func (s *scrape) collectAll(families []family, out []dto.MetricFamily) {
	for i := range families {
		s.family, s.out, s.first = &families[i], &out[i], len(out[i].Metric)
		s.family.collect(s)
	}
}

func (s *scrape) labelValues(more ...string) (values []string) {
	for _, label := range s.common {
		values = append(values, label.GetValue())
	}
	return append(values, more...)
}

func (s *scrape) emit(value float64, labels ...string) {
	if only := s.family.only; only != nil && !slices.Contains(only, labels[0]) {
		return
	}
	metric := &dto.Metric{Label: s.labelPairs(labels)}
	if s.family.kind == dto.MetricType_COUNTER {
		metric.Counter = &dto.Counter{Value: new(value)}
	} else {
		metric.Gauge = &dto.Gauge{Value: new(value)}
	}
	sameLabels := func(other *dto.Metric) bool {
		return slices.EqualFunc(metric.Label, other.Label, func(a, b *dto.LabelPair) bool { return *a.Value == *b.Value })
	}
	if slices.ContainsFunc(labels, func(text string) bool { return !utf8.ValidString(text) }) || slices.ContainsFunc(s.out.Metric[s.first:], sameLabels) {
		s.errs.Append(fmt.Errorf("%s has repeated or invalid labels: %v", s.family.fullName, metric.Label))
		return
	}
	s.out.Metric = append(s.out.Metric, metric)
}

// labelPairs shares the pairs of the GPU among its series.
func (s *scrape) labelPairs(values []string) []*dto.LabelPair {
	if len(values) == 0 {
		return s.common
	}
	pairs := append(make([]*dto.LabelPair, 0, len(s.common)+len(values)), s.common...)
	for i, value := range values {
		pairs = append(pairs, &dto.LabelPair{Name: &s.family.labels[i], Value: &value})
	}
	slices.SortFunc(pairs, func(a, b *dto.LabelPair) int { return cmp.Compare(*a.Name, *b.Name) })
	return pairs
}

func (s *scrape) emitIf(known bool, value float64, labels ...string) {
	if known {
		s.emit(value, labels...)
	}
}

// send takes what a constructor of client_golang returns.
func (s *scrape) send(metric prometheus.Metric, err error) {
	out := &dto.Metric{}
	if err == nil {
		err = metric.Write(out)
	}
	if err != nil {
		s.errs.Append(fmt.Errorf("%s: %w", s.family.fullName, err))
		return
	}
	s.out.Metric = append(s.out.Metric, out)
}

// emitTime emits a time on the store's clock, if it is known when that began.
func (s *scrape) emitTime(at time.Duration, labels ...string) {
	s.emitIf(!s.node.Origin.IsZero(), float64(s.node.Origin.Add(at).Round(time.Millisecond).UnixMilli())/1000, labels...)
}

func oneIf(set bool) float64 {
	if set {
		return 1
	}
	return 0
}
