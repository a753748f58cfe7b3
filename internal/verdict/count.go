package verdict

import (
	"math"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/history"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
)

// CountProblems has the store count each incident that has turned out to be a problem. It can be called at any time, and counts none twice.
func CountProblems(st *store.Store) {
	node := st.Snapshot(0, store.NoTimeline)
	for n, result := range Of(&node, Options{Recall: math.MaxInt64}) {
		for _, incident := range result.Incidents {
			if incident.isNewProblem() {
				st.CountProblem(node.GPUs[n].Identity, incident.Incident, incident.problem())
			}
		}
	}
}

// isNewProblem leaves out a brief slowdown, which is a problem only while it goes on.
func (i *Incident) isNewProblem() bool {
	// A flag may have been cleared again before anybody looked.
	wasFlagged := i.Rule().Kind == diagnosis.Flag && !i.Rule().Mild && !i.DuringStart
	// Another GPU's MIG mode can explain links that are down, and it is not read at the same moment.
	mayBeMIG := i.Symptom == diagnosis.ShortNVLinks && i.Open && i.Observed < 2*gpu.GroupMIG.Period()
	return !mayBeMIG && i.Problem == nil && i.Told == nil && i.Grade == diagnosis.Lasting && (i.IsFault() || wasFlagged)
}

func (i *Incident) problem() history.Problem {
	problem := history.Problem{Condition: i.Condition}
	if i.Comparison.PeerMHz > 0 {
		problem.PeerIndex = i.Comparison.Peer.Index
		problem.PeerMHz = i.Comparison.PeerMHz
	}
	return problem
}
