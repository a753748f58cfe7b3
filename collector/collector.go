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

	"github.com/gpupulse/gpupulse_exporter/internal/allocation"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
)

// Collector is a prometheus.Collector of every GPU in a store.
type Collector struct {
	store  *store.Store
	window time.Duration
	// allocations is nil if no source of holders is switched on.
	allocations func() []allocation.Answer

	ofNode []family
	ofGPU  []family
}

// New returns a Collector whose extremes and quantiles cover window.
func New(st *store.Store, window time.Duration) *Collector {
	ofGPU := slices.Concat(
		diagnosisFamilies(),
		samplerFamilies(),
		throttleFamilies(),
		loadFamilies(),
		extremeFamilies(),
		histogramFamilies(),
		tableFamilies(),
		xidFamilies(),
		migFamilies(),
		workloadFamilies(),
		allocationFamilies(),
	)
	return &Collector{
		store:  st,
		window: window,
		ofNode: withDescriptors(slices.Concat(nodeFamilies(), allocationSourceFamilies())),
		ofGPU:  withDescriptors(ofGPU, gpuLabelNames()...),
	}
}

// gpuLabelNames are the labels that every series of a GPU has. Their order is that of scrape.gpuLabels, which is sorted.
func gpuLabelNames() []string { return []string{"gpu", "uuid"} }

// WithWindow returns a Collector of the same store with another window.
func (c *Collector) WithWindow(window time.Duration) *Collector {
	other := *c
	other.window = window
	return &other
}

// Describe implements prometheus.Collector.
func (c *Collector) Describe(descs chan<- *prometheus.Desc) {
	for _, family := range c.ofNode {
		descs <- family.desc
	}
	for _, family := range c.ofGPU {
		descs <- family.desc
	}
}

// Collect implements prometheus.Collector.
func (c *Collector) Collect(metrics chan<- prometheus.Metric) {
	node := c.store.Snapshot(c.window, store.NoTimeline)
	s := &scrape{metrics: metrics, node: &node, window: c.window, labelPairs: labelPairs{}}
	if c.allocations != nil {
		s.allocations = c.allocations()
	}
	s.collect(c.ofNode)
	for i, result := range verdict.Of(&node, verdict.Options{}) {
		s.gpu = &node.GPUs[i]
		s.result = &result
		s.gpuLabels = s.labelPairs.extend(nil, gpuLabelNames(), []string{strconv.Itoa(s.gpu.Index), s.gpu.UUID})
		s.collect(c.ofGPU)
	}
}
