package smilog

import (
	"io"
	"strings"
)

// textReport reads the output of nvidia-smi -q, in which indentation shows
// which section a value belongs to.
type textReport struct {
	report
	gpuIndent int
	// path has the sections that are open inside the current GPU, and indents their depths.
	path    []string
	indents []int
}

func (t *textReport) next() (*row, error) {
	for t.lines.next() {
		text := strings.TrimPrefix(t.text, "\ufeff")
		line, indent := strings.TrimSpace(text), len(text)-len(strings.TrimLeft(text, " \t"))
		if t.current != nil && (indent <= t.gpuIndent || busIDOfHeading(line) != "") {
			t.unread()
			if r := t.endGPU(); r != nil {
				return r, nil
			}
			continue
		}
		t.take(line, indent)
	}
	if r := t.endGPU(); r != nil {
		return r, nil
	}
	return nil, io.EOF
}

func (t *textReport) take(line string, indent int) {
	if busID := busIDOfHeading(line); busID != "" {
		t.beginGPU(busID)
		t.gpuIndent, t.path, t.indents = indent, t.path[:0], t.indents[:0]
		return
	}
	name, value, _ := strings.Cut(line, ":")
	name, value = canonical(name), strings.TrimSpace(value)
	if t.current == nil {
		switch {
		case beginsReport(line):
			t.setTime(value)
		case name == "driverversion" && value != "":
			t.driver = value
		case name == "attachedgpus":
			t.setAttached(value)
		case name != "nvsmilog" && !strings.Contains(line, " : "):
			t.ignored++
		}
		return
	}

	depth := len(t.indents)
	for depth > 0 && t.indents[depth-1] >= indent {
		depth--
	}
	t.path, t.indents = append(t.path[:depth], name), append(t.indents[:depth], indent)
	if c, known := t.byPath[strings.Join(t.path, "/")]; known && !t.terminated && t.isCut(c, value) {
		t.cutOff = true
		return
	}
	t.add(t.path, value)
}

// isCut tells whether a value at the very end of the file is incomplete.
func (t *textReport) isCut(c column, value string) bool {
	if stateOf(value) != present {
		return false
	}
	if c.isReason() {
		_, err := parseActive(value)
		return err != nil
	}
	return !strings.HasSuffix(value, t.columns[c].Unit)
}

// beginsReport knows the line with a report's time.
func beginsReport(line string) bool {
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
	return strings.Count(text, ":") == 2 && strings.Count(text, ".") == 1 && strings.Trim(text, "0123456789abcdefABCDEF:.") == ""
}
