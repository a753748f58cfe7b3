// Package collector serves the store of GPU state as Prometheus metrics. A
// scrape reads a snapshot: it calls no driver and changes nothing.
//
// [New] takes a type that is internal to this module, so other modules cannot
// build a Collector. They can run the exporter and use its metrics, or fold
// their own samples with package aggregate.
package collector

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

const prefix = "gpupulse_"

// Collector is a prometheus.Gatherer for every GPU in a store. It builds its families
// itself, because passing each series through a registry is a large part of a scrape's cost.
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
		families[i].fullName = prefix + f.name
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

// Gather implements prometheus.Gatherer. With an error, it still returns all series that are sound.
func (c *Collector) Gather() ([]*dto.MetricFamily, error) {
	node := c.store.Snapshot(c.window, store.NoTimeline)
	s := &scrape{node: &node, window: c.window}
	ofNode, ofGPU := make([]dto.MetricFamily, len(c.ofNode)), make([]dto.MetricFamily, len(c.ofGPU))
	s.collectAll(c.ofNode, ofNode)
	for i, result := range diagnosis.Judge(&node, diagnosis.Options{Live: true}) {
		s.State, s.diagnosis = &node.GPUs[i], &result
		if slices.ContainsFunc(node.GPUs[:i], func(other store.State) bool { return other.Index == s.Index && other.UUID == s.UUID }) {
			s.errs.Append(fmt.Errorf("two GPUs have the index %d and the UUID %q", s.Index, s.UUID))
			continue
		}
		s.common = []*dto.LabelPair{{Name: new("gpu"), Value: new(strconv.Itoa(s.Index))}, {Name: new("uuid"), Value: new(s.UUID)}}
		s.collectAll(c.ofGPU, ofGPU)
	}
	served := slices.Concat(named(c.ofNode, ofNode), named(c.ofGPU, ofGPU))
	slices.SortFunc(served, func(a, b *dto.MetricFamily) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return served, s.errs.MaybeUnwrap()
}

// named completes and returns those of out that have a series.
func named(families []family, out []dto.MetricFamily) (served []*dto.MetricFamily) {
	for i := range families {
		if f, out := &families[i], &out[i]; len(out.Metric) > 0 {
			out.Name, out.Help, out.Type = &f.fullName, &f.help, &f.kind
			served = append(served, out)
		}
	}
	return served
}

// family is a metric of the node, or one that each GPU may have.
type family struct {
	kind                 dto.MetricType
	name, fullName, help string
	// collect emits nothing for what cannot be measured.
	collect func(*scrape)
	labels  []string // besides gpu and uuid
	desc    *prometheus.Desc
	// only, if set, has the values of its first label that are served.
	only       []string
	nativeOnly bool
}

func counter(name, help string, collect func(*scrape), labels ...string) family {
	return family{kind: dto.MetricType_COUNTER, name: name, help: help, collect: collect, labels: labels}
}

func gauge(name, help string, collect func(*scrape), labels ...string) family {
	return family{kind: dto.MetricType_GAUGE, name: name, help: help, collect: collect, labels: labels}
}

func histogram(name, help string, collect func(*scrape), labels ...string) family {
	return family{kind: dto.MetricType_HISTOGRAM, name: name, help: help, collect: collect, labels: labels}
}

func summary(name, help string, collect func(*scrape)) family {
	return family{kind: dto.MetricType_SUMMARY, name: name, help: help, collect: collect}
}
