package diagnosis

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// comparison says who had more than the GPU had in the incident: the GPU itself,
// or another of its model in the node. It is empty if none had.
func (e *evidence) comparison(which ...gauge) string {
	hadMore := func(s *store.State) bool {
		return slices.ContainsFunc(which, func(g gauge) bool {
			return e.incident.gauges[g].Valid && watchOf(s).habits.ever[g].Max > e.incident.gauges[g].Min
		})
	}
	if hadMore(e.State) {
		return " It has had more at other times."
	}
	for i := range e.node.GPUs {
		if other := &e.node.GPUs[i]; other.Model == e.State.Model && hadMore(other) {
			return fmt.Sprintf(" GPU %d, of the same model, has more.", other.Index)
		}
	}
	return ""
}

func pcieRules() []rule {
	return []rule{stateRule(gpu.PCIeWidth, sustained(), func(s *stretch) (holds, known bool) {
		return s.gauges.below(lanes, maxLanes, 1) || s.gauges.below(generation, maxGeneration, 1),
			!s.integrated && (s.gauges[lanes].Valid || s.gauges[generation].Valid) && s.readUnderLoad(gpu.PCIeWidth)
	}, (*evidence).pcieDegraded)}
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

	comparison := e.comparison(which...)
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
	return []rule{stateRule(gpu.NVLinks, 0, func(s *stretch) (holds, known bool) {
		return s.gauges[linksDown].Max > 0, s.gauges[migEnabled].Max == 0
	}, (*evidence).nvlinkDown)}
}

func (e *evidence) nvlinkDown() *outcome {
	// The links can be read a moment before the mode that has switched them off.
	if mig, _ := e.State.Value(gpu.MIGEnabled); mig > 0 {
		return nil
	}
	up, down := e.incident.gauges[linksUp].Min, e.incident.gauges[linksDown].Max
	comparison := e.comparison(linksUp)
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
