package history

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
)

// Memory is what a later process needs to know of a GPU.
type Memory struct {
	// Incidents have ended. The clean time since each is the negative of its CleanMark.
	Incidents []Incident
	Problems  map[diagnosis.Name]Tally
	Best      Best
	// Repaired tells that an operator has declared the GPU sound, at RepairedAt.
	Repaired   bool
	RepairedAt time.Duration
	// LastLine is the newest of this boot's kernel lines that the incidents have.
	LastLine uint64
}

// Memory returns the GPU's. The caller sets LastLine.
func (d *Draft) Memory() Memory {
	record := d.Record()
	memory := Memory{Problems: record.Problems, Best: record.Links.Best, Repaired: record.Links.Repaired, RepairedAt: d.incidents.repairedAt}
	for _, incident := range record.Incidents() {
		rule := incident.Rule()
		if incident.Open && !incident.Confirmed || incident.DuringStart || rule.Kind == diagnosis.Passing {
			continue
		}
		kept := *incident
		kept.CleanMark = -record.CleanSince(incident)
		kept.Open = false
		// If the process ends now, nothing will show that this problem was only brief.
		if incident.Urgent {
			kept.Grade = diagnosis.Lasting
		}
		kept.Urgent = false
		kept.Holding = incident.Holding && rule.Lingers
		memory.Incidents = append(memory.Incidents, kept)
	}
	return memory
}

// Remember adds what an earlier process knew. That can come after the first seconds, if the state could not be opened at once.
func (h *History) Remember(memory Memory) {
	all := &h.incidents
	all.dropLinesUpTo(memory.LastLine)
	all.addTallies(memory.Problems)
	all.links.Best = Best{
		NVLinks:        max(all.links.Best.NVLinks, memory.Best.NVLinks),
		PCIeWidth:      max(all.links.Best.PCIeWidth, memory.Best.PCIeWidth),
		PCIeGeneration: max(all.links.Best.PCIeGeneration, memory.Best.PCIeGeneration),
	}
	if memory.Repaired {
		all.links.Repaired = true
		all.repairedAt = memory.RepairedAt
		all.start.note(memory.RepairedAt)
	}

	var earlier []*Incident
	for _, incident := range memory.Incidents {
		incident.Earlier = true
		incident.Confirmed = true
		earlier = append(earlier, &incident)
		if incident.Symptom == diagnosis.Outage && incident.Cause != nil {
			all.start.noteReturn(&diagnosis.Downtime{Cause: incident.Cause, End: incident.End})
		}
	}
	slices.SortStableFunc(earlier, func(a, b *Incident) int { return cmp.Compare(a.End, b.End) })
	all.ended = slices.Concat(earlier, all.ended)
}

// dropLinesUpTo drops the incidents that were made of kernel lines which an earlier process has had.
func (all *incidents) dropLinesUpTo(line uint64) {
	isRepeated := func(i *Incident) bool { return i != nil && i.lastLine > 0 && i.lastLine <= line }
	for _, incident := range slices.Concat(all.ended, all.open[:]) {
		if isRepeated(incident) && incident.Problem != nil {
			all.problems = maps.Clone(all.problems)
			tally := all.problems[incident.Problem.Condition]
			tally.Count--
			all.problems[incident.Problem.Condition] = tally
		}
	}
	all.ended = slices.DeleteFunc(slices.Clone(all.ended), isRepeated)
	for symptom, open := range all.open {
		if isRepeated(open) {
			all.open[symptom] = nil
		}
	}
}

// Repair declares the GPU sound as it was at that time. What has happened since still holds.
func (m *Memory) Repair(at time.Duration) {
	m.Best = Best{}
	m.Repaired = true
	m.RepairedAt = at
	m.Incidents = slices.Clone(m.Incidents)
	for n := range m.Incidents {
		m.Incidents[n].clearIfOverBy(at)
	}
}

func (i *Incident) clearIfOverBy(at time.Duration) {
	if i.End <= at {
		i.Holding = false
		i.Cleared = true
	}
}

// Repair is like Memory.Repair. The incidents stay in the history.
func (h *History) Repair(at time.Duration) {
	all := &h.incidents
	all.links.Best = Best{}
	all.links.Repaired = true
	all.repairedAt = at
	all.start.note(at)

	// What is still being seen goes on as a new incident, which is judged anew.
	for symptom := range diagnosis.NumSymptoms {
		open := all.open[symptom]
		isDriversWord := open != nil && open.Holding && !symptom.Rule().Lingers
		switch {
		case open == nil || isDriversWord:
		case symptom.Rule().Kind == diagnosis.Event:
			all.end(symptom)
		default:
			open.End = max(min(open.End, at), open.Start)
			all.end(symptom)
		}
	}
	cleared := make([]*Incident, len(all.ended))
	for n, incident := range all.ended {
		cleared[n] = new(*incident)
		cleared[n].clearIfOverBy(at)
	}
	all.ended = cleared
}
