package smilog

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// UsableLog is a command that logs all that a verdict needs.
const UsableLog = "nvidia-smi --format=csv -lms 50 --query-gpu=timestamp,index,uuid,name,serial,pci.bus_id,driver_version," +
	"clocks.sm,clocks.max.sm,clocks_throttle_reasons.active,power.draw,enforced.power.limit,power.default_limit," +
	"temperature.gpu,utilization.gpu,temperature.memory,clocks.mem,clocks.max.mem," +
	"pcie.link.gen.current,pcie.link.gen.max,pcie.link.width.current,pcie.link.width.max," +
	"ecc.errors.uncorrected.volatile.total > gpu.csv"

const (
	// maxPreamble is how many lines may come before the first row. A bug report
	// has other output above that of nvidia-smi.
	maxPreamble = 5000
	// maxPreambleBytes bounds the memory that those lines take.
	maxPreambleBytes = 4 << 20
	gzipMagic        = "\x1f\x8b"
)

// rows is a reader of one format. It returns io.EOF after the last row.
type rows interface {
	next() (*row, error)
}

// reader yields the rows of a file in any format that is known.
type reader struct {
	*lines
	format rows
	// ready has the rows that were read to find the format.
	ready []*row
	count int
}

type numberedLine struct {
	number int
	text   string
}

// newReader reads as far as it takes to know the format. columns is the value
// of --replay.columns.
func newReader(input io.Reader, columns string) (*reader, error) {
	r := &reader{lines: newLines(input)}
	names := newVocabulary()
	table := &table{lines: r.lines, vocabulary: names, columns: columns}
	var preamble []numberedLine
	var refusal error
	for size := 0; r.number < maxPreamble && size < maxPreambleBytes && r.lines.next(); size += len(r.text) {
		if r.format = reportFormat(r.lines, names); r.format != nil {
			// What is above a report is no damage to it.
			r.skipped, r.firstSkipped = 0, nil
			r.unread()
			return r, nil
		}
		if err := refuse(r.text, r.number); err != nil {
			// People paste one plain table above the output that is of use.
			if refusal != nil || !errors.Is(err, errPlainTable) {
				return nil, cmp.Or(refusal, err)
			}
			refusal = err
		}
		skipped := r.skipped
		first, err := table.take()
		switch {
		case err != nil:
			return nil, err
		case first != nil:
			r.format, r.ready = table, append(table.rowsAboveHeader(preamble), first)
			return r, nil
		case r.skipped > skipped:
			preamble = append(preamble, numberedLine{r.number, r.text})
		}
	}
	return nil, cmp.Or(r.err(), refusal, r.whyNoRows(table))
}

func (r *reader) whyNoRows(t *table) error {
	switch {
	case len(r.losses) > 0:
		return r.losses[0].errNoRows()
	case t.layout == nil && r.skipped > 0:
		return fmt.Errorf("%w. For a log made with noheader, give --replay.columns the list that was given to --query-gpu. To make a new log, run:\n%s", r.firstSkipped, UsableLog)
	case r.skipped > 0:
		return r.errUnreadable()
	default:
		return errors.New("the log has no rows")
	}
}

func (r *reader) errUnreadable() error {
	return fmt.Errorf("%d of %d lines cannot be read; the first is %w", r.skipped, r.number, r.firstSkipped)
}

// maxStrayLines is how many unreadable lines a log may have if they are more than its rows.
const maxStrayLines = 100

func (r *reader) next() (next *row, err error) {
	if len(r.ready) > 0 {
		next, r.ready = r.ready[0], r.ready[1:]
	} else if next, err = r.format.next(); err != nil {
		if errors.Is(err, io.EOF) && r.skipped > r.count && (r.count == 0 || r.skipped > maxStrayLines) {
			err = r.errUnreadable()
		}
		return nil, cmp.Or(r.err(), err)
	}
	r.count++
	next.lossesAbove = r.takeLosses()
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

const errPlainTable = constError("this is the plain table of nvidia-smi, which has no clocks and no throttle reasons")

// refuse knows, by one line, the formats that people have but that cannot be judged.
func refuse(line string, number int) error {
	var what error
	switch words := strings.Fields(strings.ToLower(strings.TrimLeft(line, "# \t\ufeff"))); {
	case number == 1 && strings.HasPrefix(line, gzipMagic):
		return errors.New("this file is compressed with gzip. Unpack it, or pipe it in: zcat FILE | gpupulse_exporter check --replay -")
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

// isTrace tells, before the first call of next, whether the file is a trace of
// format 2 or later. Format 1 is read as a log.
func (r *reader) isTrace() bool {
	return r.count == 0 && len(r.ready) > 0 && (r.ready[0].has(colEvent) || r.ready[0].number(colFormat) > 1)
}
