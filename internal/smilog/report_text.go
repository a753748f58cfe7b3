package smilog

import (
	"io"
	"strings"
)

// textReport reads the output of nvidia-smi -q, in which indentation shows
// which section a value belongs to.
type textReport struct {
	lines *lines
	rows  *reportRows
	// gpuIndent is the indentation of the current GPU's heading.
	gpuIndent int
	// path has the sections that are open inside the current GPU, and indents has the indentation of each.
	path    []string
	indents []int
}

func (t *textReport) next() (*row, error) {
	for t.lines.next() {
		text := strings.TrimPrefix(t.lines.text, "\ufeff")
		line := strings.TrimSpace(text)
		indent := len(text) - len(strings.TrimLeft(text, " \t"))
		busID := busIDOfHeading(line)
		switch {
		case !t.rows.isInGPU() && busID != "":
			t.beginGPU(busID, indent)
		case !t.rows.isInGPU():
			t.takeOutsideGPU(line)
		case indent > t.gpuIndent && busID == "":
			t.takeInsideGPU(line, indent)
		default:
			t.lines.unread()
			if r := t.rows.endGPU(); r != nil {
				return r, nil
			}
		}
	}
	if r := t.rows.endGPU(); r != nil {
		return r, nil
	}
	return nil, io.EOF
}

func (t *textReport) beginGPU(busID string, indent int) {
	t.rows.beginGPU(busID)
	t.gpuIndent = indent
	t.path = t.path[:0]
	t.indents = t.indents[:0]
}

func nameAndValue(line string) (name, value string) {
	name, value, _ = strings.Cut(line, ":")
	return canonical(name), strings.TrimSpace(value)
}

func (t *textReport) takeOutsideGPU(line string) {
	switch name, value := nameAndValue(line); {
	case isReportTime(line):
		t.rows.beginReportAt(value)
	case name == "driverversion" && value != "":
		t.rows.driver = value
	case name == "attachedgpus":
		t.rows.setAttachedGPUs(value)
	case name != "nvsmilog" && !strings.Contains(line, " : "):
		t.lines.ignored++
	}
}

func (t *textReport) takeInsideGPU(line string, indent int) {
	name, value := nameAndValue(line)
	depth := len(t.indents)
	for depth > 0 && t.indents[depth-1] >= indent {
		depth--
	}
	t.path = append(t.path[:depth], name)
	t.indents = append(t.indents[:depth], indent)

	c, known := t.rows.columnAt(t.path)
	if !known {
		return
	}
	if !t.lines.terminated && t.looksCut(c, value) {
		t.lines.cutOff = true
		return
	}
	t.rows.add(c, value)
}

// looksCut tells whether a value at the very end of the file is incomplete.
func (t *textReport) looksCut(c column, value string) bool {
	if stateOf(value) != present {
		return false
	}
	if c.isReason() {
		_, err := parseActive(value)
		return err != nil
	}
	return !strings.HasSuffix(value, t.rows.vocabulary.columns[c].Unit)
}

// isReportTime knows the line with a report's time, which begins the report.
func isReportTime(line string) bool {
	name, value, _ := strings.Cut(line, ":")
	return strings.EqualFold(strings.TrimSpace(name), "Timestamp") && strings.Count(value, ":") == 2
}

// busIDOfHeading returns the bus id of a line such as "GPU 00000000:19:00.0", or else nothing.
func busIDOfHeading(line string) string {
	if len(line) > len("GPU ") && strings.EqualFold(line[:len("GPU")], "GPU") {
		if id := strings.TrimSpace(line[len("GPU"):]); isBusID(id) {
			return id
		}
	}
	return ""
}

func isBusID(text string) bool {
	hasPunctuation := strings.Count(text, ":") == 2 && strings.Count(text, ".") == 1
	return hasPunctuation && strings.Trim(text, "0123456789abcdefABCDEF:.") == ""
}
