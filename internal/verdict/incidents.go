package verdict

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
	"github.com/gpupulse/gpupulse_exporter/internal/history"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// Incident is one of the history's, as it is judged for a span.
type Incident struct {
	*history.Incident
	Condition diagnosis.Name
	Severity  diagnosis.Severity
	Action    diagnosis.Action
	// Running tells that it was going on at the end of the span.
	Running bool
	// CountsLoss tells that Lost is measured.
	CountsLoss bool
	Comparison Comparison

	// counts tells that it counts towards the verdict.
	counts bool
	// ownSeverity is Severity without the user's options.
	ownSeverity diagnosis.Severity
}

// Held tells that the incident lasts until a repair or a reboot.
func (i *Incident) Held() bool { return i.Holding && i.Rule().Lingers }

// IsFault tells that the incident is a problem, whatever the user chose to make of it.
func (i *Incident) IsFault() bool { return i.ownSeverity == diagnosis.Problem }

// Forming tells that it is not yet clear what the incident will be.
func (i *Incident) Forming() bool { return i.Open && !i.Confirmed || i.DuringStart }

// since is the true start, also of an incident that was cut to a span.
func (i *Incident) since() time.Duration { return min(i.Began, i.Start) }

// WorstFirst orders incidents as conditions are ordered, and then by cost, by length and the latest first.
func WorstFirst(a, b Incident) int {
	return cmp.Or(
		a.Severity.Rank()-b.Severity.Rank(),
		a.ownSeverity.Rank()-b.ownSeverity.Rank(),
		a.Condition.Row().Verdict.Rank()-b.Condition.Row().Verdict.Rank(),
		a.Action.Rank()-b.Action.Rank(),
		cmp.Compare(b.Lost, a.Lost),
		cmp.Compare(b.End-b.Start, a.End-a.Start),
		cmp.Compare(b.End, a.End),
	)
}

// incidents returns those of the span and of Options.Recall, worst first.
func (h *hearing) incidents() (listed []Incident) {
	span := &h.gpu.Span
	all := h.gpu.Record.Incidents()
	if h.node.Scope != store.Recent {
		all = h.gpu.Record.CutTo(span)
	}
	for _, kept := range all {
		inSpan := h.isInSpan(kept)
		// The figures of a span that was chosen can cover a little more than it.
		inFigures := h.node.Scope == store.Chosen && (kept.Unlisted != nil || kept.End > span.Start && kept.Start < span.End)
		isRecalled := h.node.Scope == store.Recent && h.node.Now-kept.End <= max(h.options.Recall, store.LongWindow)
		if !inSpan && !inFigures && !isRecalled {
			continue
		}
		if incident, isOne := h.judgeIncident(kept); isOne {
			incident.counts = inSpan && incident.makesCondition(h.node)
			listed = append(listed, incident)
		}
	}
	slices.SortStableFunc(listed, WorstFirst)
	return listed
}

func (h *hearing) isInSpan(incident *history.Incident) bool {
	rule := incident.Rule()
	from := h.node.Span.From
	// A serious Xid counts for a while without a state, and so does one that was found in the kernel log.
	alert := criteria.Get().EventAlertSeconds.Duration()
	switch {
	case rule.Kind != diagnosis.Event && h.node.Scope == store.Recent:
		return h.gpu.Record.HoldsAt(incident, h.node.Now)
	case rule.Lingers && h.node.Scope == store.Recent:
		from = h.node.Now - alert
	case rule.Lingers && h.node.Scope == store.WholeRun && from <= 0:
		from = -alert
	}

	switch {
	case incident.Unlisted != nil:
		return true
	case incident.Cleared && h.node.Scope == store.Recent:
		return false
	case incident.Start >= h.node.End() && !h.node.ReachesPresent():
		return false
	case incident.End > from, incident.End == from && rule.Kind == diagnosis.Event:
		return true
	// An old notice says nothing about a time that was chosen.
	case rule.Lingers && h.node.Scope == store.Chosen:
		return incident.Holding && incident.SeverityAt(h.node.End()) == diagnosis.Problem
	default:
		return incident.Holding
	}
}

// makesCondition is false of an incident of the span that is only listed.
func (i *Incident) makesCondition(node *store.Node) bool {
	switch {
	case i.Unlisted != nil:
		return i.Grade == diagnosis.Lasting
	case i.Rule().Kind == diagnosis.Flag:
		return i.Running
	case i.Rule().Kind == diagnosis.Passing:
		return i.Holding && node.ReachesPresent()
	default:
		return true
	}
}

// judgeIncident reports false if the incident is not worth a word.
func (h *hearing) judgeIncident(kept *history.Incident) (Incident, bool) {
	end := h.node.End()
	incident := Incident{
		Incident:    kept,
		Condition:   conditionOf(kept),
		Running:     kept.RunningAt(end),
		CountsLoss:  h.countsLoss(kept),
		ownSeverity: kept.SeverityAt(end),
	}
	incident.Action = actionOf(kept, incident.Condition)
	if h.isLeftOver(kept) {
		incident.ownSeverity = diagnosis.Notice
	}
	if incident.ownSeverity == "" || kept.Told == nil && !h.compare(&incident) {
		return Incident{}, false
	}
	if kept.DuringStart && incident.IsFault() {
		incident.Condition = diagnosis.Starting
		incident.ownSeverity = diagnosis.Undetermined
		incident.Action = diagnosis.None
	}
	// What came up in time was no incident.
	if kept.DuringStart && !h.gpu.Record.HoldsAt(kept, h.node.Now) {
		return Incident{}, false
	}
	incident.Severity = h.options.severity(incident.Condition, incident.ownSeverity)
	return incident, true
}

// isLeftOver lets a scheduler's epilog find memory that a job has just left. A user who
// fails on that says that no job should be there, so the GPU need not stay idle for long.
func (h *hearing) isLeftOver(kept *history.Incident) bool {
	const briefPause = 3 * time.Second
	return kept.Symptom == diagnosis.IdleMemory && slices.Contains(h.options.FailOn, diagnosis.MemoryInUse) &&
		h.node.Now-kept.Start >= briefPause
}

func (h *hearing) countsLoss(kept *history.Incident) bool {
	switch {
	case kept.Told != nil:
		return kept.Told.CountsLoss
	case kept.Symptom.SlowsWork():
		return kept.Lost > 0 || kept.Extremes.SMClock.Valid && h.gpu.KnowsBusy && h.gpu.ReferenceMHz > 0
	default:
		return kept.Lost > 0
	}
}

func conditionOf(kept *history.Incident) diagnosis.Name {
	switch {
	case kept.Told != nil:
		return kept.Told.Condition
	case kept.Symptom == diagnosis.Heat:
		return hotPart(kept)
	default:
		return kept.Rule().Condition
	}
}

// hotPart names an incident of heat by what was hot.
func hotPart(heat *history.Incident) diagnosis.Name {
	// Memory normally runs a few degrees above the chip. A margin this small is none.
	const usualMemoryLead, noMargin = 5, 3
	limits := criteria.Get()
	chip := heat.Extremes.Temperature
	memory := heat.Gauge(diagnosis.MemoryCelsius)
	margin := heat.Gauge(diagnosis.MarginCelsius)
	switch {
	case memory.Max >= limits.HotMemoryCelsius && chip.Max < limits.HotCelsius && memory.Max > chip.Max+usualMemoryLead:
		return diagnosis.MemoryThermal
	case chip.Valid && chip.Max < limits.CoolCelsius && (!margin.Valid || margin.Min > noMargin):
		return diagnosis.ThermalFlagWhenCool
	default:
		return diagnosis.ThermalThrottling
	}
}

func actionOf(kept *history.Incident, condition diagnosis.Name) diagnosis.Action {
	switch {
	case kept.Told != nil:
		return kept.Told.Action
	case len(kept.Xids) > 0:
		return diagnosis.XidAction(WorstXidsFirst(kept)[0].Xid)
	case kept.Symptom == diagnosis.DeepCap:
		return diagnosis.CheckPower
	case HostAsksForDefault(kept):
		return diagnosis.CheckFirmware
	}
	if code, listed := criteria.Get().RecoveryAction(uint64(kept.Gauge(diagnosis.RecoveryAction).Max)); listed {
		return diagnosis.Action(code.Action)
	}
	return condition.Row().Action
}

// HostAsksForDefault tells that a power limit was lowered by something other than the host, such as the BMC.
func HostAsksForDefault(lowered *history.Incident) bool {
	requested := lowered.Gauge(diagnosis.RequestedWatts)
	return requested.Valid && requested.Min >= criteria.Get().LoweredPowerLimitRatio*lowered.Gauge(diagnosis.DefaultLimitWatts).Max
}
