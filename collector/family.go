package collector

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
)

const prefix = "gpupulse_"

// family is a metric of the node, or one that each GPU may have.
type family struct {
	// name has no prefix.
	name string
	help string
	// labels does not include gpu and uuid.
	labels []string
	desc   *prometheus.Desc
	// valueType is unset for a histogram or a summary.
	valueType prometheus.ValueType
	// collect emits nothing for what cannot be measured.
	collect func(*scrape)

	// The lean profile sets these two. If onlyLabelValues is not nil, a series is served
	// only if its first label has one of them. nativeOnly leaves out classic buckets.
	onlyLabelValues []string
	nativeOnly      bool
}

func counter(name, help string, collect func(*scrape), labels ...string) family {
	return family{name: name, help: help, labels: labels, valueType: prometheus.CounterValue, collect: collect}
}

func gauge(name, help string, collect func(*scrape), labels ...string) family {
	return family{name: name, help: help, labels: labels, valueType: prometheus.GaugeValue, collect: collect}
}

func histogram(name, help string, collect func(*scrape), labels ...string) family {
	return family{name: name, help: help, labels: labels, collect: collect}
}

func summary(name, help string, collect func(*scrape)) family {
	return family{name: name, help: help, collect: collect}
}

// withDescriptors gives each family its descriptor, in which commonLabels come first.
func withDescriptors(families []family, commonLabels ...string) []family {
	for i, family := range families {
		labels := slices.Concat(commonLabels, family.labels)
		families[i].desc = prometheus.NewDesc(prefix+family.name, family.help, labels, nil)
	}
	return families
}

// serves reports whether the profile has the series with these values of the family's own labels.
func (f *family) serves(labelValues []string) bool {
	return f.onlyLabelValues == nil || slices.Contains(f.onlyLabelValues, labelValues[0])
}
