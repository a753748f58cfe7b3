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

	driverUp, gpus, windowSeconds *prometheus.Desc
	nodePower                     nodePowerFamilies
	families                      []family
}

// New returns a Collector whose extremes and quantiles cover window.
func New(st *store.Store, window time.Duration) *Collector {
	return &Collector{
		store:         st,
		window:        window,
		driverUp:      nodeDesc("driver_up", "Whether the driver answers; in a replay, whether the log can be read."),
		gpus:          nodeDesc("gpus", "Number of GPUs served, those that are down included."),
		windowSeconds: nodeDesc("window_seconds", "Length of the window of extremes and quantiles, besides the second in progress."),
		nodePower:     newNodePowerFamilies(),
		families: slices.Concat(
			diagnosisFamilies(), samplerFamilies(), throttleFamilies(), loadFamilies(), extremeFamilies(), histogramFamilies(),
			tableFamilies(), xidFamilies(), migFamilies(), workloadFamilies(),
		),
	}
}

// nodeDesc describes a metric that has no GPU labels.
func nodeDesc(name, help string) *prometheus.Desc {
	return prometheus.NewDesc(prefix+name, help, nil, nil)
}

// WithWindow returns a Collector of the same store with another window.
func (c *Collector) WithWindow(window time.Duration) *Collector {
	other := *c
	other.window = window
	return &other
}

// Describe implements prometheus.Collector.
func (c *Collector) Describe(ch chan<- *prometheus.Desc) {
	ch <- c.driverUp
	ch <- c.gpus
	ch <- c.windowSeconds
	c.nodePower.describe(ch)
	for _, f := range c.families {
		ch <- f.desc
	}
}

// Collect implements prometheus.Collector.
func (c *Collector) Collect(ch chan<- prometheus.Metric) {
	node := c.store.Snapshot(c.window, store.NoTimeline)
	ch <- prometheus.MustNewConstMetric(c.driverUp, prometheus.GaugeValue, oneIf(node.DriverErr == nil))
	ch <- prometheus.MustNewConstMetric(c.gpus, prometheus.GaugeValue, float64(len(node.GPUs)))
	ch <- prometheus.MustNewConstMetric(c.windowSeconds, prometheus.GaugeValue, c.window.Seconds())
	c.nodePower.collect(ch, &node.Power)

	results := diagnosis.Judge(&node, diagnosis.Options{Live: true})
	scrapes := make([]scrape, len(node.GPUs))
	for i := range node.GPUs {
		state := &node.GPUs[i]
		scrapes[i] = scrape{State: state, diagnosis: &results[i], node: &node, ch: ch, ofGPU: []*dto.LabelPair{
			{Name: new("gpu"), Value: new(strconv.Itoa(state.Index))}, {Name: new("uuid"), Value: new(state.UUID)},
		}}
	}
	for f := range c.families {
		for i := range scrapes {
			scrapes[i].family = &c.families[f]
			scrapes[i].collect(&scrapes[i])
		}
	}
}

// family is a metric that each GPU may have.
type family struct {
	desc      *prometheus.Desc
	valueType prometheus.ValueType
	labels    []string // besides gpu and uuid
	// collect emits nothing for what the GPU cannot measure.
	collect func(*scrape)
}

func newFamily(valueType prometheus.ValueType, name, help string, collect func(*scrape), labels []string) family {
	desc := prometheus.NewDesc(prefix+name, help, append([]string{"gpu", "uuid"}, labels...), nil)
	return family{desc: desc, valueType: valueType, labels: labels, collect: collect}
}

func counter(name, help string, collect func(*scrape), labels ...string) family {
	return newFamily(prometheus.CounterValue, name, help, collect, labels)
}

func gauge(name, help string, collect func(*scrape), labels ...string) family {
	return newFamily(prometheus.GaugeValue, name, help, collect, labels)
}

// distribution is a histogram or a summary, which makes its own metric.
func distribution(name, help string, collect func(*scrape), labels ...string) family {
	return newFamily(prometheus.UntypedValue, name, help, collect, labels)
}

// scrape is one GPU's state on its way into one family.
type scrape struct {
	*store.State
	*family
	diagnosis *diagnosis.Result
	node      *store.Node
	ch        chan<- prometheus.Metric
	ofGPU     []*dto.LabelPair // gpu and uuid
}

func (s *scrape) labelValues(more ...string) []string {
	return append([]string{s.ofGPU[0].GetValue(), s.ofGPU[1].GetValue()}, more...)
}

func (s *scrape) emit(value float64, labels ...string) {
	s.ch <- newSample(s.family, value, s.ofGPU, labels)
}

func (s *scrape) emitIf(known bool, value float64, labels ...string) {
	if known {
		s.emit(value, labels...)
	}
}

func (s *scrape) send(metric prometheus.Metric, err error) {
	if err != nil {
		metric = prometheus.NewInvalidMetric(s.desc, err)
	}
	s.ch <- metric
}

// emitTime emits a time on the store's clock, if it is known when that began.
func (s *scrape) emitTime(at time.Duration, labels ...string) {
	s.emitIf(!s.node.Origin.IsZero(), float64(s.node.Origin.Add(at).UnixMilli())/1000, labels...)
}

func oneIf(set bool) float64 {
	if set {
		return 1
	}
	return 0
}
