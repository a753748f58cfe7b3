package history

import (
	"cmp"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
)

// Memory is what an earlier process knew of a GPU.
type Memory struct {
	// Incidents each have Told set. Their Symptom is found from it.
	Incidents []Incident
	Best      Best
	// Repaired tells that an operator has declared the GPU sound, at RepairedAt.
	Repaired   bool
	RepairedAt time.Duration
}

// Remember gives a new History what an earlier process knew.
func (h *History) Remember(memory Memory) {
	all := &h.incidents
	all.links.Best = memory.Best
	all.links.Repaired = memory.Repaired
	all.repairedAt = memory.RepairedAt

	byEnd := func(a, b Incident) int { return cmp.Compare(a.End, b.End) }
	for _, incident := range slices.SortedStableFunc(slices.Values(memory.Incidents), byEnd) {
		incident.Symptom = symptomOf(incident.Told.Condition)
		incident.Began = incident.Start
		incident.Grade = diagnosis.Lasting
		incident.Confirmed = true
		all.ended = append(all.ended, &incident)
	}
}

// symptomOf returns the condition's first symptom. The conditions of incidents that have none are names for Heat.
func symptomOf(condition diagnosis.Name) diagnosis.Symptom {
	for symptom := range diagnosis.NumSymptoms {
		if symptom.Rule().Condition == condition {
			return symptom
		}
	}
	return diagnosis.Heat
}

// Repair declares the GPU sound as it is now. What has happened to it stays in its history.
func (h *History) Repair(now time.Duration) {
	all := &h.incidents
	all.links.Best = Best{}
	all.links.Repaired = true
	all.repairedAt = now

	for symptom := range diagnosis.NumSymptoms {
		// No word of an operator ends an outage, or clears the driver's flags.
		if open := all.open[symptom]; open != nil && (!open.Holding || symptom.Rule().Lingers) {
			all.end(symptom)
		}
	}
	cleared := make([]*Incident, len(all.ended))
	for n, incident := range all.ended {
		cleared[n] = new(*incident)
		cleared[n].Holding = false
		cleared[n].Cleared = true
	}
	all.ended = cleared
}
