package report

import (
	"fmt"
	"slices"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/history"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// xids names the codes of an incident, the most drastic first.
func (t *Teller) xids(i *verdict.Incident) Finding {
	raised := verdict.WorstXidsFirst(i.Incident)
	var names []string
	allKnown := true
	for _, report := range raised {
		name := xidName(report.Xid)
		meaning := xidMeaning(report.Xid)
		names = append(names, name+textIf(meaning != "", " ("+meaning+")"))
		allKnown = allKnown && meaning != ""
	}
	f := Finding{Seen: words.List(names) + ", last raised " + t.at(i.End) + "."}
	if raised[0].Undated {
		f.Seen = words.List(names) + ", in the file's lines from the kernel log. They may be from before a reboot."
	}

	switch {
	case i.Symptom == diagnosis.XidOther && slices.ContainsFunc(raised, mayBeFatal):
		f.Advice = "It is not known whether the link error was fatal, which only the kernel log says. Most are not, and after a fatal one the driver asks for a reset. See dmesg."
	case i.Symptom == diagnosis.XidOther && allKnown:
		f.Advice = "That alone is no fault of the GPU. dmesg has the details."
	case i.Symptom == diagnosis.XidOther:
		f.Advice = "A code that this program does not know may be serious. Look it up in NVIDIA's Xid catalog."
	case i.Rule().Mild:
		f.Advice = "That is from before this program watched the GPU. See whether it was repaired."
	case t.gpu.Model == diagnosis.SwitchModel:
		f.Advice = "Drain the node and save the output of nvidia-bug-report.sh. Then " + instruction(i.Action) + "."
	default:
		f.Advice = "Drain the GPU and save the output of nvidia-bug-report.sh. Then " + instruction(i.Action) + "."
	}
	if i.Symptom == diagnosis.SwitchFatal {
		f.Advice += " Every GPU of the node depends on that switch. The Fabric Manager's log names its links."
	}
	return f
}

func xidName(report gpu.Xid) string {
	switch {
	case report.Switch:
		return fmt.Sprint("SXid ", report.Code)
	case report.Code == gpu.XidUnavailable:
		return "An Xid without a code"
	default:
		return fmt.Sprint("Xid ", report.Code)
	}
}

// mayBeFatal tells that only the kernel log could say whether a link error matters.
func mayBeFatal(report history.Raised) bool {
	code, _ := diagnosis.XidCode(report.Xid)
	return code.OnlyIfFatal && report.Fatality == gpu.Unstated
}

// xidMeaning is empty for a code that is not known.
func xidMeaning(report gpu.Xid) string {
	code, listed := diagnosis.XidCode(report)
	asked, isKnownAction := criteria.Get().RecoveryAction(report.Recovery.Action)
	switch {
	case report.Switch && listed:
		return code.Meaning
	case report.Switch && report.Fatality == gpu.Fatal:
		return "a fatal error of an NVSwitch"
	case report.Switch && report.Fatality == gpu.NonFatal:
		return "an error that an NVSwitch survived"
	case report.Code == gpu.XidUnavailable:
		return "the GPU has become unavailable"
	case isKnownAction:
		return "the driver asks to " + asked.Meaning
	case report.Recovery.Action != 0:
		return fmt.Sprint("the driver asks for recovery action ", report.Recovery.Action)
	case report.Recovery.Stated:
		return "the driver no longer asks for a recovery"
	case report.Fatality == gpu.NonFatal:
		return textIf(listed, code.Meaning+", ") + "not fatal"
	case report.Fatality == gpu.Fatal:
		return textIf(listed, code.Meaning+", ") + "fatal"
	default:
		return code.Meaning
	}
}
