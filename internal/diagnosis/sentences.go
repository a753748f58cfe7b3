package diagnosis

import (
	"fmt"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// ClockOfReference gives the mean busy clock, as in "510 of 1755".
func (f Figures) ClockOfReference() string {
	if f.State.ReferenceMHz == 0 {
		return words.Whole(f.MeanClock())
	}
	return fmt.Sprintf("%.0f of %.0f", f.MeanClock(), f.State.ReferenceMHz)
}

// clockSentence says what the clock did, and what that cost: a fault only what it added, and
// the design only the rest. Like unseenSentence, it is empty or starts with a space.
func (e *evidence) clockSentence() string {
	mean, lowest := e.MeanClock(), e.Span.Extremes.BusySMClock.Min
	if mean == 0 || !e.Loaded() {
		return ""
	}
	when := " While busy"
	if e.incident != nil {
		when = " In the affected seconds" // its figures leave out the incident's pauses
	}
	text := when + ", the clock averaged " + e.ClockOfReference() + " MHz"
	if lowest < 0.9*mean {
		text += fmt.Sprintf(" and fell to %.0f", lowest)
	}
	a := accountOf(e.tallies())
	done, fault, design := a.Seconds[Working], a.Seconds[SlowedByFault], a.Seconds[SlowedByDesign]
	lost, atMost, than := design, a.AtMost[SlowedByDesign], ""
	if i := e.incident; i != nil && i.rule.cost != nil {
		lost, atMost = i.cost.fault, mostlyBounded(i.cost.bounded, i.cost.fault)
		if design > fault/20 && lost <= fault && lost < done {
			than = " than it would anyway"
		}
	} else if done += fault; fault > design/20 {
		text = e.faultlessClock()
	}
	switch extra := lost / done; {
	case extra >= 0.01 && extra < 100: // at more, the clock reads zero
		text += ", so this work takes " + longer(extra, atMost) + than
	case extra < 0.01 && fault+design < 0.01*done && e.WorkLostShare() >= e.NotableLoss:
		text += ", but this work waits for memory, and is hardly slower"
	}
	return text + "."
}

func upTo(atMost bool, otherwise string) string {
	if atMost {
		return "up to "
	}
	return otherwise
}

func longer(extra float64, atMost bool) string {
	if extra >= 1 {
		return fmt.Sprintf("%s%.1f times as long", upTo(atMost, "about "), 1+extra)
	}
	return upTo(atMost, "about ") + words.Percent(extra) + " longer"
}

// extraTimeSentence sets an incident's cost against all the work of the span, where that is much longer.
func (e *evidence) extraTimeSentence(i *incident) string {
	length, done := e.Span.End-e.Span.Start, e.tallies()[Working]
	if i.rule.kind != slowdown || i.Start < e.Span.Start || i.End > e.Span.End || share(i.End-i.Start, length) >= throughout || done <= 0 || i.cost.fault < 0.001*done {
		return ""
	}
	return " So all the work of these " + words.Duration(length) + " took " + longer(i.cost.fault/done, mostlyBounded(i.cost.bounded, i.cost.fault)) + "."
}

// unseenSentence tells about the episodes that were too short for a clock reading.
func (f Figures) unseenSentence(cause aggregate.Cause) string {
	t := &f.Span.Totals
	if t.UnseenEpisodes[cause] == 0 {
		return ""
	}
	return fmt.Sprintf(" Only the driver's counter showed %d of %s, so their depth is unknown.",
		t.UnseenEpisodes[cause], words.Count(t.Episodes[cause], "episode"))
}

// extent says for how much of the time a cause held, and in how many episodes.
func (f Figures) extent(cause aggregate.Cause) string {
	t := &f.Span.Totals
	throttled, episodes := t.Throttled[cause], t.Episodes[cause]
	if f.State.Loop.Samples == 1 {
		return "in the only reading"
	}
	text := "for " + words.Percent(f.busyShareOf(cause)) + " of busy time"
	if length := f.Span.End - f.Span.Start; !f.Loaded() || t.BusyByCause[cause] < throttled/2 || share(t.Observed, length) < throughout {
		text = "for " + words.Duration(throttled) + " of " + words.Duration(length)
	}
	if episodes > 1 {
		text += fmt.Sprintf(", in %d episodes of %s on average", episodes, words.Duration(throttled/time.Duration(episodes)))
	}
	return text
}

// faultlessClock is for a span with a fault, whose low clock must not be called normal.
func (e *evidence) faultlessClock() string {
	mhz := e.State.ReferenceMHz * (1 - e.watch.habits.work.ownLoss.Max)
	if t := &e.Span.Totals; t.ClockKnown[aggregate.PowerCap] > 0 {
		mhz = e.State.ReferenceMHz * (1 - t.ClockLost[aggregate.PowerCap]/t.ClockKnown[aggregate.PowerCap].Seconds())
	}
	return fmt.Sprintf(" Apart from faults, the clock averaged %.0f of %.0f MHz", mhz, e.State.ReferenceMHz)
}
