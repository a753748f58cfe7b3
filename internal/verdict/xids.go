package verdict

import (
	"cmp"
	"slices"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/history"
)

// WorstXidsFirst returns the codes of an incident, that with the most drastic action first.
func WorstXidsFirst(incident *history.Incident) []history.Raised {
	all := slices.SortedFunc(slices.Values(incident.Xids), func(a, b history.Raised) int {
		return cmp.Or(diagnosis.XidAction(a.Xid).Rank()-diagnosis.XidAction(b.Xid).Rank(), cmp.Compare(a.Code, b.Code))
	})
	// These two are what makes a GPU unavailable, and say more.
	const gspTimeout = 119
	if slices.ContainsFunc(all, func(r history.Raised) bool { return r.Code == gpu.XidFellOffBus || r.Code == gspTimeout }) {
		return slices.DeleteFunc(all, func(r history.Raised) bool { return r.Code == gpu.XidUnavailable })
	}
	return all
}
