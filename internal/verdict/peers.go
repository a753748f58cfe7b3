package verdict

import (
	"math"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
)

// LeastLag is the share of its peers' clock that a GPU must lack to be slower than they are.
const LeastLag = 0.1

// Lag is the evidence for the condition slower_than_peers. It is zero for a GPU that keeps up.
type Lag struct {
	// MHz is the GPU's mean busy clock, and PeerMHz the median of its peers'.
	MHz, PeerMHz float64
	// Peers has the indexes of the GPUs that it was compared with.
	Peers []int
}

// lag compares the GPU's clock with that of the GPUs that worked as hard.
func (h *hearing) lag() Lag {
	lag := Lag{MHz: h.figures.MeanClock()}
	var clocks []float64
	for _, other := range h.like() {
		mayCompare := h.options.Peers == nil || h.options.Peers(other) && h.options.Peers(h.gpu)
		if peer := FiguresOf(other); mayCompare && worksAsHard(peer, h.figures) {
			lag.Peers = append(lag.Peers, other.Index)
			clocks = append(clocks, peer.MeanClock())
		}
	}
	if len(clocks) == 0 {
		return Lag{}
	}
	// Of two in the middle the lower counts, so that one fast GPU does not make all the others slow.
	slices.Sort(clocks)
	lag.PeerMHz = clocks[(len(clocks)-1)/2]
	if h.clockWithoutFaults() > (1-LeastLag)*lag.PeerMHz {
		return Lag{}
	}
	return lag
}

// clockWithoutFaults gives back what the causes took that have a condition or a remark of their own.
func (h *hearing) clockWithoutFaults() float64 {
	mhz := h.figures.MeanClock()
	for _, cause := range []aggregate.Cause{aggregate.Thermal, aggregate.PowerBrake, aggregate.HWSlowdown, aggregate.SyncBoost, aggregate.Setting} {
		mhz += h.gpu.ReferenceMHz * h.figures.LostTo(cause)
	}
	return mhz
}

// worksAsHard tells that a peer's higher clock cannot come from lighter work: it was as busy, and drew about as much power.
func worksAsHard(peer, own Figures) bool {
	const (
		leastBusy        = 15 * time.Second
		leastUtilization = 50
		utilizationSlack = 10
		leastPower       = 0.9
	)
	if min(own.Span.Totals.BusySMClock.Over, peer.Span.Totals.BusySMClock.Over) < leastBusy {
		return false
	}
	ownLoad, _ := own.Span.Totals.Utilization.Mean()
	peerLoad, _ := peer.Span.Totals.Utilization.Mean()
	if ownLoad < leastUtilization || math.Abs(ownLoad-peerLoad) > utilizationSlack {
		return false
	}
	ownWatts, knowsPower := own.Span.Totals.Power.Mean()
	peerWatts, _ := peer.Span.Totals.Power.Mean()
	// A GPU that draws far less than its peer has lighter work, which may not need the full clock.
	return knowsPower && peerWatts >= leastPower*ownWatts && ownWatts >= leastPower*peerWatts
}
