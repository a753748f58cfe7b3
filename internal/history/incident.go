package history

import (
	"errors"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// Incident is one symptom on one GPU, from the first second that showed it to the last.
type Incident struct {
	Symptom diagnosis.Symptom
	// Began never changes, so with Symptom it tells the incident from all others. Start can be cut to a span.
	Began, Start, End time.Duration

	// Grade and Urgent are as in diagnosis.Standing.
	Grade  diagnosis.Grade
	Urgent bool
	// Confirmed tells that it has had its full severity, and is worth keeping.
	Confirmed bool
	// Open tells that it can still go on after a pause.
	Open bool
	// Holding tells that it lasts until something ends it: the driver clears a flag, the GPU answers, or it is repaired.
	Holding bool
	// Cleared tells that the GPU has been repaired since, or the node rebooted.
	Cleared bool
	// Regressed tells that the GPU's link had been better before.
	Regressed bool
	// DuringStart tells that it has shown only while the GPU was starting, when that is normal.
	DuringStart bool
	// Problem is set once the incident has been counted as one.
	Problem *Problem
	// CleanMark is the symptom's clean time when it last showed. See Record.CleanSince.
	CleanMark float64

	// Lost is the seconds that it took from the account. Bounded is the part of that which is only an upper limit.
	Lost, Bounded float64

	// These cover only the seconds that showed the symptom.
	Observed     time.Duration
	Clock, Power aggregate.Integral
	Extremes     aggregate.Extremes
	// gauges has a range for each that the symptom's rule keeps. Like Xids, it is shared by copies.
	gauges []aggregate.Range

	// Times counts how often the symptom came, with pauses that were too short to end the incident.
	Times int
	// Cause is that of an outage.
	Cause error
	Xids  []Raised
	// lastLine is the newest of the kernel's lines that it has, or notOnlyLines.
	lastLine uint64

	// Earlier tells that the incident was remembered, so its seconds are in no sum.
	Earlier bool
	// Told is set if only its sentences were remembered, and not its facts.
	Told *Told
	// Foreign is what a newer version stored with it.
	Foreign []byte
	// Unlisted is set for an entry that stands for what is not listed one by one.
	Unlisted *Unlisted
}

// Told is what an earlier process said of an incident.
type Told struct {
	Condition    diagnosis.Name
	Severity     diagnosis.Severity
	Action       diagnosis.Action
	Text, Advice string
	CountsLoss   bool
}

// Rule is that of the incident's symptom.
func (i *Incident) Rule() *diagnosis.Rule { return i.Symptom.Rule() }

// Gauge returns the range of a gauge that the rule keeps. Of a flag it is the latest value.
func (i *Incident) Gauge(gauge diagnosis.Gauge) aggregate.Range {
	if n := slices.Index(i.Rule().Keeps, gauge); n >= 0 && i.gauges != nil {
		return i.gauges[n]
	}
	return aggregate.Range{}
}

// SetGauge is the reverse of Gauge, for an incident that is being remembered.
func (i *Incident) SetGauge(gauge diagnosis.Gauge, values aggregate.Range) {
	keeps := i.Rule().Keeps
	if i.gauges == nil {
		i.gauges = make([]aggregate.Range, len(keeps))
	}
	i.gauges[slices.Index(keeps, gauge)] = values
}

// AtMost tells that the incident may well have cost less than Lost.
func (i *Incident) AtMost() bool { return diagnosis.MostlyBounded(i.Bounded, i.Lost) }

// RunningAt tells whether the incident was going on at that time.
func (i *Incident) RunningAt(at time.Duration) bool {
	if i.Holding || i.End > at {
		return true
	}
	kind := i.Rule().Kind
	mayPause := i.Open && (kind == diagnosis.Slowdown || kind == diagnosis.Steady)
	return mayPause && at-i.End <= diagnosis.RunningPause
}

// SeverityAt returns the severity for a span that ends at that time. It is empty if the incident is not worth a word.
func (i *Incident) SeverityAt(at time.Duration) diagnosis.Severity {
	rule := i.Rule()
	switch {
	case rule.Kind == diagnosis.Flag && !i.RunningAt(at):
		return diagnosis.Notice
	case i.Told != nil:
		return i.Told.Severity
	case i.Grade == diagnosis.Faint && !i.Urgent:
		return ""
	case rule.Mild, i.Grade == diagnosis.Notable && !i.Urgent:
		return diagnosis.Notice
	default:
		return diagnosis.Problem
	}
}

// include adds a second that showed the symptom.
func (i *Incident) include(second *diagnosis.Second) {
	if i.Symptom == diagnosis.Outage {
		i.includeDowntime(&second.Downtime)
		return
	}
	if i.Observed == 0 || second.Start > i.End {
		i.Times++
	}
	i.End = second.End
	i.Observed += second.Totals.Observed
	i.Clock.Merge(second.Totals.BusySMClock)
	i.Power.Merge(second.Totals.Power)
	i.Extremes.Merge(&second.Extremes)

	rule := i.Rule()
	for n, gauge := range rule.Keeps {
		if rule.Kind == diagnosis.Flag {
			i.gauges[n] = aggregate.Range{}
		}
		i.gauges[n].Merge(rangeOf(&second.Gauges, gauge))
	}
}

func rangeOf(gauges *diagnosis.Gauges, gauge diagnosis.Gauge) aggregate.Range {
	if !gauges.Known(gauge) {
		return aggregate.Range{}
	}
	return aggregate.Range{Min: gauges[gauge], Max: gauges[gauge], Valid: true}
}

func (i *Incident) includeDowntime(down *diagnosis.Downtime) {
	i.End = down.End
	i.Times += down.Begun
	// Any other cause says more than a delay.
	if i.Cause == nil || errors.Is(i.Cause, gpu.ErrSilent) {
		i.Cause = down.Cause
	}
}

// charge adds what the symptom took in a second.
func (i *Incident) charge(account *diagnosis.Account) {
	if i.Symptom >= diagnosis.NumCostlySymptoms {
		return
	}
	cost := account.Cost[i.Symptom]
	i.Lost += cost
	if i.Symptom.SlowsWork() {
		i.Bounded += min(cost, account.BoundedFault)
	}
}

// Total returns one incident with the figures of several of the same symptom, for a sentence about them all.
func Total(incidents []*Incident) *Incident {
	total := *incidents[0]
	total.gauges = slices.Clone(total.gauges)
	for _, other := range incidents[1:] {
		total.Start = min(total.Start, other.Start)
		total.End = max(total.End, other.End)
		total.Lost += other.Lost
		total.Bounded += other.Bounded
		total.Observed += other.Observed
		total.Clock.Merge(other.Clock)
		total.Power.Merge(other.Power)
		total.Extremes.Merge(&other.Extremes)
		total.Times += other.Times
		total.addXids(other.Xids...)
		for n := range min(len(total.gauges), len(other.gauges)) {
			total.gauges[n].Merge(other.gauges[n])
		}
	}
	return &total
}
