package diagnosis

import (
	"fmt"
	"strings"

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// comparison says who had more of a quantity than the GPU had in a period: the
// GPU itself, or another of its model in the node. It is empty if none had.
func (e *evidence) comparison(p *store.Period, quantities ...store.Quantity) string {
	hadMore := func(s *store.State) bool {
		for _, q := range quantities {
			if p.Ranges[q].Valid && s.WholeRun.In(store.Always).Ranges[q].Max > p.Ranges[q].Min {
				return true
			}
		}
		return false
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

func (e *evidence) pcieDegraded() *outcome {
	p := e.Span.In(store.PCIeShort)
	if !e.lasted(p) || isIntegrated(e.State.Model) {
		return nil
	}
	var short []string
	var quantities []store.Quantity
	if lanes, most := p.Ranges[store.Lanes], p.Ranges[store.MaxLanes].Max; lanes.Valid && lanes.Min < most {
		short, quantities = append(short, fmt.Sprintf("x%.0f of x%.0f", lanes.Min, most)), append(quantities, store.Lanes)
	}
	if generation, most := p.Ranges[store.Generation], p.Ranges[store.MaxGeneration].Max; generation.Valid && generation.Min < most {
		short, quantities = append(short, fmt.Sprintf("generation %.0f of %.0f", generation.Min, most)), append(quantities, store.Generation)
	}

	comparison := e.comparison(p, quantities...)
	found := &outcome{since: began(p), notice: comparison == "" || !isDataCentre(e.State.Model), Finding: Finding{
		"The PCIe link was " + strings.Join(short, " and ") + " for " + words.Duration(p.Time) + " under load, which slows copies from the host." + comparison,
		"Have the slot and riser checked.",
	}}
	if found.notice {
		found.Advice = "Some slots are narrow or slow by design. If this one is not, have the slot and riser checked."
	}
	return found
}

// nvlinkDown needs no load: unlike PCIe, NVLinks stay up at idle.
func (e *evidence) nvlinkDown() *outcome {
	p := e.Span.In(store.NVLinksDown)
	// MIG mode switches the links off.
	if mig, _ := e.State.Value(gpu.MIGEnabled); p.Time == 0 || mig > 0 {
		return nil
	}
	up, down := p.Ranges[store.LinksUp].Min, p.Ranges[store.LinksDown].Max
	comparison := e.comparison(p, store.LinksUp)
	unbridged := takesBridges(e.State.Model) && e.State.WholeRun.In(store.Always).Ranges[store.LinksUp].Max == 0
	found := &outcome{since: began(p), notice: comparison == "" || unbridged || !isDataCentre(e.State.Model), Finding: Finding{
		fmt.Sprintf("%.0f of its %.0f NVLinks were down for %s.", down, up+down, words.Duration(p.Time)) + comparison,
		"Look at nvidia-smi nvlink -s, the Fabric Manager's log and dmesg.",
	}}
	if found.notice {
		found.Advice = "That is normal where no bridge or switch is fitted. Otherwise, look at nvidia-smi nvlink -s and the Fabric Manager's log."
	}
	return found
}
