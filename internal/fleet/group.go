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
	names := map[string]bool{}
	for _, g := range r.gpus() {
		for name := range g.Labels {
			names[string(name)] = true
		}
	}
	if !names[label] {
		return fmt.Errorf("no GPU has the label %q; they have %s", label, strings.Join(slices.Sorted(maps.Keys(names)), ", "))
	}

	r.By = label
	for _, m := range r.Models {
		members := map[string][]*GPU{}
		for _, g := range m.GPUs {
			g.Group = string(g.Labels[model.LabelName(label)])
			if label == "instance" {
				g.Group = qualified(g.Cluster, g.Group)
			}
			members[g.Group] = append(members[g.Group], g)
		}
		for _, value := range slices.Sorted(maps.Keys(members)) {
			gpus := members[value]
			m.Groups = append(m.Groups, &Group{
				Value: value, Summary: summarize(gpus),
				Score:   medianOf(gpus, ratioPlaces, func(g *GPU) *float64 { return g.Score }),
				Celsius: medianOf(gpus, unitPlaces, func(g *GPU) *float64 { return g.Celsius }),
				Watts:   medianOf(gpus, unitPlaces, func(g *GPU) *float64 { return g.Watts }),
			})
		}
		slices.SortStableFunc(m.Groups, func(a, b *Group) int { return slowestFirst(a.Score, b.Score) })
	}
	r.sumAccounts()
	return nil
}

func (r *Report) gpus() []*GPU {
	var all []*GPU
	for _, m := range r.Models {
		all = append(all, m.GPUs...)
	}
	return all
}
