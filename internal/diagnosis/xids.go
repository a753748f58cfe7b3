package diagnosis

import (
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// XidSymptom says how serious a report is.
func XidSymptom(report gpu.Xid) Symptom {
	isOld := report.Age >= criteria.Get().EventAlertSeconds.Duration()
	switch {
	case XidAction(report) == None:
		return XidOther
	case report.Switch && isOld:
		return SwitchFatalOld
	case report.Switch:
		return SwitchFatal
	case isOld:
		return XidSeriousOld
	default:
		return XidSerious
	}
}

// XidAction says what to do about a report. The kernel log's word on a link's error goes before the table.
func XidAction(report gpu.Xid) Action {
	action := None
	if code, listed := criteria.Get().Xid(report.Code); listed && !report.Switch {
		action = Action(code.Action)
	}
	switch {
	case report.Code == gpu.XidUnavailable && !report.Switch:
		return Reboot
	case report.Fatality == gpu.NonFatal:
		return None
	case report.Fatality == gpu.Fatal && action == None:
		return CheckLink
	default:
		return action
	}
}
