package report

import (
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
)

// kernelLogHeadline is for a report that has no readings and no problem. It is empty unless a file's kernel log has Xids.
func (r *Report) kernelLogHeadline() string {
	hasXids := false
	allHarmless := true
	for _, a := range r.gpus {
		for _, incident := range a.Incidents {
			for _, raised := range incident.Xids {
				hasXids = hasXids || raised.Undated
				// A serious Xid comes here if the user chose to ignore it.
				isHarmless := diagnosis.XidAction(raised.Xid) == diagnosis.None && xidMeaning(raised.Xid) != "" && !mayBeFatal(raised)
				allHarmless = allHarmless && isHarmless
			}
		}
	}
	switch {
	case !hasXids:
		return ""
	case allHarmless:
		return allClear + " in the kernel log: its Xids are no fault of a GPU"
	default:
		return allClear + " in the kernel log, but it has an Xid that may be serious"
	}
}
