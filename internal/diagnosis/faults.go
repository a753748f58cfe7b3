package diagnosis

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis/criteria"
	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

const (
	// silence is how long a GPU must give no reading to have stopped answering.
	silence = 2 * time.Second
	// longOutage is longer than a job that is starting blocks the driver for.
	longOutage = 5 * time.Second

	// toleratedSilence is the share of the time for which delayed calls may come without adding up.
	toleratedSilence = 0.1

	lookForXids = "Look for Xid errors in dmesg."
)

func (e *evidence) when(at time.Duration) string {
	if text := e.node.TimeText(at); text != "" {
		return "at " + text
	}
	return words.Duration(at) + " into the log"
}

// time is when for use after "from" or "to".
func (e *evidence) time(at time.Duration) string { return strings.TrimPrefix(e.when(at), "at ") }

func (e *evidence) noAnswer() *outcome {
	s := e.State
	last, ever := s.LastReading()
	// A log may have only [N/A] for a card, which is not the card's fault.
	failed := e.node.Source.ReportsOutages || slices.ContainsFunc(s.Signals[:], func(s aggregate.SignalState) bool { return s.Errors > 0 })
	if !e.present() || s.Fault == nil && (s.Up || e.node.Now-last < silence && ever || !ever && !failed) {
		return nil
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

func outageRules() []rule {
	return []rule{{kind: event, tolerated: toleratedSilence, describe: func(e *evidence) *outcome {
		i := e.incident
		text := "It stopped answering " + e.when(i.Start)
		switch {
		case i.times > 1:
			text += fmt.Sprintf(", and was silent %d times, for %s of %s", i.times, words.Duration(i.down), words.Duration(i.End-i.Start))
		case !i.holding:
			text += ", and came back after " + words.Duration(i.down)
		}
		if !i.holding {
			text = "It has recovered. " + text
		}
		return &outcome{Finding: Finding{text + ": " + gpu.Printable(i.cause.Error()) + ".", remedy(i.cause)}}
	}}}
}

func lookUp(table []criteria.Code, code uint64) criteria.Code {
	if i := slices.IndexFunc(table, func(c criteria.Code) bool { return c.Code == code }); i >= 0 {
		return table[i]
	}
	return criteria.Code{Code: code, Severity: string(Notice), Action: string(None)}
}

func xidRules(serious bool) []rule {
	return []rule{{kind: event, describe: func(e *evidence) *outcome {
		found := e.xids()
		found.Advice = "That alone is no fault of the GPU. dmesg has the details."
		if serious {
			found.Advice = "Drain the GPU and save the output of nvidia-bug-report.sh. Then " + found.action.Words() + "."
		}
		return found
	}}}
}

// xids names the codes of an incident, the most drastic first.
func (e *evidence) xids() *outcome {
	var codes []criteria.Code
	for _, number := range slices.Sorted(slices.Values(e.incident.xids)) {
		codes = append(codes, lookUp(e.Xids, number))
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
	text := words.List(names) + ", last raised " + e.when(e.incident.End) + "."
	return &outcome{Finding: Finding{Text: text}, action: Action(codes[0].Action)}
}

func says(text, advice string) *outcome { return &outcome{Finding: Finding{text, advice}} }

// holds returns an outcome with these sentences if the condition is true.
func holds(condition bool, text, advice string) *outcome {
	if !condition {
		return nil
	}
	return says(text, advice)
}

func uncorrectableECC(count float64) *outcome {
	return says("The driver reports "+words.Count(uint64(count), "uncorrectable ECC error")+".",
		"Drain and reset the GPU. If the errors come back, have it replaced.")
}

func rowRemapPending(float64) *outcome {
	return says("A faulty memory row is waiting to be remapped.", "Drain and reset the GPU, which completes the remapping.")
}

func rowRemapFailed(float64) *outcome {
	return says("A faulty memory row could not be remapped.", "A reset does not cure that. Have the GPU replaced.")
}

func recoveryPending(number float64) *outcome {
	text := fmt.Sprintf("The driver asks for recovery action %.0f", number)
	code := lookUp(criteria.Get().RecoveryActions, uint64(number))
	if code.Meaning == "" {
		return &outcome{Finding: Finding{text + ", which is newer than this program.", "nvidia-smi -q names it."}}
	}
	return &outcome{Finding: Finding{text + ": " + code.Meaning + ".", "Drain the GPU first."}, action: Action(code.Action)}
}
