package report

import (
	"fmt"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// peers returns the other GPUs of the same model that had load.
func (t *Teller) peers() (peers []*store.GPUSnapshot) {
	for n := range t.node.GPUs {
		other := &t.node.GPUs[n]
		if other != t.gpu && other.Model == t.gpu.Model && verdict.FiguresOf(other).Loaded() {
			peers = append(peers, other)
		}
	}
	return peers
}

func (t *Teller) slowerThanPeers() Finding {
	if measured := t.slowerInBurn(); measured.Seen != "" {
		return measured
	}
	lag := t.result.Lag
	return Finding{
		Seen: fmt.Sprintf("Its clock averaged %.0f MHz, against %.0f MHz on %s, under a load that was as heavy.",
			lag.MHz, lag.PeerMHz, indexNames(lag.Peers)),
		Advice: "A job that uses them all runs at this GPU's pace. If they had the same work, have its cooling checked, or ask for another GPU.",
	}
}

// isCappedDeeply tells that the power limit took more of the clock than the heaviest usual work loses.
func (t *Teller) isCappedDeeply() bool {
	const mostOfUsualWork = 0.5
	return t.figures.LostTo(aggregate.PowerCap) > mostOfUsualWork
}

// isCappedNormally tells that the loss to the power limit is of a usual size, and that the GPU is not alone with it.
func (t *Teller) isCappedNormally() bool {
	if t.isCappedDeeply() || t.result.Has(diagnosis.SlowerThanPeers) {
		return false
	}
	const smallLoss = 0.02
	own := t.figures.LostTo(aggregate.PowerCap)
	slack := min(max(own/2, smallLoss), verdict.LeastLag)
	peers := t.peers()
	return len(peers) == 0 || slices.ContainsFunc(peers, func(state *store.GPUSnapshot) bool {
		peer := verdict.FiguresOf(state)
		return peer.BusyShareOf(aggregate.PowerCap) > 0 && own-peer.LostTo(aggregate.PowerCap) < slack
	})
}

// spin tells of GPUs that stayed fully utilised, but drew less power, from when another began to wait for work.
type spin struct {
	indexes       []int
	before, after aggregate.Integral
}

// spinning finds the GPUs that seem to wait for this one in a kernel, as the ranks of a synchronous job do.
func (t *Teller) spinning() (found spin) {
	const (
		mostPower = 0.9
		// Less than this does not show what a GPU usually draws.
		leastBefore = 20 * time.Second
	)
	wait, waited := t.worstIncident(diagnosis.Starving)
	if !waited {
		return found
	}
	peers := t.peers()
	for _, peer := range peers {
		before := meansBetween(peer.Timeline, wait.Start-(wait.End-wait.Start), wait.Start)
		during := meansBetween(peer.Timeline, wait.Start, wait.End)
		wattsBefore, _ := before.power.Mean()
		watts, knowsPower := during.power.Mean()
		drewLess := knowsPower && before.power.Over >= leastBefore && watts <= mostPower*wattsBefore
		if drewLess && before.isFullyUtilized() && during.isFullyUtilized() {
			found.indexes = append(found.indexes, peer.Index)
			found.before.Merge(before.power)
			found.after.Merge(during.power)
		}
	}
	// One GPU of many can change for reasons of its own.
	if 2*len(found.indexes) < len(peers) {
		return spin{}
	}
	return found
}

func (t *Teller) worstIncident(name diagnosis.Name) (verdict.Incident, bool) {
	for _, incident := range t.result.Incidents {
		if incident.Condition == name {
			return incident, true
		}
	}
	return verdict.Incident{}, false
}

// besidePeers adds to a finding on a GPU that waited for work what the other GPUs did meanwhile.
func (t *Teller) besidePeers(f Finding) Finding {
	if spin := t.spinning(); len(spin.indexes) > 0 {
		before, _ := spin.before.Mean()
		after, _ := spin.after.Mean()
		f.Seen += fmt.Sprintf(" Meanwhile %s stayed fully utilised, but fell from %.0f to %.0f W, as a GPU does that spins while it waits for another.",
			indexNames(spin.indexes), before, after)
		f.Advice = "Look at the input of this rank: its data loader, its CPUs and its storage."
		return f
	}
	var busy []int
	peers := t.peers()
	for _, peer := range peers {
		if utilization, _ := peer.Span.Totals.Utilization.Mean(); utilization >= 100*criteria.Get().FullUtilization {
			busy = append(busy, peer.Index)
		}
	}
	if len(busy) > 0 && len(busy) == len(peers) {
		f.Seen += " " + indexNames(busy) + " stayed fully utilised."
		f.Advice += " If one job uses them all, the others may spin while they wait for this one."
	}
	return f
}

// means has what a GPU, or several, did in a stretch of time.
type means struct{ clock, utilization, power aggregate.Integral }

// meansBetween adds up the points that lie wholly between two times.
func meansBetween(timeline []aggregate.Point, from, until time.Duration) (sum means) {
	for n := range timeline {
		if point := &timeline[n]; point.Start >= from && point.Start+point.Width <= until {
			sum.add(means{clock: point.MeanBusyClock, utilization: point.Utilization, power: point.MeanPower})
		}
	}
	return sum
}

func (m *means) add(other means) {
	m.clock.Merge(other.clock)
	m.utilization.Merge(other.utilization)
	m.power.Merge(other.power)
}

func (m *means) isFullyUtilized() bool {
	utilization, _ := m.utilization.Mean()
	return utilization >= 100*criteria.Get().FullUtilization
}

// starvation takes the span's figures from its account, so that the sentence and the bar agree.
func (t *Teller) starvation(i *verdict.Incident, ofSpan bool) Finding {
	f := Finding{
		Seen:   "A job held it, and it waited for work for " + words.Seconds(i.Lost) + ".",
		Advice: "In training, look at data loading, CPUs and storage. In inference this is spare capacity.",
	}
	// A game with a frame cap has the same readings as a job that waits for its data.
	if model := t.gpu.Card.Model; t.gpu.Model != "" && !model.DataCentre {
		f.Advice = "In a game with a frame cap, or in inference, this is spare capacity. In training, look at data loading, CPUs and storage."
	}
	if !ofSpan {
		return f
	}
	account := &t.figures.Span.Account
	f.Seen = "Kernels ran for " + words.Seconds(kernelSeconds(account)) + " of the " + words.Seconds(secondsWithJob(account)) + " in which it had a job."
	return t.besidePeers(f)
}
