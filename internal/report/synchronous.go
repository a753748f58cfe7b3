package report

import (
	"cmp"
	"slices"
	"time"
)

// lossChange is a moment at which a slowdown of one GPU begins or ends.
type lossChange struct {
	at time.Duration
	// place is that of the GPU in the list.
	place int
	// share is added to the share of its time that the GPU loses.
	share float64
}

// lostBySlowest returns the seconds that faults took from whichever GPU was slowest at each moment.
// It takes the cost of an incident to arise evenly.
func lostBySlowest(gpus []*assessment) (seconds float64) {
	shares := make([]float64, len(gpus))
	var previous time.Duration
	for _, change := range lossChanges(gpus) {
		seconds += slices.Max(shares) * (change.at - previous).Seconds()
		shares[change.place] += change.share
		previous = change.at
	}
	return seconds
}

// lossChanges returns those of the report's time, in order.
func lossChanges(gpus []*assessment) (changes []lossChange) {
	for place, a := range gpus {
		for _, incident := range a.Incidents {
			start := max(incident.Start, a.span.Start)
			end := min(incident.End, a.span.End)
			if incident.Symptom.SlowsWork() && !incident.Earlier && start < end {
				share := incident.Lost / (incident.End - incident.Start).Seconds()
				changes = append(changes, lossChange{start, place, share}, lossChange{end, place, -share})
			}
		}
	}
	slices.SortFunc(changes, func(a, b lossChange) int { return cmp.Compare(a.at, b.at) })
	return changes
}
