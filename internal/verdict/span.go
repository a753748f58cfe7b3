package verdict

import (
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// silence is how long a GPU must give no reading to have stopped answering.
const silence = 2 * time.Second

// holdsWithoutIncident tests the conditions that are about the span as a whole, or about the present.
func (h *hearing) holdsWithoutIncident(name diagnosis.Name, unread *Unread) (since *time.Duration, holds bool) {
	present := h.node.ReachesPresent()
	switch name {
	case diagnosis.NoAnswer:
		return h.lastReading(), present && h.isSilent()
	case diagnosis.PowerCapped:
		return nil, h.figures.Capped() && h.figures.ReachesLimit()
	case diagnosis.SlowerThanPeers:
		return nil, len(h.lag().Peers) > 0
	case diagnosis.PowerSpike:
		return nil, h.hasPowerSpike()
	case diagnosis.FewSMsActive:
		return nil, h.usesFewSMs()
	case diagnosis.SamplingSlowed:
		usual := h.gpu.FastestInterval
		return nil, present && h.gpu.Up && usual > 0 && h.figures.SamplingInterval() >= 2*usual
	case diagnosis.Unreadable:
		return h.isUnreadable(unread)
	default:
		return nil, false
	}
}

// lastReading is nil if the GPU has never answered.
func (h *hearing) lastReading() *time.Duration {
	if last, ever := h.gpu.LastReading(); ever {
		return &last
	}
	return nil
}

// isSilent tells that the GPU does not answer now.
func (h *hearing) isSilent() bool {
	last, ever := h.gpu.LastReading()
	switch {
	case h.gpu.Fault != nil:
		return true
	case h.gpu.Up:
		return false
	case ever:
		return h.node.Now-last >= silence
	default:
		// A log may have only [N/A] for a card, which is not the card's fault.
		hasFailed := func(signal aggregate.SignalState) bool { return signal.Errors > 0 }
		return h.node.Source.ReportsOutages || slices.ContainsFunc(h.gpu.Signals[:], hasFailed)
	}
}

// hasPowerSpike compares with the power under load where the limit is not known.
func (h *hearing) hasPowerSpike() bool {
	span := &h.gpu.Span
	tooHigh := criteria.Get().PowerSpikeRatio
	if limit := span.Extremes.PowerLimit; limit.Valid {
		byDefault, _ := h.gpu.Value(gpu.PowerDefaultLimit)
		return span.Extremes.Power.Max > tooHigh*max(limit.Max, byDefault)
	}
	return span.LoadPower.Max > 0 && span.IdlePower.Max > tooHigh*span.LoadPower.Max
}

func (h *hearing) usesFewSMs() bool {
	limits := criteria.Get()
	active, known := h.gpu.Span.Totals.SMActivity.Mean()
	utilization, _ := h.gpu.Span.Totals.Utilization.Mean()
	return known && utilization >= 100*limits.FullUtilization && active < 100*limits.FewSMsActiveShare
}

// hasJob tells a job that waits from a desktop, and from a process that only holds memory.
func (h *hearing) hasJob(incidents []Incident) bool {
	staysIdle := slices.ContainsFunc(incidents, func(i Incident) bool { return i.Symptom == diagnosis.IdleMemory && i.counts })
	if staysIdle && !h.figures.Loaded() {
		return false
	}
	return h.figures.WorksAtLeast(criteria.Get().MinBusyShare)
}
