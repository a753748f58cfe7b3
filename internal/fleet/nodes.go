package fleet

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/prometheus/common/model"
)

func (r Request) nodeOf(labels model.Metric) string {
	return qualified(string(labels[r.clusterLabel()]), string(labels["instance"]))
}

// nodeSelector keeps the matchers that a series of a whole node can answer.
func (r Request) nodeSelector() Selector {
	_, ofNode := r.Selector.withoutInfo().split("gpu", "uuid")
	return ofNode
}

// nodesWhere returns the nodes for which an expression has a value at the end of the range.
func (c *Client) nodesWhere(ctx context.Context, request Request, expression string) ([]string, error) {
	answer, err := c.vector(ctx, fmt.Sprintf("count by (%s, instance) (%s)", request.clusterLabel(), expression), request.End)
	var nodes []string
	for _, sample := range answer {
		nodes = append(nodes, request.nodeOf(sample.Metric))
	}
	slices.Sort(nodes)
	return nodes, err
}

// nodesAtZero returns the nodes on which a metric is 0 for every target.
func (c *Client) nodesAtZero(ctx context.Context, request Request, metric string, selector Selector) ([]string, error) {
	return c.nodesWhere(ctx, request, fmt.Sprintf("max by (%s, instance) (%s%s) == 0", request.clusterLabel(), metric, selector))
}

// nodesWithoutDriver finds nodes that may have no GPU series at all, and would otherwise be missed.
func (c *Client) nodesWithoutDriver(ctx context.Context, request Request) ([]string, error) {
	return c.nodesAtZero(ctx, request, "gpupulse_driver_up", request.nodeSelector())
}

// silentNodes finds the exporter's targets that cannot be scraped, and of which no GPU is known.
func (c *Client) silentNodes(ctx context.Context, request Request, gpus roster) ([]string, error) {
	selector := request.nodeSelector()
	if len(selector) < len(request.Selector) {
		return nil, nil // the selector names GPUs, and nothing tells whether a silent node has any of them
	}
	scrapeJobs := map[string]bool{}
	hasKnownGPU := map[string]bool{}
	for _, gpu := range gpus {
		scrapeJobs[gpu.usage.label("job")] = true
		hasKnownGPU[request.nodeOf(model.Metric(gpu.usage.Labels))] = true
	}
	selector = selector.and("job", "=~", literalPattern(slices.Sorted(maps.Keys(scrapeJobs))))
	nodes, err := c.nodesAtZero(ctx, request, "up", selector)
	return slices.DeleteFunc(nodes, func(node string) bool { return hasKnownGPU[node] }), err
}
