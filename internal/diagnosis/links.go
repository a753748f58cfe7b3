package diagnosis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// comparison says who had more than the GPU had in the incident: the GPU itself, or another of its model
// in the node, if the peers are a fair measure. It is empty if none had.
func (e *evidence) comparison(byPeers bool, which ...gauge) string {
	hadMore := func(s *store.State) bool {
		return slices.ContainsFunc(which, func(g gauge) bool {
			return e.incident.gauges[g].Valid && watchOf(s).habits.ever[g].Max > e.incident.gauges[g].Min
		})
	}
	if e.incident.regressed || hadMore(e.State) {
		return " It has had more at other times."
	}
	for _, other := range e.like() {
		if byPeers && !e.watch.repaired && hadMore(other) {
			return fmt.Sprintf(" GPU %d, of the same model, has more.", other.Index)
		}
	}
	return ""
}

// like returns the node's other GPUs of the same model.
func (e *evidence) like() (others []*store.State) {
	for i := range e.node.GPUs {
		if other := &e.node.GPUs[i]; other != e.State && other.Model == e.State.Model {
			others = append(others, other)
		}
	}
	return others
}

// linkRule notes when the GPU has less than it once had. A repair forgets what it had, but not that.
func linkRule(r rule, which ...gauge) rule {
	observe := r.observe
	r.observe = func(s *stretch) sign {
		found := observe(s)
		found.regressed = slices.ContainsFunc(which, func(g gauge) bool { return s.gauges[g].Valid && s.gauges[g].Max < s.ever[g].Max })
		return found
	}
	return r
}

func pcieRules() []rule {
	return []rule{linkRule(stateRule(gpu.PCIeWidth, sustained(), func(s *stretch) (holds, known bool) {
		return s.gauges.below(lanes, maxLanes, 1) || s.gauges.below(generation, maxGeneration, 1),
			!s.integrated && (s.gauges[lanes].Valid || s.gauges[generation].Valid) && s.readUnderLoad(gpu.PCIeWidth)
	}, (*evidence).pcieDegraded), lanes, generation)}
}

func (e *evidence) pcieDegraded() *outcome {
	g := &e.incident.gauges
	var short []string
	var which []gauge
	if g[lanes].Valid && g[lanes].Min < g[maxLanes].Max {
		short, which = append(short, fmt.Sprintf("x%.0f of x%.0f", g[lanes].Min, g[maxLanes].Max)), append(which, lanes)
	}
	if g[generation].Valid && g[generation].Min < g[maxGeneration].Max {
		short, which = append(short, fmt.Sprintf("generation %.0f of %.0f", g[generation].Min, g[maxGeneration].Max)), append(which, generation)
	}

	comparison := e.comparison(true, which...)
	found := &outcome{notice: comparison == "" || !isDataCentre(e.State.Model), Finding: Finding{
		"The PCIe link was " + strings.Join(short, " and ") + " for " + words.Duration(e.Span.Totals.Observed) + " under load, which slows copies from the host." + comparison,
		"Have the slot and riser checked.",
	}}
	if found.notice {
		found.Advice = "Some slots are narrow or slow by design. If this one is not, have the slot and riser checked."
	}
	return found
}

// nvlinkRules needs no load: unlike PCIe, NVLinks stay up at idle. MIG mode switches them off.
func nvlinkRules() []rule {
	return []rule{linkRule(stateRule(gpu.NVLinks, 0, func(s *stretch) (holds, known bool) {
		return s.gauges[linksDown].Max > 0, s.gauges[migEnabled].Max == 0
	}, (*evidence).nvlinkDown), linksUp)}
}

// underMIG tells that some GPU had MIG on throughout the incident. That takes down its links, and so the far end of each.
func (e *evidence) underMIG() bool {
	// The links and the mode are not read at the same moment, and links take time to train.
	const slack = 30
	return slices.ContainsFunc(e.node.GPUs, func(s store.State) bool {
		on := watchOf(&s).habits.migTime
		return on.Valid && on.Min-slack <= e.Span.Start.Seconds() && on.Max+slack >= e.Span.End.Seconds()
	})
}

// evenlyLinked tells that most of the other GPUs have had all their links up. In a part of a mesh, none has, and their numbers differ.
func (e *evidence) evenlyLinked() bool {
	others := e.like()
	incomplete := slices.DeleteFunc(slices.Clone(others), func(s *store.State) bool { return watchOf(s).habits.ever[linksDown].Min == 0 })
	return 2*len(incomplete) <= len(others) || takesBridges(e.State.Model)
}

func (e *evidence) nvlinkDown() *outcome {
	if e.underMIG() {
		return nil
	}
	up, down := e.incident.gauges[linksUp].Min, e.incident.gauges[linksDown].Max
	comparison := e.comparison(up == 0 || e.evenlyLinked(), linksUp)
	if comparison == "" && up == 0 && e.incident.gauges[fabricState].Max > 0 && len(e.node.GPUs) > 1 && !e.watch.repaired {
		comparison = " It belongs to an NVLink fabric."
	}
	unbridged := takesBridges(e.State.Model) && e.watch.habits.ever[linksUp].Max == 0
	found := &outcome{notice: comparison == "" || unbridged || !isDataCentre(e.State.Model), Finding: Finding{
		fmt.Sprintf("%.0f of its %.0f NVLinks were down for %s.", down, up+down, words.Duration(e.Span.Totals.Observed)) + comparison,
		"Look at nvidia-smi nvlink -s, the Fabric Manager's log and dmesg.",
	}}
	if found.notice {
		found.Advice = "That is normal where no bridge or switch is fitted. Otherwise, look at nvidia-smi nvlink -s and the Fabric Manager's log."
	}
	return found
}
