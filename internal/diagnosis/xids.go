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

// XidCode looks a report up in the table of Xids, or in that of SXids.
func XidCode(report gpu.Xid) (criteria.Code, bool) {
	if report.Switch {
		return criteria.Get().SXid(report.Code)
	}
	return criteria.Get().Xid(report.Code)
}

// XidAction says what to do about a report. What its line in the kernel log says goes before the table.
func XidAction(report gpu.Xid) Action {
	action := None
	code, listed := XidCode(report)
	if listed {
		action = Action(code.Action)
	}
	switch {
	case report.Code == gpu.XidUnavailable && !report.Switch:
		return Reboot
	case report.Recovery.Action != 0:
		return recoveryAction(report.Recovery.Action)
	case report.Fatality == gpu.NonFatal:
		return None
	case report.Fatality == gpu.Unstated && code.OnlyIfFatal:
		return None
	case report.Fatality == gpu.Fatal && action == None:
		return CheckLink
	default:
		return action
	}
}

func recoveryAction(asked uint64) Action {
	if code, listed := criteria.Get().RecoveryAction(asked); listed {
		return Action(code.Action)
	}
	return RecoveryPending.Row().Action
}
