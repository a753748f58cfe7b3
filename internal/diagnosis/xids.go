package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// raised is one code of an incident, with its first report.
type raised struct {
	gpu.Xid
	at time.Duration
}

func lookUp(table []criteria.Code, code uint64) criteria.Code {
	if i := slices.IndexFunc(table, func(c criteria.Code) bool { return c.Code == code }); i >= 0 {
		return table[i]
	}
	return criteria.Code{Code: code, Severity: string(Notice), Action: string(None)}
}

// classify says what a report means. The kernel log's word on a link's error goes before the table.
func classify(report gpu.Xid) (Name, criteria.Code) {
	code := lookUp(criteria.Get().Xids, report.Code)
	switch {
	case report.Switch && report.Fatality == gpu.Fatal:
		return SwitchError, criteria.Code{Meaning: "a fatal error of an NVSwitch", Action: string(CheckLink)}
	case report.Switch:
		return OtherXid, criteria.Code{Meaning: "an error that an NVSwitch survived", Action: string(None)}
	case report.Code == gpu.XidUnavailable:
		return SeriousXid, criteria.Code{Meaning: "the GPU has become unavailable", Action: string(Reboot)}
	case report.Fatality == gpu.NonFatal:
		code.Meaning, code.Action = code.Meaning+", not fatal", string(None)
		return OtherXid, code
	case report.Fatality == gpu.Fatal:
		if code.Meaning += ", fatal"; Action(code.Action) == None {
			code.Action = string(CheckLink)
		}
		return SeriousXid, code
	case Severity(code.Severity) == Problem:
		return SeriousXid, code
	default:
		return OtherXid, code
	}
}

// seriousXidRules has a second, mild rule for those that were already old when they were found.
func seriousXidRules(advice string) []rule {
	describe := func(e *evidence) *outcome {
		found := e.xids()
		found.Advice = "Drain the GPU and save the output of nvidia-bug-report.sh. Then " + found.action.Words() + "." + advice
		if e.incident.rule.mild {
			found.Advice = "That is from before this program watched the GPU. See whether it was repaired."
		}
		return found
	}
	return []rule{{kind: event, lingers: true, describe: describe}, {kind: event, lingers: true, mild: true, describe: describe}}
}

func otherXidRules() []rule {
	return []rule{{kind: event, describe: func(e *evidence) *outcome {
		found := e.xids()
		found.Advice = "That alone is no fault of the GPU. dmesg has the details."
		if slices.ContainsFunc(e.incident.xids, func(r raised) bool { _, code := classify(r.Xid); return code.Meaning == "" }) {
			found.Advice = "A code that this program does not know may be serious. Look it up in NVIDIA's Xid catalog."
		}
		return found
	}}}
}

// xids names the codes of an incident, the most drastic first.
func (e *evidence) xids() *outcome {
	action := func(r raised) Action { _, code := classify(r.Xid); return Action(code.Action) }
	all := slices.SortedFunc(slices.Values(e.incident.xids), func(a, b raised) int {
		return cmp.Or(action(a).rank()-action(b).rank(), cmp.Compare(a.Code, b.Code))
	})
	// These two are what makes a GPU unavailable, and say more.
	const gspTimeout = 119
	if slices.ContainsFunc(all, func(r raised) bool { return r.Code == gpu.XidFellOffBus || r.Code == gspTimeout }) {
		all = slices.DeleteFunc(all, func(r raised) bool { return r.Code == gpu.XidUnavailable })
	}
	var names []string
	for _, r := range all {
		name := fmt.Sprint("Xid ", r.Code)
		if r.Switch {
			name = "S" + name
		} else if r.Code == gpu.XidUnavailable {
			name = "An Xid without a code"
		}
		if _, code := classify(r.Xid); code.Meaning != "" {
			name += " (" + code.Meaning + ")"
		}
		names = append(names, name)
	}
	when := ", last raised " + e.when(e.incident.End) + "."
	if all[0].Undated {
		when = ", in the file's lines from the kernel log. They may be from before a reboot."
	}
	return &outcome{Finding: Finding{Text: words.List(names) + when}, action: action(all[0])}
}

// Xid implements store.Watcher.
func (w *watch) Xid(at time.Duration, report gpu.Xid) (known bool) {
	name, code := classify(report)
	known = code.Meaning != ""
	if report.Found && w.repaired && at < w.repairedAt || w.settleFatality(at, report) {
		return known
	}
	t := w.trackOf(name)
	old := t.rule.lingers && report.Age >= criteria.Get().EventAlertSeconds.Duration()
	if old {
		t = w.trackWhere(func(r *rule) bool { return r.name == name && r.mild })
	}
	i := w.extend(t, at, at)
	i.Start, i.established, i.notable = min(i.Start, at), true, true
	i.holding = old || t.rule.lingers && w.options.Hold
	i.addXids(raised{report, at})
	w.tellIf(true)
	return known
}

// settleFatality lets the kernel log's "not fatal" stand for the event of the same error, which does not say
// so, whichever comes first. It reports whether this is such an event.
func (w *watch) settleFatality(at time.Duration, report gpu.Xid) bool {
	same := func(r raised) bool { return r.Code == report.Code && !r.Switch && (at-r.at).Abs() <= store.OneFault }
	if report.Fatality != gpu.NonFatal || report.Switch {
		return report.Route != gpu.ByKernelLog && slices.ContainsFunc(w.nonFatal, same)
	}
	w.nonFatal = append(slices.DeleteFunc(slices.Clone(w.nonFatal), func(r raised) bool { return r.Code == report.Code }), raised{report, at})
	if t := w.trackOf(SeriousXid); t.open != nil {
		t.open.xids = slices.DeleteFunc(slices.Clone(t.open.xids), func(r raised) bool { return same(r) && r.Route != gpu.ByKernelLog })
		if len(t.open.xids) == 0 {
			t.open = nil
		}
	}
	return false
}

func (i *incident) addXids(more ...raised) {
	// This is more than there are serious codes.
	const maxCodes = 48
	for _, r := range more {
		n := slices.IndexFunc(i.xids, func(other raised) bool { return other.Code == r.Code && other.Switch == r.Switch })
		switch {
		case n < 0 && len(i.xids) < maxCodes:
			i.xids = append(slices.Clip(i.xids), r)
		case n >= 0 && r.Fatality != gpu.Unstated && r.Fatality != i.xids[n].Fatality:
			i.xids = slices.Clone(i.xids)
			i.xids[n] = r
		}
	}
}
