package collector

import (
	"cmp"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

// series is one value of a counter or a gauge. prometheus.NewConstMetric would make every label of
// every series anew, and that garbage costs a fifth of a scrape's CPU (BenchmarkScrape).
// The registry still checks the labels.
type series struct {
	family *family
	labels []*dto.LabelPair
	value  float64
}

// Desc implements prometheus.Metric.
func (s *series) Desc() *prometheus.Desc { return s.family.desc }

// Write implements prometheus.Metric.
func (s *series) Write(out *dto.Metric) error {
	out.Label = s.labels
	if s.family.valueType == prometheus.CounterValue {
		out.Counter = &dto.Counter{Value: &s.value}
	} else {
		out.Gauge = &dto.Gauge{Value: &s.value}
	}
	return nil
}

type label struct{ name, value string }

// labelPairs lets the series of one scrape share each label.
type labelPairs map[label]*dto.LabelPair

// extend returns the common labels together with more, sorted by name as the registry wants them.
func (pairs labelPairs) extend(common []*dto.LabelPair, names, values []string) []*dto.LabelPair {
	if len(names) == 0 {
		return common
	}
	labels := make([]*dto.LabelPair, 0, len(common)+len(names))
	labels = append(labels, common...)
	for i, name := range names {
		labels = append(labels, pairs.of(label{name, values[i]}))
	}
	slices.SortFunc(labels, func(a, b *dto.LabelPair) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return labels
}

func (pairs labelPairs) of(wanted label) *dto.LabelPair {
	pair, known := pairs[wanted]
	if !known {
		pair = &dto.LabelPair{Name: new(wanted.name), Value: new(wanted.value)}
		pairs[wanted] = pair
	}
	return pair
}
