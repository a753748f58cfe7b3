package history

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// OneFault is how far apart two routes can report the same fault. Events are fetched once a second.
const OneFault = 3 * time.Second

// notOnlyLines marks an incident that the kernel log could not bring again.
const notOnlyLines = math.MaxUint64

// Raised is one code of an incident, with the time of its first report.
type Raised struct {
	gpu.Xid
	At time.Duration
}

// AddXid takes every report of an Xid, also a second one of the same fault.
func (h *History) AddXid(at time.Duration, report gpu.Xid) {
	all := &h.incidents
	raised := Raised{Xid: report, At: at}
	wasRepaired := report.Found && all.links.Repaired && at <= all.repairedAt
	if wasRepaired || all.isExplained(raised) {
		return
	}
	if raised.explains() {
		all.noteExplanation(raised)
	}
	if report.Recovery.Stated && report.Recovery.Action == 0 {
		all.withdrawRecovery(at)
	}

	symptom := diagnosis.XidSymptom(report)
	rule := symptom.Rule()
	// An old line of the kernel log can come after a newer event.
	if open := all.open[symptom]; open != nil && !open.Holding && max(at-open.End, open.Start-at) > rule.Pause() {
		all.end(symptom)
	}
	if all.open[symptom] == nil {
		all.begin(symptom, at)
	}
	incident := all.open[symptom]
	incident.Start = min(incident.Start, at)
	if !slices.ContainsFunc(incident.Xids, raised.echoes) {
		incident.End = max(incident.End, at)
	}
	incident.Grade = diagnosis.Lasting
	incident.Confirmed = true
	incident.Holding = rule.Lingers && (rule.Mild || h.options.HoldXids)
	incident.lastLine = max(incident.lastLine, cmp.Or(report.Line, notOnlyLines))
	incident.addXids(raised)
}

// explains tells that r is a line of the kernel log that says more than NVML's event for the same fault can.
func (r Raised) explains() bool {
	return !r.Switch && (r.Fatality != gpu.Unstated || r.Recovery.Stated)
}

// echoes tells that r is a late event for a fault that has already come by another route. It does not date the fault anew.
func (r Raised) echoes(first Raised) bool {
	return r.Route != first.Route && r.isEventOf(first)
}

// isEventOf tells that r is NVML's event for the fault of a line. Either can come first.
func (r Raised) isEventOf(line Raised) bool {
	return r.Route != gpu.ByKernelLog && !r.Switch && r.Code == line.Code && (r.At-line.At).Abs() <= OneFault
}

func (all *incidents) isExplained(raised Raised) bool {
	return !raised.explains() && slices.ContainsFunc(all.explanations, raised.isEventOf)
}

// noteExplanation keeps a line, and takes back its event if that came first and was judged otherwise.
func (all *incidents) noteExplanation(line Raised) {
	all.explanations = slices.DeleteFunc(all.explanations, func(older Raised) bool { return older.Code == line.Code })
	all.explanations = append(all.explanations, line)

	for _, symptom := range []diagnosis.Symptom{diagnosis.XidSerious, diagnosis.XidOther} {
		open := all.open[symptom]
		if open == nil || symptom == diagnosis.XidSymptom(line.Xid) {
			continue
		}
		open.Xids = slices.DeleteFunc(slices.Clone(open.Xids), func(r Raised) bool { return r.isEventOf(line) })
		if len(open.Xids) == 0 {
			all.open[symptom] = nil
		}
	}
}

// withdrawRecovery clears the incidents that had nothing but the driver's request for a recovery.
func (all *incidents) withdrawRecovery(at time.Duration) {
	isOnlyRequest := func(i *Incident) bool { return i != nil && len(i.Xids) == 1 && i.Xids[0].Recovery.Action != 0 }
	for symptom := range diagnosis.NumSymptoms {
		if isOnlyRequest(all.open[symptom]) {
			all.end(symptom)
		}
	}
	all.ended = slices.Clone(all.ended)
	for n, incident := range all.ended {
		if isOnlyRequest(incident) {
			all.ended[n] = new(*incident)
			all.ended[n].clearIfOverBy(at)
		}
	}
}

func (r Raised) saysOtherThan(earlier Raised) bool {
	isOtherWord := r.Fatality != gpu.Unstated && r.Fatality != earlier.Fatality
	isOtherRequest := r.Recovery.Stated && r.Recovery != earlier.Recovery
	return isOtherWord || isOtherRequest
}

// addXids replaces the list, because copies of the incident share it.
func (i *Incident) addXids(more ...Raised) {
	// This is more than there are serious codes.
	const maxCodes = 48
	for _, raised := range more {
		n := slices.IndexFunc(i.Xids, func(other Raised) bool { return other.Code == raised.Code && other.Switch == raised.Switch })
		switch {
		case n < 0 && len(i.Xids) < maxCodes:
			i.Xids = append(slices.Clip(i.Xids), raised)
		case n >= 0 && raised.saysOtherThan(i.Xids[n]):
			i.Xids = slices.Clone(i.Xids)
			i.Xids[n] = raised
		}
	}
}
