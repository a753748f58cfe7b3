package verdict

import (
	"slices"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/history"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// Comparison shows that what a GPU had is less than it should have. At most one of its fields is set.
type Comparison struct {
	// WithItself tells that the GPU has had more at other times.
	WithItself bool
	// Peer is a GPU of the same model that has more. PeerMHz is its clock, where clocks are compared.
	Peer    *store.GPUSnapshot
	PeerMHz float64
	// WithFabric tells that the GPU belongs to an NVLink fabric, and so should have links.
	WithFabric bool
}

// compare settles an incident that is a fault only by comparison. It reports false if the incident is nothing.
func (h *hearing) compare(incident *Incident) bool {
	if incident.Symptom == diagnosis.ShortNVLinks && h.wasUnderMIG(incident.Incident) {
		return false
	}
	severity := incident.ownSeverity
	isOne := h.compareNow(incident)
	// What was counted as a problem stays one, although the other GPUs may have changed.
	if problem := incident.Problem; problem != nil {
		incident.ownSeverity = severity
		if problem.PeerMHz > 0 {
			// Only the index and the clock of that peer are remembered.
			peer := &store.GPUSnapshot{Identity: gpu.Identity{Index: problem.PeerIndex}}
			incident.Comparison = Comparison{Peer: peer, PeerMHz: problem.PeerMHz}
		}
		return true
	}
	return isOne
}

func (h *hearing) compareNow(incident *Incident) bool {
	switch incident.Symptom {
	case diagnosis.DeepCap:
		incident.Comparison = h.fasterPeer(incident.Incident)
		return incident.Comparison.Peer != nil
	case diagnosis.ShortPCIe:
		incident.Comparison = h.comparePCIe(incident.Incident)
	case diagnosis.ShortNVLinks:
		incident.Comparison = h.compareNVLinks(incident.Incident)
		if h.gpu.Card.Model.TakesBridges && h.gpu.Record.Links.Best.NVLinks == 0 {
			incident.ownSeverity = diagnosis.Notice
		}
	default:
		return true
	}
	// Some slots are narrow by design, and some cards have no bridge.
	if incident.Comparison == (Comparison{}) || !h.gpu.Card.Model.DataCentre {
		incident.ownSeverity = diagnosis.Notice
	}
	return true
}

// like returns the node's other GPUs of the same model.
func (h *hearing) like() (others []*store.GPUSnapshot) {
	for n := range h.node.GPUs {
		if other := &h.node.GPUs[n]; other != h.gpu && other.Model == h.gpu.Model {
			others = append(others, other)
		}
	}
	return others
}

// whoHadMore looks at the GPU itself, and then at those peers that are a fair measure.
func (h *hearing) whoHadMore(incident *history.Incident, peers []*store.GPUSnapshot, isMore func(history.Best) bool) Comparison {
	links := &h.gpu.Record.Links
	if incident.Regressed || isMore(links.Best) {
		return Comparison{WithItself: true}
	}
	for _, peer := range peers {
		if !links.Repaired && isMore(peer.Record.Links.Best) {
			return Comparison{Peer: peer}
		}
	}
	return Comparison{}
}

func (h *hearing) comparePCIe(incident *history.Incident) Comparison {
	isShortOf := func(best float64, gauge, most diagnosis.Gauge) bool {
		had := incident.Gauge(gauge)
		return had.Valid && had.Min < incident.Gauge(most).Max && had.Min < best
	}
	return h.whoHadMore(incident, h.like(), func(best history.Best) bool {
		return isShortOf(best.PCIeWidth, diagnosis.Lanes, diagnosis.MaxLanes) ||
			isShortOf(best.PCIeGeneration, diagnosis.Generation, diagnosis.MaxGeneration)
	})
}

func (h *hearing) compareNVLinks(incident *history.Incident) Comparison {
	up := incident.Gauge(diagnosis.LinksUp).Min
	peers := h.like()
	if up > 0 && !h.isEvenlyLinked() {
		peers = nil
	}
	found := h.whoHadMore(incident, peers, func(best history.Best) bool { return best.NVLinks > up })
	inFabric := incident.Gauge(diagnosis.FabricState).Max > 0 && len(h.node.GPUs) > 1
	if found == (Comparison{}) && up == 0 && inFabric && !h.gpu.Record.Links.Repaired {
		found.WithFabric = true
	}
	return found
}

// isEvenlyLinked tells that most of the other GPUs have had all their links up.
// In a part of a mesh none has, and their numbers differ.
func (h *hearing) isEvenlyLinked() bool {
	others := h.like()
	complete := 0
	for _, other := range others {
		if other.Record.Links.WasComplete {
			complete++
		}
	}
	return 2*complete >= len(others) || h.gpu.Card.Model.TakesBridges
}

// wasUnderMIG tells that some GPU had MIG on throughout the incident. That takes down its links, and so the far end of each.
func (h *hearing) wasUnderMIG(incident *history.Incident) bool {
	// The links and the mode are not read at the same moment, and links take time to train.
	const slackSeconds = 30
	for n := range h.node.GPUs {
		on := h.node.GPUs[n].Record.Links.UnderMIG
		if on.Valid && on.Min-slackSeconds <= incident.Start.Seconds() && on.Max+slackSeconds >= incident.End.Seconds() {
			return true
		}
	}
	return false
}

// fasterPeer finds a GPU that worked as hard as one at its power limit, and at about twice its clock.
func (h *hearing) fasterPeer(incident *history.Incident) Comparison {
	// A GPU that is not capped may have easier work, so it must be further ahead.
	const ofCapped, ofFree, samePower = 0.6, 0.45, 0.75
	mhz, _ := incident.Clock.Mean()
	watts, _ := incident.Power.Mean()
	for _, other := range h.like() {
		if !h.options.MayCompare(other) || !h.options.MayCompare(h.gpu) {
			continue
		}
		peer := FiguresOf(other)
		peerWatts, _ := other.Span.Totals.Power.Mean()
		worksAsHard := peer.Loaded() && peer.WorksAtLeast(criteria.Get().FullUtilization) && peerWatts >= samePower*watts
		share := ofFree
		if peer.Capped() {
			share = ofCapped
		}
		if peerMHz := clockDuring(other, incident); worksAsHard && mhz <= share*peerMHz {
			return Comparison{Peer: other, PeerMHz: peerMHz}
		}
	}
	return Comparison{}
}

// clockDuring is the GPU's mean clock, unless a slowdown of its own tells more exactly what it did at that time.
func clockDuring(state *store.GPUSnapshot, when *history.Incident) float64 {
	clocks := []float64{FiguresOf(state).MeanClock()}
	for _, its := range state.Record.Incidents() {
		mhz, known := its.Clock.Mean()
		if known && its.Rule().Kind == diagnosis.Slowdown && its.Start < when.End && its.End > when.Start {
			clocks = append(clocks, mhz)
		}
	}
	return slices.Min(clocks)
}
