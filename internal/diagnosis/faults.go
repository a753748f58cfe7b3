package diagnosis

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/store"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

const (
	// silence is how long a GPU must give no reading to have stopped answering.
	silence = 2 * time.Second
	// longOutage is longer than a job that is starting blocks the driver for.
	longOutage = 5 * time.Second

	lookForXids = "Look for Xid errors in dmesg."
)

func (e *evidence) when(at time.Duration) string {
	if text := e.node.TimeText(at); text != "" {
		return "at " + text
	}
	return words.Duration(at) + " into the log"
}

func (e *evidence) noAnswer() *outcome {
	s := e.State
	last, ever := s.LastReading()
	// A log may have only [N/A] for a card, which is not the card's fault.
	failed := e.node.Source.ReportsOutages || slices.ContainsFunc(s.Signals[:], func(s aggregate.SignalState) bool { return s.Errors > 0 })
	if s.Fault == nil && (s.Up || e.node.Now-last < silence && ever || !ever && !failed) {
		return e.cameBack()
	}

	found := &outcome{Finding: Finding{"It has never answered", lookForXids}}
	if ever {
		found.Text, found.since = "It last answered "+e.when(last)+", and has been silent for "+words.Duration(e.node.Now-last), &last
	}
	if s.Fault != nil {
		found.Text += ": " + gpu.Printable(s.Fault.Error())
		found.Advice = remedy(s.Fault)
	}
	found.Text += "."
	return found
}

func remedy(err error) string {
	if text := gpu.Remedy(err); text != "" {
		return gpu.Printable(text)
	}
	return lookForXids
}

func (e *evidence) cameBack() *outcome {
	from := e.eventsFrom(store.LongWindow)
	for _, outage := range slices.Backward(e.State.Outages) {
		length := outage.End - outage.Start
		if outage.End >= from && (!errors.Is(outage.Cause, gpu.ErrSilent) || length >= longOutage) {
			text := fmt.Sprintf("It has recovered. It stopped answering %s, and came back after %s: %s.",
				e.when(outage.Start), words.Duration(length), gpu.Printable(outage.Cause.Error()))
			return &outcome{Finding: Finding{text, remedy(outage.Cause)}, since: &outage.Start}
		}
	}
	return nil
}

func lookUp(table []criteria.Code, code uint64) criteria.Code {
	if i := slices.IndexFunc(table, func(c criteria.Code) bool { return c.Code == code }); i >= 0 {
		return table[i]
	}
	return criteria.Code{Code: code, Severity: string(Notice), Action: string(None)}
}

// xids reports the Xids of one severity that came at or after from.
func (e *evidence) xids(severity Severity, from time.Duration) *outcome {
	if len(e.State.Xids) == 0 {
		return nil
	}
	var codes []criteria.Code
	first, last := e.node.Now, time.Duration(0)
	for _, number := range slices.Sorted(maps.Keys(e.State.Xids)) {
		xid, code := e.State.Xids[number], lookUp(e.Xids, number)
		if xid.Last < from || Severity(code.Severity) != severity {
			continue
		}
		codes, first, last = append(codes, code), min(first, xid.Last), max(last, xid.Last)
		if xid.First >= from {
			first = min(first, xid.First)
		}
	}
	if len(codes) == 0 {
		return nil
	}
	slices.SortStableFunc(codes, func(a, b criteria.Code) int { return Action(a.Action).rank() - Action(b.Action).rank() })
	var names []string
	for _, code := range codes {
		name := fmt.Sprint("Xid ", code.Code)
		if code.Meaning != "" {
			name += " (" + code.Meaning + ")"
		}
		names = append(names, name)
	}
	text := words.List(names) + ", last raised " + e.when(last) + "."
	return &outcome{Finding: Finding{Text: text}, action: Action(codes[0].Action), since: &first}
}

func (e *evidence) seriousXid() *outcome {
	found := e.xids(Problem, e.eventsFrom(e.EventAlertSeconds.Duration()))
	if found != nil {
		found.Advice = "Drain the GPU and save the output of nvidia-bug-report.sh. Then " + found.action.Words() + "."
	}
	return found
}

func (e *evidence) otherXid() *outcome {
	found := e.xids(Notice, e.eventsFrom(store.LongWindow))
	if found != nil {
		found.Advice = "That alone is no fault of the GPU. dmesg has the details."
	}
	return found
}

// holds returns an outcome with these sentences if the condition is true.
func holds(condition bool, text, advice string) *outcome {
	if !condition {
		return nil
	}
	return &outcome{Finding: Finding{text, advice}}
}

func (e *evidence) uncorrectableECC() *outcome {
	n := uint64(e.State.Values[gpu.Key{Reading: gpu.ECCErrors, Label: gpu.Uncorrectable}])
	return holds(n > 0, "The driver reports "+words.Count(n, "uncorrectable ECC error")+".",
		"Drain and reset the GPU. If the errors come back, have it replaced.")
}

func (e *evidence) rowRemapPending() *outcome {
	pending, _ := e.State.Value(gpu.RowRemapPending)
	return holds(pending > 0, "A faulty memory row is waiting to be remapped.", "Drain and reset the GPU, which completes the remapping.")
}

func (e *evidence) rowRemapFailed() *outcome {
	failed, _ := e.State.Value(gpu.RowRemapFailed)
	return holds(failed > 0, "A faulty memory row could not be remapped.", "A reset does not cure that. Have the GPU replaced.")
}

func (e *evidence) recoveryPending() *outcome {
	number, _ := e.State.Value(gpu.RecoveryAction)
	if number == 0 {
		return nil
	}
	text := fmt.Sprintf("The driver asks for recovery action %.0f", number)
	code := lookUp(e.RecoveryActions, uint64(number))
	if code.Meaning == "" {
		return &outcome{Finding: Finding{text + ", which is newer than this program.", "nvidia-smi -q names it."}}
	}
	return &outcome{Finding: Finding{text + ": " + code.Meaning + ".", "Drain the GPU first."}, action: Action(code.Action)}
}
