package smilog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

// maxPreambleBytes bounds the memory for the lines above the first row.
const maxPreambleBytes = 1 << 20

// maxStrayLines is how many unreadable lines a log may have if they are more than its rows.
const maxStrayLines = 100

// rowReader reads one format. It returns io.EOF after the last row.
type rowReader interface {
	next() (*row, error)
}

// noRows is the format of a file that has only messages of the kernel, or of nvidia-smi's failure.
type noRows struct{}

func (noRows) next() (*row, error) { return nil, io.EOF }

// Options has what some files do not say themselves.
type Options struct {
	// Columns is the list that was given to --query-gpu, for a log without a header.
	Columns string
	// Interval is the time between rows, for a log without timestamps. It is
	// also how long a single snapshot is taken to hold.
	Interval time.Duration
}

// File yields the rows of a file in any format that is known.
type File struct {
	lines   *lines
	options Options
	format  rowReader
	// firstRows were read to find the format, and have not been yielded yet.
	firstRows []*row
	rowCount  int
	// lastTime is that of the last row.
	lastTime time.Time
	// highestClocks is by model. It is empty unless the file was read twice.
	highestClocks map[string]float64
	notes         []string
}

// Open reads as far as it takes to know the format.
func Open(ctx context.Context, input io.Reader, options Options) (*File, error) {
	if err := checkColumns(options.Columns); err != nil {
		return nil, err
	}
	highest, err := highestClocks(ctx, input, options)
	if err != nil {
		return nil, err
	}
	file := &File{lines: newLines(input), options: options, highestClocks: highest}
	if err := file.findFormat(); err != nil {
		return nil, err
	}
	return file, nil
}

// findFormat reads up to the first line of a report, or the first row of a table.
func (f *File) findFormat() error {
	lines := f.lines
	vocabulary := newVocabulary()
	table := &table{lines: lines, vocabulary: vocabulary, columns: f.options.Columns}
	// preamble has the lines that the table has skipped.
	var preamble []numberedLine
	var refusal error
	for bytesRead := 0; lines.next(); bytesRead += len(lines.text) {
		if report := reportReader(lines, vocabulary); report != nil {
			f.format = report
			// What is above a report is no damage to it.
			lines.skipped = skippedLines{}
			lines.unread()
			return nil
		}
		if err := refuseFormat(lines.current()); err != nil {
			refusal = cmp.Or(refusal, err)
			// People paste the plain table beside the output that is of use.
			if !errors.Is(err, errPlainTable) {
				return refusal
			}
		}
		skippedBefore := lines.skipped.count
		first, err := table.take()
		switch {
		case err != nil:
			return err
		case first != nil:
			f.format = table
			f.firstRows = append(table.rowsAboveHeader(preamble), first)
			return nil
		case lines.skipped.count > skippedBefore && bytesRead < maxPreambleBytes:
			preamble = append(preamble, lines.current())
		}
	}
	if err := lines.err(); err != nil {
		return err
	}
	if len(lines.kernel.faults) == 0 && len(lines.losses) == 0 {
		return f.explain(cmp.Or(refusal, f.whyNoRows(table, preamble)))
	}
	f.format = noRows{}
	lines.skipped = skippedLines{}
	return nil
}

// reportReader returns nil unless the current line begins the output of nvidia-smi -q.
func reportReader(lines *lines, vocabulary *vocabulary) rowReader {
	switch line := strings.Trim(lines.text, " \t\r\ufeff"); {
	case strings.Contains(line, "<nvidia_smi_log"):
		return newXMLReport(lines, vocabulary)
	case strings.Contains(line, "==NVSMI LOG=="), busIDOfHeading(line) != "", isReportTime(line):
		return &textReport{lines: lines, rows: newReportRows(lines, vocabulary)}
	default:
		return nil
	}
}

func (f *File) next() (*row, error) {
	next, err := f.nextOfFormat()
	if errors.Is(err, io.EOF) && f.isMostlyUnreadable() {
		err = f.errUnreadable()
	}
	if err != nil {
		return nil, cmp.Or(f.lines.err(), err)
	}
	f.rowCount++
	f.lines.sinceRow = extent{}
	f.lastTime = next.time
	next.lossesAbove = f.lines.takeLosses()
	return next, nil
}

func (f *File) nextOfFormat() (*row, error) {
	if len(f.firstRows) == 0 {
		return f.format.next()
	}
	first := f.firstRows[0]
	f.firstRows = f.firstRows[1:]
	return first, nil
}

func (f *File) isMostlyUnreadable() bool {
	skipped := f.lines.skipped.count
	if f.rowCount == 0 {
		return skipped > 0
	}
	return skipped > f.rowCount && skipped > maxStrayLines
}

// Skip counts a line as unreadable.
func (f *File) Skip(line int, why error) { f.lines.skipped.add(line, why) }

// Note adds to Notes.
func (f *File) Note(text string) { f.notes = append(f.notes, text) }

func (f *File) notef(format string, args ...any) { f.Note(fmt.Sprintf(format, args...)) }

// Notes returns what the user should know about how the file was read.
func (f *File) Notes() []string {
	notes := slices.Clone(f.notes)
	if skipped := f.lines.skipped; skipped.count > 0 {
		notes = append(notes, fmt.Sprintf("Skipped %d of %d lines; the first was %v.", skipped.count, f.lines.number, skipped.first))
	}
	if f.lines.ignored > 0 && f.rowCount > 0 {
		notes = append(notes, "Only the output of nvidia-smi -q and the driver's lines in the kernel log were read, "+
			"and not the other text in the file.")
	}
	if why := f.whyIncomplete(); why != "" {
		notes = append(notes, why)
	}
	return append(notes, f.lines.kernel.notes()...)
}

// whyIncomplete is empty if the file has a proper end, and was read up to there.
func (f *File) whyIncomplete() string {
	var why string
	switch {
	case f.lines.gaveUp():
		why = fmt.Sprintf("Reading stopped at line %d, after %d lines without a row.", f.lines.number, f.lines.sinceRow.lines)
	case f.lines.isCutOff():
		why = fmt.Sprintf("The file is cut off in line %d.", f.lines.number)
	default:
		return ""
	}
	if hasDate := f.lastTime.Year() > 1; hasDate {
		why += " Its times end at " + f.lastTime.Format(time.DateTime) + "."
	}
	return why
}
