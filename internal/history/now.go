package history

import (
	"math"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
)

const (
	// A slowdown holds until the GPU has worked for cleanWork without it. Without load, it holds for withoutLoad.
	cleanWork   = time.Minute
	withoutLoad = 5 * time.Minute
	// A state that comes flapCount times within flapTime holds for flapTime.
	flapCount = 3
	flapTime  = 10 * time.Minute
	// failingNow is how recent a failed read must be to count as going on.
	failingNow = 5 * time.Second
)

// HoldsAt tells whether an incident of seconds still describes the GPU at the present time.
func (r *Record) HoldsAt(incident *Incident, now time.Duration) bool {
	rule := incident.Rule()
	clean := r.CleanSince(incident)
	switch {
	case incident.Cleared:
		return false
	case incident.Holding:
		return true
	case rule.Kind == diagnosis.Slowdown:
		return clean < cleanWork.Seconds() && now-incident.End < withoutLoad
	case rule.Mild, incident.DuringStart:
		return incident.Open && (clean == 0 || rule.Kind == diagnosis.Steady && !incident.DuringStart)
	case rule.Kind == diagnosis.Flag:
		return false
	case rule.Kind == diagnosis.Steady && clean == 0:
		return true // some states can be told only under load
	default:
		return r.flaps(incident, now)
	}
}

func (r *Record) flaps(incident *Incident, now time.Duration) bool {
	if now-incident.End >= flapTime {
		return false
	}
	times := 0
	for _, other := range r.Incidents() {
		isAlike := other.Symptom == incident.Symptom && other.Grade == diagnosis.Lasting && !other.DuringStart && !other.Cleared
		if isAlike && other.End <= incident.End && incident.Start-other.End < flapTime {
			times += max(other.Times, 1)
		}
	}
	return times >= flapCount
}

// Failures is the time in which each reading failed, out of an observed time.
type Failures struct {
	Failed   diagnosis.Failures
	Observed time.Duration
}

// FailuresLately returns the failed reads that go on, or all of the last minutes if they keep coming back.
func (d *Draft) FailuresLately(now time.Duration) Failures {
	if d.Run().Failed == (diagnosis.Failures{}) {
		return Failures{}
	}
	sum := d.Between(now-flapTime, math.MaxInt64)
	if sum.FailureBouts < flapCount {
		sum = d.Between(now-failingNow, math.MaxInt64)
	}
	return Failures{Failed: sum.Failed, Observed: sum.Totals.Observed}
}
