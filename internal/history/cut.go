package history

import (
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
)

// Unlisted counts the incidents of one symptom that are no longer kept.
type Unlisted struct {
	Count      int
	start, end time.Duration
	grade      diagnosis.Grade
}

func (u *Unlisted) count(incident *Incident) {
	if u.Count == 0 {
		u.start = incident.Start
	}
	u.Count++
	u.end = incident.End
	u.grade = max(u.grade, incident.Grade)
}

// CutTo returns the incidents so that together they cost what the span's account
// says. One that reaches over an end of the span is cut there. What no incident
// has, as dips that were too brief for one, comes as one Unlisted entry of its symptom.
func (r *Record) CutTo(span *Sum) (incidents []*Incident) {
	var edges [diagnosis.NumSymptoms][]edge
	var unclaimed [diagnosis.NumSymptoms]float64
	copy(unclaimed[:], span.Account.Cost[:])

	for _, incident := range r.Incidents() {
		isMeasured := !incident.Earlier && incident.Rule().Kind != diagnosis.Event
		switch {
		case !isMeasured || incident.SeverityAt(span.End) == "":
		case incident.Start >= span.Start && incident.End <= span.End:
			unclaimed[incident.Symptom] -= incident.Lost
		case incident.End > span.Start && incident.Start < span.End:
			cut := cutAtEdge(incident, span)
			edges[incident.Symptom] = append(edges[incident.Symptom], cut)
			incident = cut.incident
		}
		incidents = append(incidents, incident)
	}
	for symptom := range diagnosis.NumSymptoms {
		left := divide(max(unclaimed[symptom], 0), edges[symptom])
		if entry := r.unlistedEntry(symptom, left, span); entry != nil {
			incidents = append(incidents, entry)
		}
	}
	return incidents
}

// edge is an incident that was cut at an end of a span. It still has its whole cost.
type edge struct {
	incident *Incident
	// evenCost is what lies in the span if the cost arose evenly.
	evenCost float64
}

func cutAtEdge(i *Incident, span *Sum) edge {
	cut := *i
	cut.Start = max(i.Start, span.Start)
	cut.End = min(i.End, span.End)
	cut.Holding = i.Holding || i.End > span.End
	share := float64(cut.End-cut.Start) / float64(i.End-i.Start)
	cut.Observed = time.Duration(share * float64(i.Observed))
	narrow(&cut.Extremes.SMClock, span.Extremes.SMClock)
	narrow(&cut.Extremes.BusySMClock, span.Extremes.BusySMClock)
	narrow(&cut.Extremes.Power, span.Extremes.Power)
	narrow(&cut.Extremes.Temperature, span.Extremes.Temperature)
	return edge{incident: &cut, evenCost: share * i.Lost}
}

// narrow keeps a range within that of the span.
func narrow(r *aggregate.Range, within aggregate.Range) {
	if r.Valid && within.Valid {
		r.Min = min(max(r.Min, within.Min), within.Max)
		r.Max = min(max(r.Max, within.Min), within.Max)
	}
}

// divide gives seconds to the incidents at the ends of a span. It returns what is more than they cost.
func divide(seconds float64, edges []edge) (left float64) {
	var evenCosts float64
	for _, e := range edges {
		evenCosts += e.evenCost
	}
	left = seconds
	for _, e := range edges {
		if e.evenCost > 0 {
			lost := min(seconds*e.evenCost/evenCosts, e.incident.Lost)
			e.incident.Bounded *= lost / e.incident.Lost
			e.incident.Lost = lost
			left -= lost
		}
	}
	return left
}

// unlistedEntry has no length, because nothing says when in the span its cost arose.
func (r *Record) unlistedEntry(symptom diagnosis.Symptom, lost float64, span *Sum) *Incident {
	entry := &Incident{
		Symptom: symptom, Began: span.Start, Start: span.Start, End: span.Start,
		Grade: diagnosis.Notable, Lost: lost, Unlisted: &Unlisted{},
	}
	if symptom.SlowsWork() && span.Account.AtMost(diagnosis.StateSlowedByFault) {
		entry.Bounded = lost
	}
	dropped := r.dropped[symptom]
	overlaps := dropped.Count > 0 && dropped.start < span.End && dropped.end > span.Start
	switch {
	case overlaps && dropped.start >= span.Start && dropped.end <= span.End:
		entry.Grade = dropped.grade
		entry.Unlisted.Count = dropped.Count
	case overlaps && lost >= float64(criteria.Get().BriefCostSeconds):
		entry.Grade = dropped.grade
	case lost < diagnosis.NotableCost, symptom > diagnosis.Outage:
		return nil
	}
	return entry
}
