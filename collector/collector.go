// Package collector serves the store of GPU state as Prometheus metrics. A
// scrape reads a snapshot: it calls no driver and changes nothing.
//
// [New] takes a type that is internal to this module, so other modules cannot
// build a Collector. They can run the exporter and use its metrics, or fold
// their own samples with package aggregate.
package collector

import (
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

const prefix = "gpupulse_"

// Collector is a prometheus.Collector for every GPU in a store.
type Collector struct {
	store  *store.Store
	window time.Duration

	ofNode, ofGPU []family
}

// New returns a Collector whose extremes and quantiles cover window.
func New(st *store.Store, window time.Duration) *Collector {
	ofGPU := slices.Concat(diagnosisFamilies(), samplerFamilies(), throttleFamilies(), loadFamilies(), extremeFamilies(), histogramFamilies(),
		tableFamilies(), xidFamilies(), migFamilies(), workloadFamilies())
	return &Collector{store: st, window: window, ofNode: described(nodeFamilies()), ofGPU: described(ofGPU, "gpu", "uuid")}
}

func described(families []family, commonLabels ...string) []family {
	for i, f := range families {
		families[i].desc = prometheus.NewDesc(prefix+f.name, f.help, slices.Concat(commonLabels, f.labels), nil)
	}
	return families
}

// WithWindow returns a Collector of the same store with another window.
func (c *Collector) WithWindow(window time.Duration) *Collector {
	other := *c
	other.window = window
	return &other
}

// Describe implements prometheus.Collector.
func (c *Collector) Describe(ch chan<- *prometheus.Desc) {
	for _, f := range slices.Concat(c.ofNode, c.ofGPU) {
		ch <- f.desc
	}
}

// Collect implements prometheus.Collector.
func (c *Collector) Collect(ch chan<- prometheus.Metric) {
	node := c.store.Snapshot(c.window, store.NoTimeline)
	s := &scrape{node: &node, window: c.window, ch: ch}
	s.collectAll(c.ofNode)
	for i, result := range diagnosis.Judge(&node, diagnosis.Options{Live: true}) {
		s.State, s.diagnosis = &node.GPUs[i], &result
		s.common = []*dto.LabelPair{{Name: new("gpu"), Value: new(strconv.Itoa(s.Index))}, {Name: new("uuid"), Value: new(s.UUID)}}
		s.collectAll(c.ofGPU)
	}
}

// family is a metric of the node, or one that each GPU may have.
type family struct {
	valueType  prometheus.ValueType
	name, help string
	// collect emits nothing for what cannot be measured.
	collect func(*scrape)
	labels  []string // besides gpu and uuid
	desc    *prometheus.Desc
	// only, if set, has the values of its first label that are served.
	only       []string
	nativeOnly bool
}

func counter(name, help string, collect func(*scrape), labels ...string) family {
	return family{valueType: prometheus.CounterValue, name: name, help: help, collect: collect, labels: labels}
}

func gauge(name, help string, collect func(*scrape), labels ...string) family {
	return family{valueType: prometheus.GaugeValue, name: name, help: help, collect: collect, labels: labels}
}

// distribution is a histogram or a summary, which makes its own metric.
func distribution(name, help string, collect func(*scrape), labels ...string) family {
	return family{valueType: prometheus.UntypedValue, name: name, help: help, collect: collect, labels: labels}
}

// scrape is a snapshot on its way into one family.
type scrape struct {
	node   *store.Node
	window time.Duration
	ch     chan<- prometheus.Metric
	family *family

	// These are of one GPU, and nil for the families of the node.
	*store.State
	diagnosis *diagnosis.Result
	common    []*dto.LabelPair // gpu and uuid
}

func (s *scrape) collectAll(families []family) {
	for i := range families {
		s.family = &families[i]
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
	if only := s.family.only; only == nil || slices.Contains(only, labels[0]) {
		s.ch <- newSample(s.family, value, s.common, labels)
	}
}

func (s *scrape) emitIf(known bool, value float64, labels ...string) {
	if known {
		s.emit(value, labels...)
	}
}

func (s *scrape) send(metric prometheus.Metric, err error) {
	if err != nil {
		metric = prometheus.NewInvalidMetric(s.family.desc, err)
	}
	s.ch <- metric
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
