package diagnosis

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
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
		found.Text, found.since = "It last answered "+e.when(last), &last
	}
	if ever && e.node.Now > last {
		found.Text += ", and has been silent for " + words.Duration(e.node.Now-last)
	}
	if s.Remembered && !ever {
		found.Text = "It was here before the exporter last started, and is missing now"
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
		if e.State.Remembered {
			text = "It was found missing " + e.when(i.Start)
		}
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

func says(text, advice string) *outcome { return &outcome{Finding: Finding{text, advice}} }

// holds returns an outcome with these sentences if the condition is true.
func holds(condition bool, text, advice string) *outcome {
	if !condition {
		return nil
	}
	return says(text, advice)
}
