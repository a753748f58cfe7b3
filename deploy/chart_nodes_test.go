package deploy_test

import (
	"slices"
	"strings"
	"testing"
)

// operatorNode returns the labels of a node on which the GPU Operator deploys those components.
func operatorNode(components string) map[string]string {
	labels := map[string]string{}
	for component := range strings.FieldsSeq(components) {
		labels["nvidia.com/gpu.deploy."+component] = "true"
	}
	return labels
}

// fits does what the scheduler does, for the operators In and NotIn.
func (p pod) fits(node map[string]string) bool {
	for key, value := range p.NodeSelector {
		if node[key] != value {
			return false
		}
	}
	terms := p.Affinity.Node.Required.Terms
	return len(terms) == 0 || slices.ContainsFunc(terms, func(term nodeTerm) bool {
		for _, expression := range term.Expressions {
			if slices.Contains(expression.Values, node[expression.Key]) != (expression.Operator == "In") {
				return false
			}
		}
		return true
	})
}

func TestChartRunsOnlyWhereTheGPUsCanBeRead(t *testing.T) {
	t.Parallel()
	// The labels are those of controllers/state_manager.go in the GPU Operator.
	nodes := map[string]map[string]string{
		"before 26.7": operatorNode("driver container-toolkit device-plugin gpu-feature-discovery dcgm-exporter"),
		"containers":  operatorNode("driver container-toolkit device-plugin gpu-feature-discovery dcgm-exporter client"),
		"passthrough": operatorNode("sandbox-device-plugin sandbox-validator vfio-manager client"),
		"vGPU":        operatorNode("sandbox-device-plugin sandbox-validator vgpu-manager client"),
		"DRA":         operatorNode("driver dra-driver dra-validator dcgm-dra dcgm-exporter-dra"),
		"no GPU":      {},
	}
	const client = "gpuOperatorNodeLabel: nvidia.com/gpu.deploy.client\n"
	either := func(a, b string) string {
		return `affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
  {matchExpressions: [{key: nvidia.com/gpu.deploy.` + a + `, operator: In, values: ["true"]}]},
  {matchExpressions: [{key: nvidia.com/gpu.deploy.` + b + `, operator: In, values: ["true"]}]}]}}}`
	}
	for values, want := range map[string][]string{
		"":     {"before 26.7", "containers"},
		client: {"containers"},
		client + either("driver", "vfio-manager"):       {"containers"},
		client + either("vgpu-manager", "vfio-manager"): nil,
		"dra: {enabled: true}":                          {"DRA"},
	} {
		pod, _ := render(t, chart, values).pod(t)
		var got []string
		for name, labels := range nodes {
			if pod.fits(labels) {
				got = append(got, name)
			}
		}
		slices.Sort(got)
		equal(t, "nodes with the values "+values, got, want)
	}
}

func TestOnlyTheChartsOwnLabelAndTheOperatorTakeThePodOffANode(t *testing.T) {
	t.Parallel()
	for _, values := range []string{"", "dra: {enabled: true}", "gpuOperatorNodeLabel: nvidia.com/gpu.deploy.client", `gpuOperatorNodeLabel: ""`} {
		pod, _ := render(t, chart, values).pod(t)
		node := operatorNode("gpu-feature-discovery dra-validator client")
		node["nvidia.com/gpu.deploy.dcgm-exporter"] = "false"
		node["nvidia.com/gpu.deploy.dcgm-exporter-dra"] = "false"
		equal(t, "fits without dcgm-exporter, with the values "+values, pod.fits(node), true)
		node["gpupulse-exporter/paused"] = "true"
		equal(t, "fits when paused, with the values "+values, pod.fits(node), false)
	}
}

func TestChartClaimsEveryGPUWithoutTakingIt(t *testing.T) {
	t.Parallel()
	objects := render(t, chart, "dra: {enabled: true}")
	pod, exporter := objects.pod(t)
	template, claim := only(t, objects["ResourceClaimTemplate"]), only(t, pod.Claims)
	equal(t, "the pod's template", claim.Template, template.Metadata.Name)
	equal(t, "the container's claim", only(t, exporter.Resources.Claims).Name, claim.Name)
	equal(t, "request", only(t, template.Spec.Claim.Devices.Requests).Exactly, deviceRequest{"gpu.nvidia.com", "All", true})
	equal(t, "runtime class", pod.RuntimeClassName, "")
}

func TestChartServiceStaysOnTheNode(t *testing.T) {
	t.Parallel()
	objects := render(t, chart, "localService: {enabled: true}")
	service := only(t, objects["Service"]).Spec
	equal(t, "traffic policy", service.TrafficPolicy, "Local")
	equal(t, "selector", service.Selector.Labels, only(t, objects["DaemonSet"]).Spec.Selector.MatchLabels)
}
