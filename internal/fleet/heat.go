package fleet

import "slices"

const (
	// hotCelsius is how much hotter than expected a GPU must run to get the hint.
	// In the Longhorn cluster's published data, half of the V100s are within 5 °C of their median.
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
func markHot(judged []*GPU, options Options) {
	gpus := filter(judged, func(g *GPU) bool { return g.Watts != nil && *g.Watts > 0 && g.usage.meanCelsius() != nil })
	slices.SortFunc(gpus, func(a, b *GPU) int { return highestFirst(a.Watts, b.Watts) })

	// As the power falls, more GPUs become peers and none stops being one. Both lists stay sorted.
	var peerWatts, peerCelsius []float64
	notYetPeers := gpus
	for _, gpu := range gpus {
		watts := *gpu.Watts
		celsius := *gpu.usage.meanCelsius()
		for len(notYetPeers) > 0 && *notYetPeers[0].Watts >= similarPower*watts {
			peer := notYetPeers[0]
			notYetPeers = notYetPeers[1:]
			peerWatts = append(peerWatts, *peer.Watts)
			peerCelsius = insertSorted(peerCelsius, *peer.usage.meanCelsius())
		}
		typicalCelsius := quantile(peerCelsius, 0.5)
		if len(peerWatts) < options.MinPeers || celsius <= typicalCelsius {
			continue
		}
		expectedRise := (typicalCelsius - roomCelsius) * watts / quantile(peerWatts, 0.5)
		if excess := celsius - (roomCelsius + expectedRise); excess >= hotCelsius {
			gpu.HotForPower = new(round(excess, unitPlaces))
		}
	}
}

func insertSorted(sorted []float64, value float64) []float64 {
	at, _ := slices.BinarySearch(sorted, value)
	return slices.Insert(sorted, at, value)
}
