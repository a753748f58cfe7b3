package smilog

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

var errNoHeader = errors.New("there is no header above it that names a clock, reason, power, temperature or utilisation column of nvidia-smi")

// table reads the formats that have a row on each line: CSV and dmon.
type table struct {
	lines      *lines
	vocabulary *vocabulary
	// columns is the value of --replay.columns.
	columns string
	// layout is that of the last header. It is nil above the first.
	layout *layout
	times  timeParser
	// lastCell is the last cell of the previous row.
	lastCell string
	hasRows  bool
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
	line := t.lines.current()
	r, rowErr := t.parse(line)
	if rowErr == nil {
		if t.lines.terminated || !t.looksCut(r) {
			t.layout = r.layout
			t.lastCell = r.cells[len(r.cells)-1]
			t.hasRows = true
			return r, nil
		}
	}
	if !t.lines.terminated && t.hasRows {
		t.lines.cutOff = true
		return nil, nil
	}
	isHeader, err := t.readHeader(line.text)
	if err != nil {
		return nil, fmt.Errorf("line %d: %w", line.number, err)
	}
	if !isHeader {
		t.skip(line, rowErr)
	}
	return nil, nil
}

func (t *table) skip(line numberedLine, why error) {
	// A kernel log that was appended is no damage to the log, however long it is.
	if t.hasRows && isOfKernel(line) {
		return
	}
	skipped := &t.lines.skipped
	// A row that does not fit its header explains more than a title above the header does.
	awaitsFirstRow := t.layout != nil && !t.hasRows
	if awaitsFirstRow && errors.Is(skipped.first, errNoHeader) {
		skipped.first = nil
	}
	skipped.add(line.number, why)
}

// rowsAboveHeader reads the skipped lines again, now that the header is known.
// dmon repeats its header, so the tail of its output begins with rows.
func (t *table) rowsAboveHeader(preamble []numberedLine) (found []*row) {
	if t.layout.separator != spaces {
		return nil
	}
	t.lines.skipped = skippedLines{}
	for _, line := range preamble {
		if r, err := t.parse(line); err == nil {
			found = append(found, r)
		} else {
			t.lines.skipped.add(line.number, err)
		}
	}
	return found
}

// readHeader takes a line that is no row as the header, if it is one. A header
// may come again, and with other columns, where logs were appended.
func (t *table) readHeader(line string) (isHeader bool, err error) {
	if t.columns != "" {
		return t.isReplacedHeader(line), nil
	}
	names, separator := splitHeader(line)
	layout, wrongUnit := t.vocabulary.layoutOf(names, separator)
	// Any text can have a name such as "time" or "gpu", so a wrong unit counts only in a line that names a signal.
	if !layout.hasSignal() {
		return separator == spaces && isDmonUnits(names), nil
	}
	if wrongUnit != nil {
		return false, wrongUnit
	}
	t.layout = layout
	return true, nil
}

// splitHeader knows dmon's header by its # and by the blanks between its names. A CSV header may have a # too.
func splitHeader(line string) (names []string, separator byte) {
	separator = separatorOf(line)
	uncommented, isCommented := strings.CutPrefix(strings.Trim(line, " \t\ufeff"), "#")
	if !isCommented {
		return split(line, separator), separator
	}
	if separator == '\t' || strings.IndexByte(line, separator) < 0 {
		separator = spaces
	}
	return split(uncommented, separator), separator
}

// isReplacedHeader knows a header by its form alone, because --replay.columns has the names.
func (t *table) isReplacedHeader(line string) bool {
	cells := split(line, separatorOf(line))
	return len(cells) >= len(split(t.columns, ',')) && !slices.ContainsFunc(cells, beginsWithDigit)
}

// isDmonUnits knows the second line of dmon's header.
func isDmonUnits(cells []string) bool {
	return slices.ContainsFunc(cells, func(cell string) bool { return strings.EqualFold(cell, "Idx") })
}

func (t *table) parse(line numberedLine) (*row, error) {
	layout := t.layout
	if layout == nil && t.columns != "" {
		// The separator is known only from a line that is a row. checkColumns has already seen any error.
		layout, _ = t.vocabulary.layoutOf(split(t.columns, ','), separatorOf(line.text))
	}
	if layout == nil {
		return nil, errNoHeader
	}

	cells := split(line.text, layout.separator)
	// A spreadsheet can add empty cells at the end.
	for len(cells) > layout.width && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	if len(cells) != layout.width {
		return nil, fmt.Errorf("it has %d values for %d columns", len(cells), layout.width)
	}

	r := &row{layout: layout, line: line.number, cells: cells}
	if r.has(colTimestamp) {
		timestamp := r.cell(colTimestamp)
		if r.has(colDate) {
			timestamp = r.cell(colDate) + " " + timestamp
		}
		var err error
		if r.time, err = t.times.parse(timestamp); err != nil {
			return nil, err
		}
	}
	return r, r.parseSignals()
}

// looksCut tells whether the last cell of a file looks like the start of a value,
// by the one above it: 17 under 1755 does, and 0 % under 100 % does not.
func (t *table) looksCut(r *row) bool {
	cell := r.cells[len(r.cells)-1]
	above := t.lastCell
	if len(cell) >= len(above) {
		return false
	}
	if cell == "" {
		return true
	}
	// The counts of two GPUs differ in length, so 3 under 12 is whole.
	if r.layout.endsInCount() {
		return strings.HasPrefix(above, cell)
	}
	end := cell[len(cell)-1]
	endsInSameUnit := !isDigit(end) && end == above[len(above)-1]
	return end != ']' && !endsInSameUnit
}

// checkColumns says what is wrong with the value of --replay.columns.
func checkColumns(columns string) error {
	if columns == "" {
		return nil
	}
	layout, wrongUnit := newVocabulary().layoutOf(split(columns, ','), ',')
	if wrongUnit != nil {
		return fmt.Errorf("--replay.columns: %w", wrongUnit)
	}
	if !layout.hasSignal() {
		return errors.New("--replay.columns: it names no clock, reason, power, temperature or utilisation column of nvidia-smi")
	}
	return nil
}
