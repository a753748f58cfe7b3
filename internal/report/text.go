package report

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// TextOptions says how to write the text.
type TextOptions struct {
	// Width is the number of columns.
	Width int
	// Verbose gives each GPU its own row and findings, and adds what few people need.
	Verbose bool
}

// WriteText writes the report for people. The answer is its first line.
func (r *Report) WriteText(w io.Writer, options TextOptions) error {
	width := options.Width
	blocks := []string{
		paragraphs(width, r.headline()+".") + paragraphs(width, r.opening()...) + paragraphs(width, r.warning()),
		paragraphs(width, r.scope()),
		r.overview(options),
		table(r.burnTable()),
	}
	for _, e := range r.entries(options.Verbose) {
		blocks = append(blocks, e.text(width))
	}
	closing := paragraphs(width, r.rhythmSentence())
	if options.Verbose {
		blocks = append(blocks, table(r.figureTable()), table(r.usageTable()), table(r.incidentTable()), table(r.episodeTable()))
		closing += paragraphs(width, r.energySentence(), r.powerSentence(), r.resolutionSentence(), r.noActivitySentence())
	}
	for _, note := range r.notes(options.Verbose) {
		closing += paragraphs(width, "Note: "+note)
	}
	_, err := io.WriteString(w, strings.Join(nonEmpty(append(blocks, closing)...), "\n"))
	return err
}

func (e entry) text(width int) string {
	text := paragraphs(width, e.Heading)
	for _, line := range e.Lines() {
		label := fmt.Sprintf("  %-6s", line.Label)
		text += wrap(label, strings.Repeat(" ", len(label)), line.Text, width)
	}
	return text
}

// resolutionSentence says how much detail the source has. It gives the finest
// of the GPUs, because a value that rarely changes hides how often it is refreshed.
func (r *Report) resolutionSentence() string {
	var periods []string
	signals := map[string][]string{}
	for signal := range aggregate.PolledSignals() {
		var finest time.Duration
		for _, a := range r.gpus {
			if seen := a.Signals[signal].Resolution; seen > 0 && (finest == 0 || seen < finest) {
				finest = seen
			}
		}
		if finest == 0 {
			continue
		}
		period := words.Duration(finest)
		if signals[period] == nil {
			periods = append(periods, period)
		}
		signals[period] = append(signals[period], signal.Info().Title)
	}
	if len(periods) == 0 {
		return ""
	}
	for i, period := range periods {
		periods[i] = "every " + period + " for " + words.List(signals[period])
	}
	return "New values were seen " + strings.Join(periods, "; ") + "."
}

func (r *Report) powerSentence() string {
	sum := r.power()
	if len(r.gpus) < 2 || sum.Range.Min == sum.Range.Max {
		return ""
	}
	return fmt.Sprintf("Together the GPUs drew from %.0f to %.0f W, with a median of %.0f W. The largest swing within a second was %.0f W.",
		sum.Range.Min, sum.Range.Max, sum.Quantiles.P50, sum.MaxSwing)
}
