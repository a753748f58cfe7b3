package collector

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/gpupulse/gpupulse_exporter/internal/allocation"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
)

// scrape is what a family reads its values from, and emits its series to.
type scrape struct {
	metrics chan<- prometheus.Metric
	node    *store.Node
	window  time.Duration
	// allocations has an answer from each source of holders.
	allocations []allocation.Answer
	labelPairs  labelPairs

	// family is the one that is being collected.
	family *family

	// These describe the GPU that is being collected. They are nil for the families of the node.
	gpu       *store.GPUSnapshot
	result    *verdict.Result
	gpuLabels []*dto.LabelPair
}

func (s *scrape) collect(families []family) {
	for i := range families {
		s.family = &families[i]
		s.family.collect(s)
	}
}

// emit emits a series of a counter or a gauge. It takes the values of the family's own labels.
func (s *scrape) emit(value float64, labels ...string) {
	if !s.family.serves(labels) {
		return
	}
	s.metrics <- &series{
		family: s.family,
		labels: s.labelPairs.extend(s.gpuLabels, s.family.labels, labels),
		value:  value,
	}
}

func (s *scrape) emitIf(known bool, value float64, labels ...string) {
	if known {
		s.emit(value, labels...)
	}
}

// emitTime emits a time on the store's clock, if it is known when that clock began.
func (s *scrape) emitTime(at time.Duration, labels ...string) {
	if s.node.Origin.IsZero() {
		return
	}
	moment := s.node.Origin.Add(at).Round(time.Millisecond)
	s.emit(float64(moment.UnixMilli())/1000, labels...)
}

// labelValues puts the GPU's index and UUID before the values of the family's own labels.
func (s *scrape) labelValues(own ...string) []string {
	var values []string
	for _, pair := range s.gpuLabels {
		values = append(values, pair.GetValue())
	}
	return append(values, own...)
}

// send takes what a constructor of client_golang returns. The registry
// reports an invalid metric as an error, and still gathers the others.
func (s *scrape) send(metric prometheus.Metric, err error) {
	if err != nil {
		metric = prometheus.NewInvalidMetric(s.family.desc, err)
	}
	s.metrics <- metric
}

func oneIf(set bool) float64 {
	if set {
		return 1
	}
	return 0
}
