package collector

import (
	"cmp"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
)

// sample is a constant counter or gauge that shares its GPU's label pairs.
// prometheus.NewConstMetric builds them again for each series, which makes a
// scrape a sixth costlier. The registry still checks every label.
type sample struct {
	family *family
	value  float64
	labels []*dto.LabelPair
}

func newSample(f *family, value float64, ofGPU []*dto.LabelPair, values []string) *sample {
	s := &sample{family: f, value: value, labels: ofGPU}
	if len(values) > 0 {
		s.labels = append(make([]*dto.LabelPair, 0, len(ofGPU)+len(values)), ofGPU...)
		for i, value := range values {
			s.labels = append(s.labels, &dto.LabelPair{Name: &f.labels[i], Value: &value})
		}
		slices.SortFunc(s.labels, func(a, b *dto.LabelPair) int { return cmp.Compare(*a.Name, *b.Name) })
	}
	return s
}

func (s *sample) Desc() *prometheus.Desc { return s.family.desc }

func (s *sample) Write(out *dto.Metric) error {
	out.Label = s.labels
	if s.family.valueType == prometheus.CounterValue {
		out.Counter = &dto.Counter{Value: &s.value}
	} else {
		out.Gauge = &dto.Gauge{Value: &s.value}
	}
	return nil
}
