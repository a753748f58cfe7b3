package smilog

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
)

var errNoHeader = errors.New("there is no header above it that names a clock, reason, power, temperature or utilisation column of nvidia-smi")

// table reads the formats that have a row on each line: CSV and dmon.
type table struct {
	*lines
	vocabulary *vocabulary
	columns    string // from --replay.columns
	layout     *layout
	times      timeParser
	lastCell   string
	hasRows    bool
}

func (t *table) next() (*row, error) {
	for t.lines.next() {
		if r, err := t.take(); r != nil || err != nil {
			return r, err
		}
	}
	return nil, io.EOF
}

// take reads the current line. It returns nil for a header, and for a line that it skips.
func (t *table) take() (*row, error) {
	r, rowErr := t.parse(numberedLine{t.number, t.text})
	if rowErr == nil {
		if last := r.cells[len(r.cells)-1]; t.terminated || !isCut(last, t.lastCell) {
			t.layout, t.lastCell, t.hasRows = r.layout, last, true
			return r, nil
		}
	}
	if !t.terminated && t.hasRows {
		t.cutOff = true
		return nil, nil
	}
	isHeader, err := t.readHeader(t.text)
	if err != nil {
		return nil, fmt.Errorf("line %d: %w", t.number, err)
	}
	if !isHeader {
		// A row that does not fit its header explains more than a title above the header does.
		if errors.Is(t.firstSkipped, errNoHeader) && t.layout != nil && !t.hasRows {
			t.firstSkipped = nil
		}
		t.Skip(t.number, rowErr)
	}
	return nil, nil
}

// rowsAboveHeader reads the skipped lines again, now that the header is known.
// dmon repeats its header, so the tail of its output begins with rows.
func (t *table) rowsAboveHeader(skipped []numberedLine) (found []*row) {
	if t.layout.separator != 0 {
		return nil
	}
	t.skipped, t.firstSkipped = 0, nil
	for _, line := range skipped {
		if r, err := t.parse(line); err == nil {
			found = append(found, r)
		} else {
			t.Skip(line.number, err)
		}
	}
	return found
}

// readHeader takes a line that is no row as the header, if it is one. A header
// may come again, and with other columns, where logs were appended.
func (t *table) readHeader(line string) (bool, error) {
	separator := separatorOf(line)
	if t.columns != "" {
		return t.isReplacedHeader(split(line, separator)), nil
	}
	names, commented := strings.CutPrefix(strings.Trim(line, " \t\ufeff"), "#")
	if commented && (separator == '\t' || !strings.Contains(line, string(separator))) {
		separator = 0
	} else if !commented {
		names = line
	}
	cells := split(names, separator)
	// Any text can have a name such as "time" or "gpu", so a wrong unit counts only in a line that names a signal.
	l, err := t.vocabulary.layoutOf(cells, separator)
	if l != nil && l.hasSignal() {
		if err != nil {
			return false, err
		}
		t.layout = l
		return true, nil
	}
	return separator == 0 && isDmonUnits(cells), nil
}

// isReplacedHeader knows a header by its form alone, because --replay.columns has the names.
func (t *table) isReplacedHeader(cells []string) bool {
	return len(cells) >= len(split(t.columns, ',')) && !slices.ContainsFunc(cells, isNumeric)
}

func isNumeric(cell string) bool { return cell != "" && cell[0] >= '0' && cell[0] <= '9' }

func isDmonUnits(cells []string) bool {
	return slices.ContainsFunc(cells, func(cell string) bool { return strings.EqualFold(cell, "Idx") })
}

func (t *table) parse(line numberedLine) (*row, error) {
	l := t.layout
	if l == nil && t.columns != "" {
		// The separator is known only from a line that is a row.
		l, _ = t.vocabulary.layoutOf(split(t.columns, ','), separatorOf(line.text))
	}
	if l == nil {
		return nil, errNoHeader
	}

	cells := split(line.text, l.separator)
	for len(cells) > l.width && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	if len(cells) != l.width {
		return nil, fmt.Errorf("it has %d values for %d columns", len(cells), l.width)
	}

	r := &row{layout: l, line: line.number, cells: cells}
	if l.has(colTimestamp) {
		stamp := r.cell(colTimestamp)
		if l.has(colDate) {
			stamp = r.cell(colDate) + " " + stamp
		}
		var err error
		if r.time, err = t.times.parse(stamp); err != nil {
			return nil, err
		}
	}
	return r, r.parseSignals()
}

// isCut tells whether the last cell of a file looks like the start of a value,
// by the one above it: 17 under 1755 does, and 0 % under 100 % does not.
func isCut(cell, above string) bool {
	if len(cell) >= len(above) {
		return false
	}
	end, endAbove := rune(0), rune(above[len(above)-1])
	if cell != "" {
		end = rune(cell[len(cell)-1])
	}
	return end != ']' && (unicode.IsDigit(end) || end != endAbove)
}

// checkColumns says what is wrong with the value of --replay.columns.
func checkColumns(columns string) error {
	if columns == "" {
		return nil
	}
	l, err := newVocabulary().layoutOf(split(columns, ','), ',')
	if err == nil && (l == nil || !l.hasSignal()) {
		err = errors.New("it names no clock, reason, power, temperature or utilisation column of nvidia-smi")
	}
	if err != nil {
		return fmt.Errorf("--replay.columns: %w", err)
	}
	return nil
}
