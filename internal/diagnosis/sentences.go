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

// clockSentence says what the clock did, and what that means for the job. Like
// unseenSentence, it is empty or starts with a space.
func (f Figures) clockSentence() string {
	mean, lowest := f.MeanClock(), f.Span.Extremes.BusySMClock.Min
	if mean == 0 || !f.Loaded() {
		return ""
	}
	text := " While busy, the clock averaged " + f.ClockOfReference() + " MHz"
	if lowest < 0.9*mean {
		text += fmt.Sprintf(" and fell to %.0f", lowest)
	}
	switch factor := 1 / (1 - f.WorkLostShare()); {
	case factor > 100: // the clock reads zero
	case factor >= 1.5:
		text += fmt.Sprintf(", so compute-bound work takes about %.1f times as long", factor)
	case factor >= 1.01:
		text += ", so compute-bound work takes about " + words.Percent(factor-1) + " longer"
	}
	return text + "."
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
