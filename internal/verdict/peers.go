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
	var clocks, fairClocks []float64
	for _, other := range h.like() {
		mayCompare := h.options.MayCompare(other) && h.options.MayCompare(h.gpu)
		if peer := FiguresOf(other); mayCompare && worksAsHard(peer, h.figures) {
			lag.Peers = append(lag.Peers, other.Index)
			clocks = append(clocks, peer.MeanClock())
			fairClocks = append(fairClocks, clockAtWork(peer))
		}
	}
	if len(clocks) == 0 {
		return Lag{}
	}
	if h.clockWithoutFaults() > (1-LeastLag)*lowerMedian(fairClocks) {
		return Lag{}
	}
	lag.PeerMHz = lowerMedian(clocks)
	return lag
}

// lowerMedian takes the lower of two in the middle, so that one fast GPU does not make all the others slow.
func lowerMedian(values []float64) float64 {
	return slices.Sorted(slices.Values(values))[(len(values)-1)/2]
}

// isMostlyCapped tells that the GPU's work reaches its power limit, even if it also waits for others.
func isMostlyCapped(f Figures) bool {
	const most = 0.5
	return f.BusyShareOf(aggregate.PowerCap) >= most && f.ReachesLimit()
}

// clockAtWork leaves out the time in which a GPU that works at its power limit spins at a higher clock.
func clockAtWork(f Figures) float64 {
	totals := &f.Span.Totals
	capped := totals.ClockKnown[aggregate.PowerCap].Seconds()
	if !isMostlyCapped(f) || capped == 0 || f.State.ReferenceMHz == 0 {
		return f.MeanClock()
	}
	return min(f.MeanClock(), f.State.ReferenceMHz*(1-totals.ClockLost[aggregate.PowerCap]/capped))
}

// clockWithoutFaults gives back what the causes took that have a condition or a remark of their own.
func (h *hearing) clockWithoutFaults() float64 {
	mhz := h.figures.MeanClock()
	for _, cause := range []aggregate.Cause{aggregate.Thermal, aggregate.PowerBrake, aggregate.HWSlowdown, aggregate.SyncBoost, aggregate.Setting} {
		mhz += h.gpu.ReferenceMHz * h.figures.LostTo(cause)
	}
	return mhz
}

// worksAsHard tells that a peer's higher clock cannot come from lighter work: it was as busy,
// and it was at its power limit too, or drew about as much power.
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
	if isMostlyCapped(own) && isMostlyCapped(peer) {
		return true
	}
	ownWatts, knowsPower := own.Span.Totals.Power.Mean()
	peerWatts, _ := peer.Span.Totals.Power.Mean()
	// A GPU that draws far less than its peer has lighter work, which may not need the full clock.
	return knowsPower && peerWatts >= leastPower*ownWatts && ownWatts >= leastPower*peerWatts
}
