package report

import (
	"regexp"
	"strings"

	"github.com/fatih/color"

	"github.com/gpupulse/gpupulse_exporter/internal/diagnosis"
)

// Colour paints the text of a report for a terminal. It works on the finished text, so
// that a report from a running exporter needs to carry no control sequences.
func Colour(text string) string {
	answer, rest, _ := strings.Cut(text, "\n")
	// The lines that continue the first are indented.
	for strings.HasPrefix(rest, " ") {
		var more string
		more, rest, _ = strings.Cut(rest, "\n")
		answer += "\n" + more
	}
	for state := range diagnosis.NumStates {
		if look := lookOf(state); look.colour != color.Reset {
			rest = regexp.MustCompile(look.mark+"+").ReplaceAllStringFunc(rest, painter(look.colour))
		}
	}
	rest = entryHeading.ReplaceAllStringFunc(rest, func(match string) string {
		heading, label, _ := strings.Cut(match, "\n")
		return painter(color.Bold)(heading) + "\n" + label
	})
	return painter(color.Bold, answerColour(answer))(answer) + "\n" + rest
}

// entryHeading matches the heading of a finding, with the label of its first line.
var entryHeading = regexp.MustCompile(`(?m)^\S.*\n  (GPUs|When|Seen)  `)

func answerColour(answer string) color.Attribute {
	switch {
	case strings.HasPrefix(answer, problemOpening):
		return color.FgRed
	case answer == allClear+".":
		return color.FgGreen
	default:
		return color.FgYellow
	}
}

func painter(attributes ...color.Attribute) func(string) string {
	paint := color.New(attributes...)
	// The library would go by standard output, but the report can be for standard error.
	paint.EnableColor()
	return func(text string) string { return paint.Sprint(text) }
}
