package report

import (
	"bufio"
	"fmt"
	"go/doc/comment"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/gpupulse/gpupulse_exporter/aggregate"
	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
	"github.com/gpupulse/gpupulse_exporter/internal/verdict"
	"github.com/gpupulse/gpupulse_exporter/internal/words"
)

// WriteText writes the report for a terminal of that width.
func (r *Report) WriteText(w io.Writer, width int) error {
	out := bufio.NewWriter(w) // which keeps its first error for Flush
	say := func(text string) { _, _ = out.WriteString(wrap(text, width)) }
	say(r.warning())
	say(r.scope())
	_ = out.WriteByte('\n')
	_, _ = out.WriteString(r.accountText(width))
	writeTable(out, r.gpuTable())
	writeTable(out, r.usageTable())

	findings := r.findingLines()
	for _, note := range r.options.Notes {
		findings = append(findings, "Note: "+note)
	}
	for _, line := range findings {
		say(line)
	}
	if len(findings) > 0 {
		_ = out.WriteByte('\n')
	}
	writeTable(out, r.incidentTable())
	writeTable(out, r.episodeTable())

	if absence := r.absence(); absence != nil {
		say(absence.String())
	}
	say(r.resolutionSentence())
	say(r.noActivitySentence())
	say(r.powerSentence())
	say(r.rhythmSentence())
	say(r.paceSentence())
	say(r.headline() + ".")
	return out.Flush()
}

// writeTable writes nothing if there is only a header.
func writeTable(out *bufio.Writer, rows [][]string) {
	if len(rows) < 2 {
		return
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		_, _ = fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush()
	_ = out.WriteByte('\n')
}

// findingLines says once what several GPUs have in common, and gives each piece of advice once.
func (r *Report) findingLines() []string {
	var lines []string
	said := map[string]bool{}
	for _, a := range r.worstFirst() {
		for i, f := range a.findings {
			if said[f.Text()] {
				continue
			}
			if said[f.Advice] {
				f.Advice = ""
			}
			said[f.Text()], said[f.Advice] = true, true
			line := r.subject(a, f) + ": " + f.String()
			if i < len(a.Conditions) {
				line += " [" + conditionTag(a.Conditions[i]) + "]"
			}
			lines = append(lines, line)
		}
	}
	return lines
}

// conditionTag gives the names that flags and metrics use.
func conditionTag(c verdict.Condition) string {
	if c.Action == diagnosis.None {
		return string(c.Name)
	}
	return string(c.Name) + ": " + string(c.Action)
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

// glue is a space at which wrap does not break.
const glue = "\x00"

// wrap indents all lines but the first, and keeps a figure with its unit.
func wrap(text string, width int) string {
	if text == "" {
		return ""
	}
	const indent = "    "
	text = strings.NewReplacer(" °C", glue+"°C", " MHz", glue+"MHz", " W", glue+"W", " ms ", glue+"ms ", " s ", glue+"s ").Replace(text)
	printer := comment.Printer{TextPrefix: indent, TextWidth: width - len(indent)}
	lines := printer.Text(&comment.Doc{Content: []comment.Block{&comment.Paragraph{Text: []comment.Text{comment.Plain(text)}}}})
	return strings.ReplaceAll(string(lines[len(indent):]), glue, " ")
}

// subject names the GPUs that have the finding. A faulty one gets its bus id, so
// that a technician can find it.
func (r *Report) subject(a *assessment, f Finding) string {
	alike := r.where(func(b *assessment) bool {
		return slices.ContainsFunc(b.findings, func(other Finding) bool { return other.Text() == f.Text() })
	})
	if len(alike) == 1 && a.Problem() && a.PCIBusID != "" && f.Text() == a.findings[0].Text() {
		return names(alike) + " (" + a.PCIBusID + ")"
	}
	return names(alike)
}
