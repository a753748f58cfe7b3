// Package manual lets tests hold the manual's examples against what the product prints.
//
// An example is a line that begins with "$ " in a console block, and the
// output below it. A line of only "…" stands for any number of lines that the
// page leaves out.
package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
)

const omission = "…"

// Example is a command and the output that a page shows for it.
type Example struct {
	Page    string
	Command string
	Shown   []string
}

// Read returns a page. Its path begins at the top of the repository.
func Read(t testing.TB, page string) string {
	t.Helper()
	_, thisFile, _, _ := runtime.Caller(0)
	text, err := os.ReadFile(filepath.Join(filepath.Dir(thisFile), "..", "..", page))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// Examples returns all the examples of a page.
func Examples(t testing.TB, page string) []Example {
	t.Helper()
	var examples []Example
	for _, block := range regexp.MustCompile("(?s)```console(\n.*?)\n```").FindAllStringSubmatch(Read(t, page), -1) {
		for _, text := range strings.Split(block[1], "\n$ ")[1:] {
			lines := strings.Split(text, "\n")
			examples = append(examples, Example{Page: page, Command: lines[0], Shown: lines[1:]})
		}
	}
	return examples
}

// Find returns the example of a page that has exactly this command.
func Find(t testing.TB, page, command string) Example {
	t.Helper()
	for _, example := range Examples(t, page) {
		if example.Command == command {
			return example
		}
	}
	t.Fatalf("%s has no example of the command %q", page, command)
	return Example{}
}

// Shows fails the test unless the page shows this output.
func (e Example) Shows(t testing.TB, output string) {
	t.Helper()
	if !matches(e.Shown, output, withoutTrailingSpace) {
		e.fail(t, output)
	}
}

// ShowsLike is Shows for a live run, whose figures are never the same twice.
// It compares the words, and ignores numbers, bars and the width of columns.
func (e Example) ShowsLike(t testing.TB, output string) {
	t.Helper()
	if !matches(e.Shown, output, withoutFigures) {
		e.fail(t, output)
	}
}

func (e Example) fail(t testing.TB, output string) {
	t.Helper()
	t.Errorf("For %q, %s shows:\n%s\nBut the output is:\n%s", e.Command, e.Page, strings.Join(e.Shown, "\n"), output)
}

// matches compares lines after simplify has removed what may differ.
func matches(shown []string, output string, simplify func(line string) string) bool {
	var pattern strings.Builder
	for _, line := range shown {
		if strings.TrimSpace(line) == omission {
			pattern.WriteString(`(?:.*\n)*`)
		} else {
			pattern.WriteString(regexp.QuoteMeta(simplify(line)) + `\n`)
		}
	}
	var printed strings.Builder
	for line := range strings.Lines(output) {
		printed.WriteString(simplify(line) + "\n")
	}
	return regexp.MustCompile(`\A` + pattern.String() + `\z`).MatchString(printed.String())
}

func withoutTrailingSpace(line string) string {
	return strings.TrimRight(line, " \n")
}

func withoutFigures(line string) string {
	figure := regexp.MustCompile(`\d+(?:[.,]\d+)*(?:e[+-]\d+)?|[█▓▒░·]+`)
	return strings.Join(strings.Fields(figure.ReplaceAllString(line, "#")), " ")
}
