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
	if wasRepaired || all.isKnownHarmless(raised) {
		return
	}
	if report.Fatality == gpu.NonFatal && !report.Switch {
		all.noteHarmless(raised)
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
	incident.End = max(incident.End, at)
	incident.Grade = diagnosis.Lasting
	incident.Confirmed = true
	incident.Holding = rule.Lingers && (rule.Mild || h.options.HoldXids)
	incident.lastLine = max(incident.lastLine, cmp.Or(report.Line, notOnlyLines))
	incident.addXids(raised)
}

// isEventOf tells that r is NVML's event for the error of a line of the kernel
// log. Only the line says whether a link survived, and either can come first.
func (r Raised) isEventOf(line Raised) bool {
	return r.Route != gpu.ByKernelLog && !r.Switch && r.Code == line.Code && (r.At-line.At).Abs() <= OneFault
}

func (all *incidents) isKnownHarmless(raised Raised) bool {
	return raised.Fatality != gpu.NonFatal && slices.ContainsFunc(all.nonFatal, raised.isEventOf)
}

// noteHarmless keeps a line that says "not fatal", and takes back its event if that came first.
func (all *incidents) noteHarmless(line Raised) {
	all.nonFatal = slices.DeleteFunc(all.nonFatal, func(older Raised) bool { return older.Code == line.Code })
	all.nonFatal = append(all.nonFatal, line)

	serious := all.open[diagnosis.XidSerious]
	if serious == nil {
		return
	}
	serious.Xids = slices.DeleteFunc(slices.Clone(serious.Xids), func(r Raised) bool { return r.isEventOf(line) })
	if len(serious.Xids) == 0 {
		all.open[diagnosis.XidSerious] = nil
	}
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
		case n >= 0 && raised.Fatality != gpu.Unstated && raised.Fatality != i.Xids[n].Fatality:
			i.Xids = slices.Clone(i.Xids)
			i.Xids[n] = raised
		}
	}
}
