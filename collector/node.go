package collector

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// nodePowerFamilies describe the sum of power over the node's GPUs.
type nodePowerFamilies struct{ lowest, highest, swing, quantiles *prometheus.Desc }

func newNodePowerFamilies() nodePowerFamilies {
	const ofSum = " of the GPUs' summed power in the window. Time in which any GPU's power was unknown is left out."
	return nodePowerFamilies{
		lowest:  nodeDesc("node_power_window_min_watts", "Lowest value"+ofSum),
		highest: nodeDesc("node_power_window_max_watts", "Highest value"+ofSum),
		swing:   nodeDesc("node_power_window_max_swing_watts", "Largest rise or fall, within one second,"+ofSum),
		quantiles: nodeDesc("node_power_window_watts",
			"Quantiles, weighted by time,"+ofSum+" Since the start, _count is milliseconds and _sum watts times milliseconds."),
	}
}

func (f nodePowerFamilies) describe(ch chan<- *prometheus.Desc) {
	for _, desc := range [...]*prometheus.Desc{f.lowest, f.highest, f.swing, f.quantiles} {
		ch <- desc
	}
}

func (f nodePowerFamilies) collect(ch chan<- prometheus.Metric, power *store.NodePower) {
	if !power.Run.Range.Valid {
		return
	}
	var quantiles map[float64]float64
	if window := &power.Window; window.Range.Valid {
		ch <- prometheus.MustNewConstMetric(f.lowest, prometheus.GaugeValue, window.Range.Min)
		ch <- prometheus.MustNewConstMetric(f.highest, prometheus.GaugeValue, window.Range.Max)
		ch <- prometheus.MustNewConstMetric(f.swing, prometheus.GaugeValue, window.MaxSwing)
		quantiles = byRank(window.Quantiles)
	}
	total := power.Run.Integral
	ch <- prometheus.MustNewConstSummary(f.quantiles, uint64(total.Over.Milliseconds()), total.Sum*1000, quantiles)
}
