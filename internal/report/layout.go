package report

import (
	"regexp"
	"strings"
	"text/tabwriter"
	"unicode/utf8"
)

// glue is a space at which wrap does not break.
const glue = "\x00"

// inseparable matches a figure with its unit, a GPU with its index, a date with its time, and an assumed zone.
var inseparable = regexp.MustCompile(`\d (°C|MHz|W|ms|s|min|h|GiB|MiB)\b|GPUs? \d|-\d\d \d\d:|\(taken as `)

func glued(text string) string { return strings.ReplaceAll(text, " ", glue) }

// wrap fills lines of that width. The first begins with first, and the others with rest.
func wrap(first, rest, text string, width int) string {
	text = inseparable.ReplaceAllStringFunc(text, glued)
	var lines []string
	for _, word := range strings.Fields(text) {
		last := len(lines) - 1
		switch {
		case last < 0:
			lines = append(lines, first+word)
		case widthOf(lines[last]+" "+word) <= width:
			lines[last] += " " + word
		default:
			lines = append(lines, rest+word)
		}
	}
	var wrapped strings.Builder
	for _, line := range lines {
		wrapped.WriteString(strings.TrimRight(strings.ReplaceAll(line, glue, " "), " ") + "\n")
	}
	return wrapped.String()
}

// paragraphs gives each text its own lines.
func paragraphs(width int, texts ...string) string {
	var all strings.Builder
	for _, text := range texts {
		all.WriteString(wrap("", "  ", text, width))
	}
	return all.String()
}

// table is empty if there is only a header.
func table(rows [][]string) string {
	if len(rows) < 2 {
		return ""
	}
	var text strings.Builder
	writer := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		_, _ = writer.Write([]byte(strings.Join(row, "\t") + "\n")) // a strings.Builder does not fail
	}
	_ = writer.Flush()
	return text.String()
}

// widthOf is that of the longest line.
func widthOf(text string) (width int) {
	for line := range strings.SplitSeq(text, "\n") {
		width = max(width, utf8.RuneCountInString(line))
	}
	return width
}
