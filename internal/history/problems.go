package history

import (
	"maps"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
)

// Problem is the verdict on an incident. It is kept, because it can rest on other GPUs as they were then.
type Problem struct {
	Condition diagnosis.Name
	// These are of the GPU whose clock it was compared with. PeerMHz is zero if there was none.
	PeerIndex int
	PeerMHz   float64
}

// Tally counts a GPU's problems of one condition.
type Tally struct {
	Count uint64
	// Last is when the latest began.
	Last time.Duration
}

// CountProblem counts an incident of a Record, unless it has been counted.
func (h *History) CountProblem(of *Incident, problem Problem) {
	all := &h.incidents
	isIt := func(i *Incident) bool {
		return i != nil && i.Symptom == of.Symptom && i.Began == of.Began && i.Problem == nil
	}
	if open := all.open[of.Symptom]; isIt(open) {
		open.Problem = &problem
	} else if n := slices.IndexFunc(all.ended, isIt); n >= 0 {
		all.ended = slices.Clone(all.ended)
		all.ended[n] = new(*all.ended[n])
		all.ended[n].Problem = &problem
	} else {
		return
	}
	all.addTallies(map[diagnosis.Name]Tally{problem.Condition: {Count: 1, Last: of.Start}})
}

func (all *incidents) addTallies(more map[diagnosis.Name]Tally) {
	sums := map[diagnosis.Name]Tally{}
	maps.Copy(sums, all.problems)
	for condition, tally := range more {
		if before, found := sums[condition]; found {
			tally = Tally{Count: before.Count + tally.Count, Last: max(before.Last, tally.Last)}
		}
		sums[condition] = tally
	}
	all.problems = sums
}

// unendedProblem returns that of an earlier incident, if nothing has shown that its symptom ever went away.
// So a restart of the exporter, or a time in which the fault does no harm, does not count one fault twice.
func (all *incidents) unendedProblem(symptom diagnosis.Symptom) *Problem {
	for _, earlier := range slices.Backward(all.ended) {
		if earlier.Symptom == symptom {
			if earlier.Cleared || all.wentAwayAfter(earlier) {
				return nil
			}
			return earlier.Problem
		}
	}
	return nil
}

// wentAwayAfter tells that the incident's symptom and its cause have been seen to be gone.
func (all *incidents) wentAwayAfter(incident *Incident) bool {
	if incident.Earlier {
		// The state has only the clean time, and not whether the cause remained.
		return incident.CleanMark != all.clean[incident.Symptom]
	}
	return all.goneAt[incident.Symptom] > incident.End
}

// wasProblem tells that the symptom has been a problem since the last boot or repair.
func (all *incidents) wasProblem(symptom diagnosis.Symptom) bool {
	return slices.ContainsFunc(all.ended, func(i *Incident) bool { return i.Symptom == symptom && i.Problem != nil && !i.Cleared })
}
