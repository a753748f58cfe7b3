package report

import (
	"fmt"
	"slices"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// pageUnfoldedEpisodes is how many rows page.css shows until the reader asks for all.
const pageUnfoldedEpisodes = 5

type pageEpisodes struct {
	Caption, Note string
	Rows          []pageEpisode
	Folded        bool
}

type pageEpisode struct {
	Number  int
	Running bool
	// ID stays the same from one update to the next, while Number may change.
	ID, Class                                       string
	Start, Length, Cause, MHz, Celsius, Watts, Lost string
}

func (r *Report) pageEpisodes(a *assessment) *pageEpisodes {
	worst := a.Detail.WorstEpisodes
	if len(worst) == 0 || a.singleReading() {
		return nil
	}
	var all uint64
	for _, episodes := range a.span.Totals.Episodes {
		all += episodes
	}
	table := &pageEpisodes{Caption: "faults first, then by clock lost", Folded: len(worst) > pageUnfoldedEpisodes}
	if all > uint64(len(worst)) {
		table.Caption += fmt.Sprintf(", of %d in all", all)
	}
	if slices.ContainsFunc(worst, func(e aggregate.Episode) bool { return e.Unseen }) {
		table.Note = "≈ Only the driver's counter showed this episode. Its length is exact, its start is approximate, and its depth is unknown."
	}
	for i, e := range worst {
		row := pageEpisode{
			Number: i + 1, ID: fmt.Sprintf("%s-%d", e.Cause, e.Start.Milliseconds()), Class: e.Cause.String(),
			Start: r.moment(e.Start, toTheMillisecond), Length: pageLength(e.Length), Cause: causeName(e.Cause),
			MHz: pageReading(e.SMClock.Min, e.SMClock.Valid), Celsius: pageReading(e.Temperature.Max, e.Temperature.Valid),
			Watts: pageReading(e.Power.Max, e.Power.Valid), Lost: "unknown", Running: e.Running,
		}
		switch {
		case e.Unseen:
			row.Start = "≈ " + row.Start
		case a.Figures.CountsLoss():
			row.Lost = pageLength(time.Duration(e.ClockLost * float64(time.Second)))
		}
		table.Rows = append(table.Rows, row)
	}
	return table
}

func pageReading(value float64, known bool) string {
	if !known {
		return "unknown"
	}
	return words.Whole(value)
}

// pageLength keeps the milliseconds of a short episode.
func pageLength(d time.Duration) string {
	if d >= time.Second && d < 10*time.Second {
		return fmt.Sprintf("%.3f s", d.Seconds())
	}
	return words.Duration(d)
}
