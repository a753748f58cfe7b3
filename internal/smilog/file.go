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

	"github.com/gpupulse/gpupulse_exporter/internal/gpu"
)

// UsableLog is a command that logs all that a verdict needs.
const UsableLog = "nvidia-smi --format=csv -lms 50 --query-gpu=timestamp,index,uuid,name,serial,pci.bus_id,driver_version," +
	"clocks.sm,clocks.max.sm,clocks_throttle_reasons.active,power.draw,enforced.power.limit,power.default_limit," +
	"temperature.gpu,utilization.gpu,utilization.memory,memory.used,temperature.memory,clocks.mem,clocks.max.mem," +
	"pcie.link.gen.current,pcie.link.gen.max,pcie.link.width.current,pcie.link.width.max," +
	"ecc.errors.uncorrected.volatile.total > gpu.csv"

// keptPreambleBytes bounds the memory for the lines above the first row.
const keptPreambleBytes = 1 << 20

// rows is a reader of one format. It returns io.EOF after the last row.
type rows interface {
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
	*lines
	options Options
	format  rows
	// ready has the rows that were read to find the format.
	ready []*row
	count int
	// lastTime is that of the last row.
	lastTime time.Time
	// highestClocks is by model, if the file was read for it.
	highestClocks map[string]float64
	notes         []string
}

type numberedLine struct {
	number int
	text   string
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
	return findFormat(&File{lines: newLines(input), options: options, highestClocks: highest})
}

// Note adds to Notes.
func (f *File) Note(text string) { f.notes = append(f.notes, text) }

// Notes returns what the user should know about how the file was read.
func (f *File) Notes() []string {
	notes := slices.Clone(f.notes)
	if f.skipped > 0 {
		notes = append(notes, fmt.Sprintf("Skipped %d of %d lines; the first was %v.", f.skipped, f.number, f.firstSkipped))
	}
	if f.ignored > 0 && f.count > 0 {
		notes = append(notes, "Only the output of nvidia-smi -q and the driver's lines in the kernel log were read, and not the other text in the file.")
	}
	if why := f.whyIncomplete(); why != "" {
		notes = append(notes, why)
	}
	return append(notes, f.kernel.notes()...)
}

// whyIncomplete is empty if the whole of a whole file was read.
func (f *File) whyIncomplete() string {
	var why string
	switch {
	case f.gaveUp():
		why = fmt.Sprintf("Reading stopped at line %d, after %d lines without a row.", f.number, f.sinceRow.lines)
	case f.isCutOff():
		why = fmt.Sprintf("The file is cut off in line %d.", f.number)
	default:
		return ""
	}
	if f.lastTime.Year() > 1 {
		why += " Its times end at " + f.lastTime.Format(time.DateTime) + "."
	}
	return why
}

// explain adds to the reason for which a file is refused what else is known about the file.
func (f *File) explain(refusal error) error {
	for _, note := range append(f.kernel.notes(), f.whyIncomplete()) {
		if note != "" {
			refusal = fmt.Errorf("%w\n%s", refusal, gpu.Printable(note))
		}
	}
	return refusal
}

func findFormat(f *File) (*File, error) {
	names := newVocabulary()
	table := &table{lines: f.lines, vocabulary: names, columns: f.options.Columns}
	var preamble []numberedLine
	var refusal error
	for size := 0; f.lines.next(); size += len(f.text) {
		f.format = reportFormat(f.lines, names)
		if f.format != nil {
			// What is above a report is no damage to it.
			f.skipped, f.firstSkipped = 0, nil
			f.unread()
			return f, nil
		}
		if err := refuse(f.text, f.number); err != nil {
			refusal = cmp.Or(refusal, err)
			// People paste the plain table beside the output that is of use.
			if !errors.Is(err, errPlainTable) {
				return nil, refusal
			}
		}
		skipped := f.skipped
		first, err := table.take()
		switch {
		case err != nil:
			return nil, err
		case first != nil:
			f.format, f.ready = table, append(table.rowsAboveHeader(preamble), first)
			return f, nil
		case f.skipped > skipped && size < keptPreambleBytes:
			preamble = append(preamble, numberedLine{f.number, f.text})
		}
	}
	if f.err() == nil && len(f.kernel.faults)+len(f.losses) > 0 {
		f.format = noRows{}
		f.skipped = 0
		return f, nil
	}
	return nil, cmp.Or(f.err(), f.explain(cmp.Or(refusal, f.whyNoRows(table, preamble))))
}

func (f *File) whyNoRows(t *table, skipped []numberedLine) error {
	partOfReport := func(line numberedLine) bool {
		name, _, _ := strings.Cut(line.text, ":")
		return slices.Contains([]string{"clockseventreasons", "swpowercap", "gpucurrenttemp", "powerdraw", "productname"}, canonical(name))
	}
	isOfKernel := func(line numberedLine) bool { return kernelLine.MatchString(line.text) }
	hasKernelLog := f.bugReport.begun || len(f.kernel.notes()) > 0 || slices.ContainsFunc(skipped, isOfKernel)
	switch {
	case t.layout == nil && hasKernelLog:
		return errNoFaultAndNoReading
	case t.layout == nil && slices.ContainsFunc(skipped, partOfReport):
		return errors.New("this is a part of the output of nvidia-smi -q, without the line that names its GPU. Give the whole output: nvidia-smi -q > gpu.txt")
	case t.layout == nil && len(skipped) > 1 && t.columns == "" && looksLikeHeader(skipped[0].text, skipped[1].text):
		return fmt.Errorf("line %d is a header, but its names are not those of nvidia-smi: %.80q. Give --replay.columns a name for each column, as --query-gpu has them, "+
			"such as timestamp,clocks.sm,temperature.gpu,power.draw,utilization.gpu", skipped[0].number, skipped[0].text)
	case t.layout == nil && f.skipped > 0:
		return fmt.Errorf("%w. For a log made with noheader, give --replay.columns the list that was given to --query-gpu. To make a new log, run:\n%s", f.firstSkipped, UsableLog)
	case f.skipped > 0:
		return f.errUnreadable()
	default:
		return errors.New("the log has no rows")
	}
}

// looksLikeHeader tells that a line has only words, above one of as many cells that has numbers.
func looksLikeHeader(line, next string) bool {
	names, values := split(line, separatorOf(line)), split(next, separatorOf(line))
	return len(names) > 1 && len(names) == len(values) && !slices.ContainsFunc(names, isNumeric) && slices.ContainsFunc(values, isNumeric)
}

func (f *File) errUnreadable() error {
	return fmt.Errorf("%d of %d lines cannot be read; the first is %w", f.skipped, f.number, f.firstSkipped)
}

// maxStrayLines is how many unreadable lines a log may have if they are more than its rows.
const maxStrayLines = 100

func (f *File) next() (next *row, err error) {
	if len(f.ready) > 0 {
		next, f.ready = f.ready[0], f.ready[1:]
	} else if next, err = f.format.next(); err != nil {
		if errors.Is(err, io.EOF) && f.skipped > f.count && (f.count == 0 || f.skipped > maxStrayLines) {
			err = f.errUnreadable()
		}
		return nil, cmp.Or(f.err(), err)
	}
	f.count++
	f.sinceRow = extent{}
	f.lastTime = next.time
	next.lossesAbove = f.takeLosses()
	return next, nil
}

// reportFormat returns a reader if the current line begins the output of nvidia-smi -q.
func reportFormat(l *lines, names *vocabulary) rows {
	switch line := strings.Trim(l.text, " \t\r\ufeff"); {
	case strings.Contains(line, "<nvidia_smi_log"):
		return newXMLReport(l, names)
	case strings.Contains(line, "==NVSMI LOG=="), busIDOfHeading(line) != "", beginsReport(line):
		return &textReport{report: newReport(l, names)}
	default:
		return nil
	}
}

var errNoFaultAndNoReading = errors.New("this file has no reading of a GPU, and its kernel log has no Xid. Add the output of nvidia-smi -q to it")

var errPlainTable = errors.New("this is the plain table of nvidia-smi, which has no clocks and no throttle reasons")

// refuse knows, by one line, the formats that people have but that cannot be judged.
func refuse(line string, number int) error {
	var what error
	switch words := strings.Fields(strings.ToLower(strings.TrimLeft(line, "# \t\ufeff"))); {
	case strings.Contains(line, "\x1b[") && strings.Contains(line, "NVIDIA-SMI"):
		what = errors.New("this is a recording of a terminal, as from watch nvidia-smi. Its table has no clocks and no throttle reasons")
	case strings.Contains(line, "NVIDIA-SMI") && strings.HasPrefix(strings.TrimSpace(line), "|"):
		what = errPlainTable
	case strings.HasPrefix(strings.TrimSpace(line), "#") && len(words) > 1 && slices.Contains([]string{"entity", "gpu/sw"}, words[0]):
		what = errors.New("this is the output of dcgmi dmon, which is not read")
	case strings.Contains(line, "GPU Clock [MHz]"), strings.Contains(line, "GPU Core Clock [MHz]"), strings.Contains(line, "GPU Load [%]"):
		what = errors.New("this is a sensor log of GPU-Z, which is not read")
	default:
		return nil
	}
	return fmt.Errorf("line %d: %w. To make a log that can be judged, run this during the job:\n%s", number, what, UsableLog)
}
