package fleet

import (
	"cmp"
	"slices"
)

const (
	// hotCelsius is how much hotter than expected a GPU must run to get the hint.
	// Half of Longhorn's V100s are within 5 °C of their median.
	hotCelsius = 15
	// roomCelsius is the assumed temperature of the cooling air or water.
	roomCelsius = 25
	// similarPower is the share of a GPU's power that its peers must draw at least.
	similarPower = 0.9
)

// markHot finds GPUs that run hot for the power they draw. Bad cooling shows in
// this way before the GPU throttles.
//
// A GPU's rise over the room's temperature grows with its power. The room is
// only assumed, so two rules keep a wrong assumption from raising the hint: the
// peers draw about as much power or more, and the GPU must be hotter than they are.
func markHot(judged []*GPU, rules Rules) {
	celsius := func(g *GPU) *float64 { return g.usage.meanCelsius() }
	gpus := filter(judged, func(g *GPU) bool { return g.Watts != nil && *g.Watts > 0 && celsius(g) != nil })
	slices.SortFunc(gpus, func(a, b *GPU) int { return cmp.Compare(*b.Watts, *a.Watts) })

	// The peers only grow in number as the power falls. Both lists stay sorted.
	var peerWatts, peerCelsius []float64
	for _, g := range gpus {
		for len(peerWatts) < len(gpus) && *gpus[len(peerWatts)].Watts >= similarPower**g.Watts {
			peer := gpus[len(peerWatts)]
			at, _ := slices.BinarySearch(peerCelsius, *celsius(peer))
			peerCelsius = slices.Insert(peerCelsius, at, *celsius(peer))
			peerWatts = append(peerWatts, *peer.Watts)
		}
		typical := quantile(peerCelsius, 0.5)
		expected := roomCelsius + (typical-roomCelsius)**g.Watts/quantile(peerWatts, 0.5)
		if excess := *celsius(g) - expected; len(peerWatts) >= rules.MinPeers && *celsius(g) > typical && excess >= hotCelsius {
			g.HotForPower = new(round(excess, unitPlaces))
		}
	}
}
