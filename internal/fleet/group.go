package fleet

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/prometheus/common/model"
)

// GroupBy sums up each model by the values of a label, slowest first. The peers
// do not change, because a hot rack looks fine if it is compared only with itself.
func (r *Report) GroupBy(label string) error {
	if len(r.Jobs) > 0 && slices.Contains(jobLabels(), label) {
		r.By = label // the survey has already separated the jobs by it
		return nil
	}
	if known := r.labelNames(); !slices.Contains(known, label) {
		return fmt.Errorf("no GPU has the label %q; they have %s", label, strings.Join(known, ", "))
	}
	r.By = label
	for _, gpu := range r.allGPUs() {
		gpu.Group = string(gpu.Labels[model.LabelName(label)])
		if label == "instance" {
			gpu.Group = qualified(gpu.Cluster, gpu.Group)
		}
	}
	for _, m := range r.Models {
		m.Groups = groupsOf(m.GPUs)
	}
	r.Accounts = groupAccounts(r.allGPUs(), r.Price)
	return nil
}

// labelNames returns the labels that any GPU has, in order.
func (r *Report) labelNames() []string {
	names := map[string]bool{}
	for _, gpu := range r.allGPUs() {
		for name := range gpu.Labels {
			names[string(name)] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

// groupsOf sums up the GPUs of one model by GPU.Group, the slowest group first.
func groupsOf(gpus []*GPU) []*Group {
	members := map[string][]*GPU{}
	for _, gpu := range gpus {
		members[gpu.Group] = append(members[gpu.Group], gpu)
	}
	var groups []*Group
	for _, value := range slices.Sorted(maps.Keys(members)) {
		groups = append(groups, &Group{
			Value:   value,
			Summary: summarize(members[value]),
			Score:   medianOf(members[value], ratioPlaces, func(g *GPU) *float64 { return g.Score }),
			Celsius: medianOf(members[value], unitPlaces, func(g *GPU) *float64 { return g.Celsius }),
			Watts:   medianOf(members[value], unitPlaces, func(g *GPU) *float64 { return g.Watts }),
		})
	}
	slices.SortStableFunc(groups, func(a, b *Group) int { return highestFirst(a.Score, b.Score) })
	return groups
}

func (r *Report) allGPUs() []*GPU {
	var all []*GPU
	for _, m := range r.Models {
		all = append(all, m.GPUs...)
	}
	return all
}
