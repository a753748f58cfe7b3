package deploy_test

import (
	"slices"
	"testing"
)

func TestChartCopiesNodeLabels(t *testing.T) {
	t.Parallel()
	monitor := func(values string) manifest {
		return only(t, render(t, chart, "podMonitor: {enabled: true, "+values+"}")["PodMonitor"])
	}
	equal(t, "node metadata by default", monitor("").Spec.AttachMetadata.Node, false)
	equal(t, "node metadata when asked for", monitor("attachMetadata: {node: true}").Spec.AttachMetadata.Node, true)

	withRack := monitor("nodeLabels: {rack: topology.example.com/rack-id}").Spec
	equal(t, "node metadata for nodeLabels", withRack.AttachMetadata.Node, true)
	equal(t, "relabeling", only(t, withRack.Endpoints).Relabelings[2:], []relabeling{
		{Target: "rack", Sources: []string{"__meta_kubernetes_node_label_topology_example_com_rack_id"}},
	})
}

func TestChartTakesLongIntervals(t *testing.T) {
	t.Parallel()
	for _, interval := range []string{"149s", "150s", "2m"} {
		objects := render(t, chart, "podMonitor: {enabled: true, interval: "+interval+"}")
		equal(t, "interval", only(t, only(t, objects["PodMonitor"]).Spec.Endpoints).Interval, interval)
	}
}

func TestChartChangesSingleAlerts(t *testing.T) {
	t.Parallel()
	rules := func(alerts string) (all []rule) {
		objects := render(t, chart, "prometheusRule: {enabled: true, alerts: {"+alerts+"}}")
		for _, group := range only(t, objects["PrometheusRule"]).Spec.Groups {
			all = append(all, group.Rules...)
		}
		return all
	}
	original := rules("")
	// GPUThermalThrottling has a rule for each severity.
	want := slices.DeleteFunc(slices.Clone(original), func(r rule) bool { return r.Alert == "GPUThermalThrottling" })
	if !slices.ContainsFunc(want, func(r rule) bool { return r.Alert == "GPUDown" }) || len(want) == len(original) {
		t.Fatal("the mixin lacks an alert that this test changes")
	}
	for i := range want {
		if down := &want[i]; down.Alert == "GPUDown" {
			down.For = "7m"
			down.Labels["severity"], down.Labels["page"] = "info", "true"
			down.Annotations["owner"] = "{{ $labels.rack }}"
		}
	}

	equal(t, "rules", rules(`GPUThermalThrottling: {enabled: false},
  GPUDown: {for: 7m, labels: {severity: info, page: true}, annotations: {owner: "{{ $labels.rack }}"}}`), want)
}
